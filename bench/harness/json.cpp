#include "harness/json.hpp"

#include <cmath>

#include "harness/output.hpp"
#include "harness/reports.hpp"

namespace bench {
namespace {

// Names, and values that are JSON already.
using json_members = std::vector<std::pair<const char*, std::string>>;

std::string json_text(const std::string& words) {
  std::string out = "\"";
  for (const char letter : words) {
    const bool special =
        letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ';
    out += special ? text("\\u%04x", letter) : std::string(1, letter);
  }
  return out + '"';
}

std::string json_number(double value) {
  return std::isfinite(value) ? text("%.6g", value) : "null";
}

std::string json_bool(bool value) { return value ? "true" : "false"; }

std::string json_object(const json_members& members) {
  std::string out;
  for (const auto& [name, value] : members) {
    out += (out.empty() ? "" : ", ") + json_text(name) + ": " + value;
  }
  return "{" + out + "}";
}

template <class item, class writer>
std::string json_list(const std::vector<item>& items, const writer& write,
                      const char* separator = ", ") {
  std::string out;
  for (const item& each : items) {
    out += (out.empty() ? "" : separator) + write(each);
  }
  return "[" + out + "]";
}

std::string json_report(const cbx_report& report) {
  json_members members{{"routes", std::to_string(report.routes)}};
  for (const auto& [name, value] : report_fields(report)) {
    members.emplace_back(name, std::to_string(value));
  }
  return json_object(members);
}

std::string json_timing(const result& done, const timing& time) {
  return json_object({{"name", json_text(time.name)},
                      {"ours", json_bool(time.ours)},
                      {"us", json_number(time.us)},
                      {"return_us", json_number(time.return_us)},
                      {"repetitions", std::to_string(time.repetitions)},
                      {"beside", json_text(time.beside)},
                      {"slowdown", json_number(time.slowdown.value_or(NAN))},
                      {"routes", json_text(time.report ? routes_text(*time.report) : "")},
                      {"report", time.report ? json_report(*time.report) : "null"},
                      {"report_difference", json_text(report_difference(done, time))}});
}

std::string json_figure(const figure& other) {
  return json_object({{"name", json_text(other.name)},
                      {"value", json_number(other.value)},
                      {"unit", json_text(other.unit)}});
}

std::string json_verdict(const verdict& judged) {
  return json_object({{"target", json_text(judged.target)},
                      {"measured", json_number(judged.measured)},
                      {"met", json_bool(judged.met)}});
}

std::string json_result(const result& done) {
  const auto write_timing = [&](const timing& time) { return json_timing(done, time); };
  return json_object({{"family", json_text(done.family)},
                      {"name", json_text(done.name)},
                      {"settings", json_text(done.settings)},
                      {"count", std::to_string(done.count)},
                      {"bytes", std::to_string(done.bytes)},
                      {"skipped", json_text(done.skipped)},
                      {"error", json_text(done.error)},
                      {"seconds", json_number(done.seconds)},
                      {"timings", json_list(done.timings, write_timing)},
                      {"figures", json_list(done.figures, json_figure)},
                      {"targets", json_list(done.verdicts, json_verdict)}});
}

}  // namespace

std::string json_of(const session& bench, const std::vector<result>& results) {
  return json_object({{"version", json_text(cbx_version_string())},
                      {"against", json_text(bench.libraries.back().path)},
                      {"backend", json_text(bench.on_host() ? "host" : "cuda")},
                      {"device", json_text(bench.device.name)},
                      {"driver", json_text(driver_name(bench))},
                      {"cpu", json_text(cpu_name())},
                      {"cpus", std::to_string(usable_cpus())},
                      {"full", json_bool(bench.full)},
                      {"rows", "\n" + json_list(results, json_result, ",\n ")}}) +
         "\n";
}

}  // namespace bench

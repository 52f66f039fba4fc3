#include "harness/output.hpp"

#include <unistd.h>

#include <cmath>
#include <fstream>

namespace bench {
namespace {

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (const size_t colon = line.find(": ");
        line.starts_with("model name") && colon != line.npos) {
      return line.substr(colon + 2);
    }
  }
  return "unknown CPU";
}

std::string driver_name(const session& bench) {
  const uint32_t version = bench.device.driver_version;
  return bench.gpu() ? text("CUDA %u.%u", version / 1000, version % 1000 / 10) : "none";
}

std::string number(double value) {
  const double magnitude = std::abs(value);
  return text("%.*f", magnitude >= 100 ? 0 : magnitude >= 3 ? 1 : 2, value);
}

std::string title(const result& done) {
  return done.name + (done.settings.empty() ? "" : " [" + done.settings + "]");
}

std::string our_line(const result& done, const timing& time) {
  std::string line = text("%-9s %7s us, returns in %s", time.name.c_str(), number(time.us).c_str(),
                          number(time.return_us).c_str());
  if (done.bytes != 0) {
    line += "; " + number(static_cast<double>(done.bytes) / time.us / 1000) + " GB/s";
  }
  if (const timing* driver = done.find("driver")) {
    line += "; " + number(driver->us / time.us) + " x the driver's speed";
  }
  return time.routes.empty() ? line : line + "; " + time.routes;
}

std::string quoted(const std::string& words) {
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

std::string json_of(const timing& time) {
  return text(R"({"name": %s, "ours": %s, "us": %s, "return_us": %s, "repetitions": %zu, )"
              R"("routes": %s})",
              quoted(time.name).c_str(), time.ours ? "true" : "false", json_number(time.us).c_str(),
              json_number(time.return_us).c_str(), time.repetitions, quoted(time.routes).c_str());
}

std::string json_of(const figure& other) {
  return text(R"({"name": %s, "value": %s, "unit": %s})", quoted(other.name).c_str(),
              json_number(other.value).c_str(), quoted(other.unit).c_str());
}

std::string json_of(const verdict& judged) {
  return text(R"({"target": %s, "measured": %s, "met": %s})", quoted(judged.target).c_str(),
              json_number(judged.measured).c_str(), judged.met ? "true" : "false");
}

std::string json_of(const result& done);

template <typename item>
std::string json_list(const std::vector<item>& items, const char* separator = ", ") {
  std::string out;
  for (const item& each : items) {
    out += (out.empty() ? "" : separator) + json_of(each);
  }
  return "[" + out + "]";
}

std::string json_of(const result& done) {
  return text(R"({"family": %s, "name": %s, "settings": %s, "count": %zu, "bytes": %zu, )"
              R"("skipped": %s, "error": %s, "timings": %s, "figures": %s, "targets": %s})",
              quoted(done.family).c_str(), quoted(done.name).c_str(), quoted(done.settings).c_str(),
              done.count, done.bytes, quoted(done.skipped).c_str(), quoted(done.error).c_str(),
              json_list(done.timings).c_str(), json_list(done.figures).c_str(),
              json_list(done.verdicts).c_str());
}

}  // namespace

void print_machine(std::FILE* to, const session& bench) {
  std::fprintf(to, "cbx %s on %s; driver: %s; %s, %u CPUs\n", cbx_version_string(),
               bench.device.name, driver_name(bench).c_str(), cpu_name().c_str(), usable_cpus());
  std::fputs(bench.gpu() ? "Medians in microseconds, from the call to the stream synchronised. "
                           "* marks a peer timed once.\n"
                         : "No GPU: this runs on the host back end. Every byte is checked, but the "
                           "times say nothing about a GPU.\n",
             to);
}

void print_result(std::FILE* to, const result& done) {
  std::string lines = title(done) + "\n";
  std::string peers;
  for (const timing& time : done.timings) {
    if (time.ours) {
      lines += "    " + our_line(done, time) + "\n";
    } else {
      peers += (peers.empty() ? "" : ", ") + time.name + " " + number(time.us) +
               (time.repetitions == 1 ? "*" : "");
    }
  }
  if (!peers.empty()) {
    lines += "    peers     " + peers + "\n";
  }
  for (const figure& other : done.figures) {
    lines += "    " + other.name + ": " + number(other.value) + " " + other.unit + "\n";
  }
  for (const verdict& judged : done.verdicts) {
    lines += text("    %-9s %s: %s\n", judged.met ? "met" : "SHORT", judged.target.c_str(),
                  number(judged.measured).c_str());
  }
  if (!done.skipped.empty()) {
    lines += "    skipped   " + done.skipped + "\n";
  }
  if (!done.error.empty()) {
    lines += "    ERROR     " + done.error + "\n";
  }
  std::fputs(lines.c_str(), to);
  std::fflush(to);
}

void print_summary(std::FILE* to, const std::vector<result>& results) {
  size_t met = 0;
  size_t missed = 0;
  size_t skipped = 0;
  size_t failed = 0;
  std::fputs("\n", to);
  for (const result& done : results) {
    const std::string name = done.family + "/" + title(done);
    for (const verdict& judged : done.verdicts) {
      ++(judged.met ? met : missed);
      if (!judged.met) {
        std::fprintf(to, "SHORT %s: %s: %s\n", name.c_str(), judged.target.c_str(),
                     number(judged.measured).c_str());
      }
    }
    skipped += done.skipped.empty() ? 0U : 1U;
    if (!done.error.empty()) {
      ++failed;
      std::fprintf(to, "ERROR %s: %s\n", name.c_str(), done.error.c_str());
    }
  }
  std::fprintf(to, "%zu rows ran with every byte right, %zu failed, %zu were skipped.",
               results.size() - skipped - failed, failed, skipped);
  if (met + missed != 0) {
    std::fprintf(to, " %zu of %zu targets met.", met, met + missed);
  }
  std::fputs("\n", to);
}

std::string json_of(const session& bench, const std::vector<result>& results) {
  return text(R"({"version": %s, "backend": %s, "device": %s, "driver": %s, "cpu": %s, )"
              R"("cpus": %u, "full": %s, "rows":)"
              "\n%s}\n",
              quoted(cbx_version_string()).c_str(), bench.gpu() ? "\"cuda\"" : "\"host\"",
              quoted(bench.device.name).c_str(), quoted(driver_name(bench)).c_str(),
              quoted(cpu_name()).c_str(), usable_cpus(), bench.full ? "true" : "false",
              json_list(results, ",\n ").c_str());
}

void show_progress(const std::string& line) {
  if (isatty(STDERR_FILENO) != 0) {
    std::fprintf(stderr, "\r\033[K%.79s", line.c_str());
  }
}

}  // namespace bench

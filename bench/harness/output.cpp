#include "harness/output.hpp"

#include <unistd.h>

#include <cmath>
#include <fstream>

#include "harness/reports.hpp"

namespace bench {
namespace {

constexpr size_t most_differences_listed = 25;

std::string number(double value) {
  const double magnitude = std::abs(value);
  return text("%.*f", magnitude >= 100 ? 0 : magnitude >= 3 ? 1 : 2, value);
}

std::string title(const result& done) {
  return done.name + (done.settings.empty() ? "" : " [" + done.settings + "]");
}

std::string full_title(const result& done) { return done.family + "/" + title(done); }

std::string timing_line(const result& done, const timing& time) {
  std::string line = text("    %-17s ", time.name.c_str());
  const std::string routes = time.report ? routes_text(*time.report) : "";
  if (time.repetitions == 0) {
    return line + routes + "\n";
  }
  line += text("%7s us, returns in %s", number(time.us).c_str(), number(time.return_us).c_str());
  if (done.bytes != 0) {
    line += "; " + number(static_cast<double>(done.bytes) / time.us / 1000) + " GB/s";
  }
  if (time.slowdown) {
    line += text("; compute %+.1f%%", *time.slowdown);
  } else if (const timing* driver = done.find("driver", time.beside)) {
    line += "; " + number(driver->us / time.us) + " x the driver's speed";
  }
  if (const timing* other = done.find(other_name(time.name), time.beside)) {
    line += text("; %.3f x the other's time", time.us / other->us);
  }
  return line + (routes.empty() ? "" : "; " + routes) + "\n";
}

// On an idle GPU the peers share one line.
std::string timing_lines(const result& done) {
  std::string lines;
  std::string peers;
  std::string beside;
  for (const timing& time : done.timings) {
    if (time.beside != beside) {
      beside = time.beside;
      lines += "  beside " + beside + "\n";
    }
    if (time.ours || is_other(time.name) || !beside.empty()) {
      lines += timing_line(done, time);
    } else {
      peers += (peers.empty() ? "" : ", ") + time.name + " " + number(time.us) +
               (time.repetitions == 1 ? "*" : "");
    }
  }
  return peers.empty() ? lines : lines + "    peers     " + peers + "\n";
}

void print_differences(std::FILE* to, const std::vector<result>& results) {
  size_t compared = 0;
  size_t different = 0;
  for (const result& done : results) {
    for (const timing& time : done.timings) {
      compared += time.report && done.find(other_name(time.name), time.beside) != nullptr ? 1U : 0U;
      const std::string difference = report_difference(done, time);
      if (!difference.empty() && ++different <= most_differences_listed) {
        std::fprintf(to, "DIFFERS %s: %s%s: %s\n", full_title(done).c_str(), time.name.c_str(),
                     time.beside.empty() ? "" : (" beside " + time.beside).c_str(),
                     difference.c_str());
      }
    }
  }
  std::fprintf(to, "%zu of %zu reports differ (other -> this build).%s\n", different, compared,
               different > most_differences_listed ? " --json has them all." : "");
}

}  // namespace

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
  return bench.on_host() ? "none" : text("CUDA %u.%u", version / 1000, version % 1000 / 10);
}

void print_machine(std::FILE* to, const session& bench) {
  std::fprintf(to, "cbx %s on %s; driver: %s; %s, %u CPUs\n", cbx_version_string(),
               bench.device.name, driver_name(bench).c_str(), cpu_name().c_str(), usable_cpus());
  if (const library& other = bench.libraries.back(); !other.linked()) {
    std::fprintf(to, "\"other\" is cbx %s, %s\n", other.version_string(), other.path.c_str());
  }
  if (bench.reports_only) {
    std::fputs("Reports only: nothing is timed, and no byte is checked.\n", to);
  } else if (bench.gpu()) {
    std::fputs(
        "Medians in microseconds, from the call to the stream synchronised. "
        "* marks a peer timed once.\n",
        to);
  } else {
    std::fputs(
        "No GPU: this runs on the host back end. Every byte is checked, but the "
        "times say nothing about a GPU.\n",
        to);
  }
}

void print_result(std::FILE* to, const result& done) {
  std::string lines = title(done) + "\n" + timing_lines(done);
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

void print_summary(std::FILE* to, const session& bench, const std::vector<result>& results) {
  size_t met = 0;
  size_t missed = 0;
  size_t skipped = 0;
  size_t failed = 0;
  std::fputs("\n", to);
  if (bench.libraries.size() > 1) {
    print_differences(to, results);
  }
  for (const result& done : results) {
    const std::string name = full_title(done);
    for (const verdict& judged : done.verdicts) {
      ++(judged.met ? met : missed);
      if (!judged.met) {
        std::fprintf(to, "SHORT %s: %s: %s\n", name.c_str(), judged.target.c_str(),
                     number(judged.measured).c_str());
      }
    }
    if (!done.error.empty()) {
      ++failed;
      std::fprintf(to, "ERROR %s: %s\n", name.c_str(), done.error.c_str());
    } else if (!done.skipped.empty()) {
      ++skipped;
      if (bench.gpu()) {
        std::fprintf(to, "SKIPPED %s: %s\n", name.c_str(), done.skipped.c_str());
      }
    }
  }
  std::fprintf(to, "%zu rows ran%s, %zu failed, %zu were skipped.",
               results.size() - skipped - failed,
               bench.reports_only ? "" : " with every byte right", failed, skipped);
  if (met + missed != 0) {
    std::fprintf(to, " %zu of %zu targets met.", met, met + missed);
  }
  std::fputs("\n", to);
}

void show_progress(const std::string& line) {
  if (isatty(STDERR_FILENO) != 0) {
    std::fprintf(stderr, "\r\033[K%.79s", line.c_str());
  }
}

}  // namespace bench

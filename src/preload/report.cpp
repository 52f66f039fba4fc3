// Prints the tallies when the process exits, as a table or as a line of JSON.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "core/parse.hpp"
#include "core/text.hpp"
#include "preload/driver.hpp"
#include "preload/location.hpp"
#include "preload/tally.hpp"
#include "preload/thresholds.hpp"

namespace cbx::impl::preload {
namespace {

constexpr std::size_t loops_in_table = 5;

using found_loop = std::pair<loop_site, totals>;

const char* memory_name(space of) { return of == space::unknown ? "array" : name_of(of); }

const char* direction_of(space from, space to) {
  if (is_host(from)) {
    return is_host(to) ? "host" : "up";
  }
  return is_host(to) ? "down" : "device";
}

double seconds_as_lists(const totals& of) {
  return static_cast<double>(of.loops) * list_call_seconds +
         static_cast<double>(of.copies) * list_chunk_seconds +
         static_cast<double>(of.bytes) / list_bytes_a_second;
}

// Those with the most to gain come first.
std::vector<found_loop> ranked_loops(const tallies& all) {
  const auto gain = [](const found_loop& one) {
    return one.second.seconds - seconds_as_lists(one.second);
  };
  std::vector<found_loop> loops(all.loops.begin(), all.loops.end());
  std::ranges::sort(loops, std::greater(), gain);
  return loops;
}

std::string rounded_size(std::uint64_t bytes) {
  constexpr const char* units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < std::size(units); ++unit) {
    value /= 1024;
  }
  return formatted("{:.4g} {}", value, units[unit]);
}

std::string size_range(std::size_t size_class) {
  const std::string least = rounded_size(size_classes[size_class]);
  if (size_class + 1 == std::size(size_classes)) {
    return least + " or more";
  }
  return (size_class == 0 ? "under " : least + " to ") + rounded_size(size_classes[size_class + 1]);
}

std::string table_of(const tallies& all) {
  std::string text = formatted("cbx-run: the copies of {} (process {})\n",
                               shown(program_invocation_short_name), getpid());
  if (all.copies.empty()) {
    return text + "none\n";
  }
  const auto add_line = [&](auto&&... cells) {
    text += formatted("{:<10}{:<10}{:<10}{:<16}{:>9}{:>11}{:>13}{:>14}\n", cells...);
  };
  const auto add_row = [&](const char* direction, const char* from, const char* to,
                           const std::string& size, const totals& of) {
    add_line(direction, from, to, size, of.copies, rounded_size(of.bytes),
             formatted("{:.2f}", of.seconds * 1e3), of.taken_copies);
  };
  add_line("direction", "from", "to", "size", "copies", "bytes", "ms in calls", "taken by cbx");
  totals sum;
  for (const auto& [kind, of] : all.copies) {
    add_row(direction_of(kind.from, kind.to), memory_name(kind.from), memory_name(kind.to),
            size_range(kind.size_class), of);
    sum += of;
  }
  add_row("all", "", "", "", sum);

  const std::vector<found_loop> loops = ranked_loops(all);
  text += loops.empty() ? "" : "\nLoops of small copies, which a list call could replace:\n";
  for (const auto& [site, of] : std::span(loops).first(std::min(loops.size(), loops_in_table))) {
    text += formatted(
        "{} copies from {} to {} in {} {}{}: {:.2f} ms; an estimated {:.2f} ms as lists\n",
        of.copies, name_of(site.from), name_of(site.to), of.loops, of.loops == 1 ? "loop" : "loops",
        site.waits ? ", with a wait after each copy" : "", of.seconds * 1e3,
        seconds_as_lists(of) * 1e3);
    for (const std::string& frame : site.frames) {
      text += formatted("    {}\n", frame);
    }
  }
  if (loops.size() > loops_in_table) {
    text += formatted("and {} more, which a JSON report lists\n", loops.size() - loops_in_table);
  }
  return text;
}

std::string json_string(std::string_view words) {
  std::string text = "\"";
  for (const char letter : printable(words)) {
    text += letter == '"' || letter == '\\' ? "\\" : "";
    text += letter;
  }
  return text + '"';
}

template <class Items, class Write>
std::string json_list(const Items& items, const Write& write) {
  std::string text;
  for (const auto& item : items) {
    text += (text.empty() ? "" : ", ") + write(item);
  }
  return '[' + text + ']';
}

std::string json_members(space from, space to, const totals& of) {
  return formatted(
      R"("direction": "{}", "from": "{}", "to": "{}", "copies": {}, "bytes": {}, "seconds": {:.9f})",
      direction_of(from, to), memory_name(from), memory_name(to), of.copies, of.bytes, of.seconds);
}

std::string json_of(const tallies& all) {
  const auto write_copies = [](const std::pair<const copy_kind, totals>& row) {
    const auto& [kind, of] = row;
    return formatted(R"({{{}, "min_size": {}, "taken_copies": {}, "taken_bytes": {}}})",
                     json_members(kind.from, kind.to, of), size_classes[kind.size_class],
                     of.taken_copies, of.taken_bytes);
  };
  const auto write_loop = [](const found_loop& loop) {
    const auto& [site, of] = loop;
    return formatted(R"({{{}, "loops": {}, "waits_after_each": {}, )"
                     R"("estimated_seconds_as_lists": {:.9f}, "frames": {}}})",
                     json_members(site.from, site.to, of), of.loops, site.waits,
                     seconds_as_lists(of), json_list(site.frames, json_string));
  };
  return formatted(R"({{"program": {}, "pid": {}, "copies": {}, "loops": {}}})"
                   "\n",
                   json_string(program_invocation_short_name), getpid(),
                   json_list(all.copies, write_copies), json_list(ranked_loops(all), write_loop));
}

// One write to the file's end, so that the lines of several processes do not mix.
void append(const std::string& path, const std::string& text) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0 || write(file, text.data(), text.size()) != static_cast<ssize_t>(text.size())) {
    warn(formatted("cannot write the report to {}: {}", shown(path), std::strerror(errno)));
  }
  if (file >= 0) {
    close(file);
  }
}

// Shells, launchers and forked helpers stay silent: they have nothing to do with the GPU.
[[gnu::destructor]] void report_at_exit() try {
  if (!settings().report) {
    return;
  }
  const tallies all = tallies_so_far();
  if (all.copies.empty() &&
      (all.forked || !settings().file.empty() || loaded_driver() == nullptr)) {
    return;
  }
  if (settings().file.empty()) {
    std::fputs(table_of(all).c_str(), stderr);
  } else {
    append(settings().file, json_of(all));
  }
} catch (const std::exception& problem) {
  warn(problem.what());
}

}  // namespace
}  // namespace cbx::impl::preload

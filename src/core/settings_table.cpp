#include "core/settings_table.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/parse.hpp"
#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

template <class Field>
std::string choose(std::string_view text, Field& field,
                   std::initializer_list<std::string_view> words) {
  const std::size_t index = parse_choice(text, words);
  field = static_cast<Field>(index);
  const std::string_view spellings = words.begin()[index];
  return std::string(spellings.substr(0, spellings.find('|')));
}

template <bool config::*Field>
std::string apply_switch(std::string_view text, config& target) {
  target.*Field = parse_switch(text);
  return target.*Field ? "on" : "off";
}

template <std::size_t config::*Field, std::size_t Least, std::size_t Most>
std::string apply_size(std::string_view text, config& target) {
  target.*Field = parse_size(text, Least, Most);
  return format_size(target.*Field);
}

std::string apply_threads(std::string_view text, config& target) {
  if (lowered(trimmed(text)) == "auto") {
    target.threads = automatic_threads;
    return "auto";
  }
  target.threads = static_cast<int>(parse_count(text, 0, most_threads));
  return std::to_string(target.threads);
}

// The list is not in `config`, which every call copies. Thread pools read its text instead.
std::string apply_worker_cpus(std::string_view text, config& /*target*/) {
  if (lowered(trimmed(text)) == "auto") {
    return "auto";
  }
  std::string clean = format_cpu_list(parse_cpu_list(text));
  if (clean.size() >= sizeof(cbx_setting::value)) {
    refuse("it takes more than {} characters to write", sizeof(cbx_setting::value) - 1);
  }
  return clean;
}

std::string apply_blocks(std::string_view text, config& target) {
  if (lowered(trimmed(text)) == "auto") {
    target.kernel_blocks = 0;
    return "auto";
  }
  target.kernel_blocks = static_cast<unsigned>(parse_count(text, 1, 256));
  return std::to_string(target.kernel_blocks);
}

// 0 plainly asks for as little as possible. Any other tiny limit has probably lost its unit.
std::string doubt_staging_limit(const config& applied) {
  const std::size_t limit = applied.staging_limit;
  if (limit == 0 || limit >= tuning::smallest_slab_bytes) {
    return "";
  }
  return formatted(
      "{} bytes is less than one slab of {}, so copies will be slow; for mebibytes write {}M",
      limit, format_size(tuning::smallest_slab_bytes), limit);
}

// Costs that the text leaves out keep their values.
std::string apply_costs(std::string_view text, config& target) {
  const std::initializer_list<std::string_view> keys{
      "copy", "copy_next", "batch", "batch_next", "device_next", "launch", "link", "kernel_link"};
  constexpr std::array fields{&costs::copy,       &costs::copy_next,   &costs::batch,
                              &costs::batch_next, &costs::device_next, &costs::launch,
                              &costs::link,       &costs::kernel_link};
  std::array<bool, fields.size()> given{};
  for (text = trimmed(text); !text.empty();) {
    const std::string_view pair = text.substr(0, text.find_first_of(",;"));
    text.remove_prefix(std::min(text.size(), pair.size() + 1));
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos) {
      refuse("{} is not of the form name=number", shown(pair));
    }
    std::size_t index = 0;
    try {
      index = parse_choice(pair.substr(0, equals), keys);
    } catch (const error& problem) {
      refuse("{} is not a cost: {}", shown(pair.substr(0, equals)), problem.what());
    }
    target.cost.*fields[index] = parse_positive(pair.substr(equals + 1));
    given[index] = true;
  }
  std::string clean;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (given[i]) {
      clean += formatted("{}{}={:.6g}", clean.empty() ? "" : ",", keys.begin()[i],
                         target.cost.*fields[i]);
    }
  }
  return clean;
}

constexpr std::array table{
    setting{"CBX_BACKEND", "auto", false,
            "auto, cuda or host. The host back end does everything on the CPU, and auto uses it "
            "only where there is no GPU.",
            [](std::string_view text, config& target) {
              return choose(text, target.backend, {"auto", "cuda|gpu", "host|cpu"});
            }},
    setting{"CBX_LOG", "warning", false,
            "How much cbx prints: off, error, warning, info or debug. debug says how each copy "
            "moves.",
            [](std::string_view text, config& target) {
              return choose(text, target.log_level,
                            {"off|none|0|false|no", "error|err|errors", "warning|warn|warnings",
                             "info|on|1|true|yes", "debug|trace"});
            }},
    setting{"CBX_CHECK", "off", true,
            "on makes every call refuse overlapping chunks and wrongly named memory spaces, as "
            "CBX_FLAG_CHECK does.",
            apply_switch<&config::check>},
    setting{"CBX_KERNEL", "on", true,
            "off makes every call use only the driver's copies, as CBX_FLAG_NO_KERNEL does.",
            apply_switch<&config::kernel>},
    setting{"CBX_ROUTE", "auto", true,
            "How bytes move when a call does not say: auto, async, batch, coalesce or kernel. "
            "auto picks the cheapest.",
            [](std::string_view text, config& target) {
              return choose(text, target.preferred_route,
                            {"auto", "async", "batch", "coalesce", "kernel"});
            }},
    setting{"CBX_COALESCE_MAX_CHUNK", "32KiB", true,
            "Chunks up to this size count as small, and may be sent in one transfer with their "
            "neighbours on the device.",
            apply_size<&config::coalesce_max_chunk, 0, 1024 * gib>},
    setting{"CBX_COALESCE_MAX_GAP", "4KiB", true,
            "Small chunks less than this far apart on the device may be sent as one transfer. 0 "
            "turns coalescing off.",
            apply_size<&config::coalesce_max_gap, 0, gib>},
    setting{"CBX_STAGING_LIMIT", "64MiB", true,
            "The cap, for each context, on the pinned memory through which pageable memory is "
            "copied. A stream that has none of it still gets a little beyond the cap.",
            apply_size<&config::staging_limit, 0, 1024 * gib>, doubt_staging_limit},
    setting{"CBX_SCRATCH_LIMIT", "48MiB", true,
            "The cap, for each context, on the device memory through which large pageable copies "
            "may pass, and in which copies with events count their progress. A stream uses 12MiB "
            "for each while it copies. 0 makes copies go without it.",
            apply_size<&config::scratch_limit, 0, 1024 * gib>},
    setting{"CBX_THREADS", "auto", true,
            "How many worker threads help to copy pageable memory, 0 to 64. auto is half of this "
            "process's share of the CPUs, at most 8.",
            apply_threads},
    setting{"CBX_WORKER_CPUS", "auto", false,
            "The CPUs that the worker threads run on, such as 8-15,24. auto is the process's "
            "CPUs, including OpenMP's places.",
            apply_worker_cpus},
    setting{"CBX_KERNEL_BLOCKS", "auto", true,
            "How much of the GPU cbx's kernel uses to copy between host and device: 1 to 256 "
            "units of 512 threads. auto uses a few single warps, which leave room for other "
            "kernels.",
            apply_blocks},
    // Measured on an H200 with PCIe 5 x16.
    setting{"CBX_COSTS",
            "copy=6.8,copy_next=2.6,batch=7.1,batch_next=1.1,device_next=4.5,launch=10.8,link=54,"
            "kernel_link=50",
            true,
            "The times (microseconds) and rates (GB/s) from which cbx picks the cheapest route. "
            "cbx-bench --tune measures them.",
            apply_costs},
    setting{"CBX_LIBRARY", "", false,
            "The libcbx.so.1 that cbx-run and the Python, Fortran and Julia bindings load.",
            [](std::string_view text, config& /*target*/) { return std::string(trimmed(text)); }},
    // The preload library reads these two from the environment itself.
    setting{"CBX_RUN_REPORT", "off", false,
            "on makes cbx-run print a report of the program's copies at exit, and a file name "
            "makes it write JSON there. It is read only at start.",
            [](std::string_view text, config& /*target*/) { return parse_switch_or_file(text); }},
    setting{"CBX_RUN_OBSERVE", "off", false,
            "on makes cbx-run only report, and leave every copy to the driver. It is read only "
            "at start.",
            [](std::string_view text, config& /*target*/) {
              return std::string(parse_switch(text) ? "on" : "off");
            }},
};

}  // namespace

std::span<const setting> settings_table() { return table; }

config default_config() {
  config result;
  for (const setting& entry : table) {
    entry.apply(entry.default_value, result);
  }
  return result;
}

}  // namespace cbx::impl

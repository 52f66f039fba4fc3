#include "tools/tune.hpp"

#include <algorithm>
#include <cstdio>

#include "harness/calls.hpp"
#include "harness/output.hpp"
#include "harness/peers.hpp"

namespace bench {
namespace {

constexpr call kernel_call{.promised = true, .route = CBX_ROUTE_KERNEL};

using entrant = std::function<contender(session&, workload&)>;

double time_us(session& bench, const shape& form, const entrant& enter) {
  show_progress("measuring " + form.name());
  workload load(bench, form);
  const double us = race(bench, {enter(bench, load)}).front().us;
  show_progress("");
  return us;
}

entrant through_cbx(const call& how) {
  return [how](session& bench, workload& load) {
    return cbx_entry(bench, bench.libraries.front(), load, how);
  };
}

double each_further_us(session& bench, const direction& way, const entrant& enter) {
  constexpr size_t further = 255;
  const double one_us = time_us(bench, {way, 1, 64}, enter);
  return (time_us(bench, {way, 1 + further, 64}, enter) - one_us) / further;
}

double gigabytes_per_second(session& bench, const shape& form, const entrant& enter) {
  return static_cast<double>(form.count * form.size) / time_us(bench, form, enter) / 1000;
}

std::string measure_costs(session& bench, bool has_kernel) {
  const shape small{up_pinned, 1, 64};
  std::string costs = text("copy=%.1f,copy_next=%.2f", time_us(bench, small, loop_peer),
                           each_further_us(bench, up_pinned, loop_peer));
  if (has_batch_call(bench)) {
    costs += text(",batch=%.1f,batch_next=%.2f", time_us(bench, small, batch_peer),
                  each_further_us(bench, up_pinned, batch_peer));
  }
  costs += text(",device_next=%.2f", each_further_us(bench, on_device, loop_peer));
  if (has_kernel) {
    costs += text(",launch=%.1f", time_us(bench, small, through_cbx(kernel_call)));
  }
  costs += text(",link=%.1f", gigabytes_per_second(bench, {up_pinned, 1, 64 * mib}, loop_peer));
  if (has_kernel) {
    costs += text(",kernel_link=%.1f", gigabytes_per_second(bench, {up_pinned, 512, 64 * kib},
                                                            through_cbx(kernel_call)));
  }
  return costs;
}

// Picks the smallest value within 3% of the fastest. More threads would take
// the CPUs from the program for no gain.
void tune_count(session& bench, const char* setting, const std::vector<unsigned>& values,
                const std::vector<shape>& forms, const call& how) {
  std::vector<double> times;
  std::string evidence;
  for (const unsigned value : values) {
    require(cbx_setting_set(setting, std::to_string(value).c_str()));
    times.push_back(0);
    for (const shape& form : forms) {
      times.back() += time_us(bench, form, through_cbx(how));
    }
    evidence += text("%s %u: %.0f us", evidence.empty() ? "" : ",", value, times.back());
  }
  const double enough = 1.03 * *std::min_element(times.begin(), times.end());
  size_t chosen = 0;
  while (times[chosen] > enough) {
    ++chosen;
  }
  require(cbx_setting_set(setting, std::to_string(values[chosen]).c_str()));
  std::printf("#%s\nexport %s=%u\n", evidence.c_str(), setting, values[chosen]);
}

}  // namespace

void tune(session& bench) {
  std::printf("# cbx settings for %s with %u CPUs\n", bench.device.name, usable_cpus());
  const bool has_kernel = (bench.device.routes & (1U << CBX_ROUTE_KERNEL)) != 0;

  const std::string costs = measure_costs(bench, has_kernel);
  require(cbx_setting_set("CBX_COSTS", costs.c_str()));
  std::printf("export CBX_COSTS=\"%s\"\n", costs.c_str());

  std::vector<unsigned> threads{1, 2, 3, 4, 6, 8, 12, 16};
  std::erase_if(threads, [](unsigned count) { return count > usable_cpus(); });
  tune_count(bench, "CBX_THREADS", threads,
             {{.way = up_pageable, .count = 2048, .size = 32 * kib, .cold = true},
              {down_pageable, 1, 64 * mib}},
             promised_call);
}

}  // namespace bench

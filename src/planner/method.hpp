// A method: one way of moving a step, such as a batch call or a kernel with its table in staging.
// The planner knows methods only through this record. They are defined in execute/methods.
#pragma once

#include "core/config.hpp"
#include "core/tuning.hpp"
#include "planner/step.hpp"

namespace cbx::impl {

class queue;
class stream_queue;

// Everything that decides a plan, apart from the chunks or rows themselves.
struct plan_rules {
  std::span<const method* const> methods;
  route preferred = route::automatic;
  bool batch = false;             // the driver takes a batch call on this stream
  bool stored = false;            // for a stored plan, which may be launched with no batch call
  bool kernel = false;            // kernels are allowed, and have not failed to load
  bool inline_arguments = false;  // these two as in `capabilities`
  bool synchronous = false;
  // The driver can be given a small pageable source, and reads it before it returns.
  bool driver_reads_pageable = false;
  // The driver itself has called every source that is read during the call pageable.
  bool sources_are_pageable = false;
  std::size_t max_chunk = 0;  // the two thresholds of coalescing
  std::size_t max_gap = 0;
  address fresh_begin = 0;
  address fresh_end = 0;
  costs cost;
  double kernel_surcharge = tuning::kernel_surcharge;
  unsigned multiprocessors = 1;
  unsigned kernel_blocks = 0;  // as in `config`
  bool scratch = false;        // device scratch memory may be asked for
  bool capturing = false;
};

// The CPU copies from host to host, since the driver's own copy would wait for the stream. A graph
// does without the CPU where it can, since one with a host function cannot be a conditional's body.
inline bool is_for_cpu(const step& work, const plan_rules& rules) {
  return work.host_to_host() &&
         (!rules.capturing || is_staged(work.dst) || work.src == access_mode::in_stream);
}

// Whether the GPU moves the bytes where they lie, with no work for the CPU.
inline bool is_in_place(const step& work, const plan_rules& rules) {
  return !work.staged() && !is_for_cpu(work, rules);
}

struct method {
  const char* summary;  // for explanations and the log
  route reported;       // in cbx_report, and what CBX_ROUTE_ asks for
  payload takes;

  // Whether it can move a step. It need not ask whether kernels or batch calls can be used.
  bool (*applies)(const step&, const plan_rules&);
  // In microseconds. The cheapest method that applies is chosen; of equals, the first.
  double (*cost)(const step&, const plan_rules&);

  // One of these two is set. A method that only launches kernels takes any queue, so a stored plan
  // can record it once. The others run in a stream each time.
  void (*launch)(queue&, const step&) = nullptr;
  void (*run)(stream_queue&, const step&) = nullptr;

  // What takes over if this finds out late that it does not fit, or if a stored plan is launched
  // where it does not apply.
  const method* fallback = nullptr;

  // Its kernels work within the device, and a copy engine takes the bytes across the bus.
  bool uses_scratch = false;
};

// A set of routes, as in cbx_report.
inline constexpr std::uint32_t any_route = UINT32_MAX;
inline constexpr std::uint32_t driver_routes = bit_of(route::async) | bit_of(route::batch);

struct choice {
  const method* how;  // null if none applies
  double cost;
};

bool can_use(const method& how, const step& work, const plan_rules& rules);

choice cheapest(const step& work, const plan_rules& rules, std::uint32_t routes = any_route);

// The routes that may serve a step: the one that was asked for, or its fallback in cbx.h.
std::uint32_t routes_for(const step& work, const plan_rules& rules);

// `how` if it can be used, and else the first of its fallbacks that can.
const method* first_usable(const method* how, const step& work, const plan_rules& rules);

}  // namespace cbx::impl

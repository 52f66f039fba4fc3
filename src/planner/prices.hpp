// The cost lines that methods share: a loop of driver copies, the batch call, and a kernel.
#pragma once

#include <algorithm>

#include "core/tuning.hpp"
#include "planner/method.hpp"

namespace cbx::impl {

// In microseconds, until the stream is synchronised.
struct price {
  double first;  // one chunk of no size
  double next;   // each further one
  double per_byte;

  [[nodiscard]] double of(std::size_t count, std::size_t bytes) const {
    return first + next * static_cast<double>(count - 1) + per_byte * static_cast<double>(bytes);
  }
};

inline double microseconds_per_byte(double gigabytes_a_second) { return 1e-3 / gigabytes_a_second; }

// With the time to lease staging, if the step is staged.
inline price driver_price(const step& work, const costs& cost, bool batch) {
  const double first = (batch ? cost.batch : cost.copy) + (work.staged() ? tuning::staging_us : 0);
  if (work.dst == access_mode::device && work.src == access_mode::device) {
    return {first, cost.device_next, microseconds_per_byte(tuning::device_copy_rate)};
  }
  const double share = on_device(work.src) && !on_device(work.dst) ? tuning::download_share : 1;
  return {first, share * (batch ? cost.batch_next : cost.copy_next),
          microseconds_per_byte(cost.link)};
}

// For a kernel whose table is in its arguments.
inline price kernel_price(const step& work, const plan_rules& rules) {
  const double rate = work.crosses_bus() ? rules.cost.kernel_link / rules.kernel_surcharge
                                         : tuning::device_kernel_rate;
  return {rules.cost.launch, tuning::table_entry_us, microseconds_per_byte(rate)};
}

// Whether the planner may count on making each batch call while the bus serves the one before. With
// staging the CPU has other work, and a stored plan may have to do without batch calls. A user who
// sets the kernel's blocks wants its speed.
inline bool batches_overlap(const step& work, const plan_rules& rules) {
  return work.count > tuning::batch_entries && rules.batch && !rules.stored &&
         rules.kernel_blocks == 0 && work.crosses_bus() && !work.staged();
}

inline double queueing_us(const costs& cost) {
  return tuning::batch_queueing_share * cost.batch_next;
}

// The slower of the CPU and the bus sets the pace, and the other adds its time for one call.
inline double overlapped_batch_cost(const step& work, const costs& cost) {
  const double cpu = queueing_us(cost) * static_cast<double>(work.count);
  const double bus = microseconds_per_byte(cost.link) * static_cast<double>(work.bytes);
  const auto calls = static_cast<double>(divide_up(work.count, tuning::batch_entries));
  return cost.batch + std::max(cpu, bus) + std::min(cpu, bus) / calls;
}

// What an upload of `count` small entries loses in its first batch call.
inline double slow_batch_us(const step& work, std::size_t count) {
  const bool slow = on_device(work.dst) && !on_device(work.src) && count > 1 &&
                    work.bytes < count * tuning::slow_batch_entry_bytes;
  const std::size_t bytes = slow ? work.bytes / count * std::min(count, tuning::batch_entries) : 0;
  return microseconds_per_byte(tuning::slow_batch_rate) * static_cast<double>(bytes);
}

// What most methods cost. With `Batch`, the driver gets its transfers in batch calls.
template <bool Batch>
[[gnu::hot]] double driver_cost(const step& work, const plan_rules& rules) {
  const std::size_t count = work.kind == payload::runs ? work.runs.size() : work.count;
  const double in_turn = driver_price(work, rules.cost, Batch).of(count, work.bytes);
  if (!Batch) {
    return in_turn;
  }
  const bool overlaps = count <= tuning::most_overlapped_entries && batches_overlap(work, rules);
  return (overlaps ? std::min(in_turn, overlapped_batch_cost(work, rules.cost)) : in_turn) +
         slow_batch_us(work, count);
}

[[gnu::hot]] inline double inline_kernel_cost(const step& work, const plan_rules& rules) {
  return kernel_price(work, rules).of(work.count, work.bytes);
}

[[gnu::hot]] inline double table_kernel_cost(const step& work, const plan_rules& rules) {
  return inline_kernel_cost(work, rules) + tuning::table_us;
}

// The bytes go at the copy engine's rate, and cost other kernels no more than its own copies do.
[[gnu::hot]] inline double scratch_cost(const step& work, const plan_rules& rules) {
  const double ends = on_device(work.dst) ? tuning::scratch_upload_us : tuning::scratch_download_us;
  const price line{rules.cost.launch + tuning::table_us + ends, tuning::table_entry_us,
                   microseconds_per_byte(rules.cost.link)};
  return line.of(work.kind == payload::rows ? 1 : work.count, work.bytes);
}

}  // namespace cbx::impl

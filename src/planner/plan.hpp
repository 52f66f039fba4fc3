// The planner: a pure function from classified chunks to the steps that move them.
#pragma once

#include <cstdint>
#include <deque>
#include <span>

#include "core/buffer.hpp"
#include "core/config.hpp"
#include "describe/access.hpp"

namespace cbx::impl {

// Chunks whose sides are reached in the same way. None is empty.
struct group {
  access_mode dst;
  access_mode src;
  chunk_span chunks;
  std::size_t bytes;
  std::size_t largest;
};

// Where allocations and registrations end. No driver copy may cross such an end.
class boundaries {
 public:
  // `last_address` for memory that has none.
  virtual address end_of(address at) = 0;

 protected:
  ~boundaries() = default;
};

struct plan_rules {
  route preferred = route::automatic;
  bool batch = false;             // the driver takes a batch on this stream
  bool kernel = false;            // kernels are loaded and allowed
  bool inline_arguments = false;  // these two as in `capabilities`
  bool synchronous = false;
  // Every source that is read during the call is known to be pageable, and the driver reads those
  // before it returns.
  bool driver_takes_pageable = false;
  std::size_t max_chunk = 0;
  std::size_t max_gap = 0;
  address fresh_begin = 0;
  address fresh_end = 0;
  costs cost;
};

// The driver takes a pageable source up to this size without waiting for the stream.
inline constexpr std::size_t driver_pageable_limit = 64 * kib;

enum class mover : std::uint8_t {
  async,
  async_pageable,  // the driver stages the source itself
  batch,
  kernel,
  cpu,  // between host buffers
};

// Chunks that travel together, with the gaps between them.
struct run {
  std::size_t first;  // in the step's chunks
  std::size_t count;
  address begin;  // on the device
  std::size_t size;
};

// The chunks pass through staging if a side `is_staged`.
struct step {
  access_mode dst;
  access_mode src;
  mover by;
  chunk_span chunks;  // with runs: in device-address order, and each in a run
  std::span<const run> runs;
  std::size_t bytes;    // the chunks', or with runs the runs'
  std::size_t largest;  // no chunk is larger
};

// A list of steps and the chunk lists that they refer to, apart from the groups' own. Reusing one
// spares its allocations.
class plan {
 public:
  [[nodiscard]] std::span<const step> steps() const { return steps_.view(); }
  [[nodiscard]] std::size_t memory() const;

  void clear();
  void add(const step& next) { steps_.push(next); }
  buffer<chunk>& new_chunks() { return next_of(chunk_lists_, chunk_lists_used_); }
  buffer<run>& new_runs() { return next_of(run_lists_, run_lists_used_); }

 private:
  template <class T>
  static buffer<T>& next_of(std::deque<buffer<T>>& lists, std::size_t& used) {
    if (used == lists.size()) {
      lists.emplace_back();
    }
    lists[used].clear();
    return lists[used++];
  }

  buffer<step> steps_;
  std::deque<buffer<chunk>> chunk_lists_;
  std::deque<buffer<run>> run_lists_;
  std::size_t chunk_lists_used_ = 0;
  std::size_t run_lists_used_ = 0;
};

// Replaces `result`. Steps that wait for the stream come last.
void make_plan(std::span<const group> groups, const plan_rules& rules, boundaries& limits,
               plan& result);

}  // namespace cbx::impl

// A cbx_plan: the steps of a copy, checked and planned once. Steps that only launch kernels are
// recorded, with their tables on the device. The others are kept, and run again at each launch.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "copy/call.hpp"
#include "execute/recording.hpp"

namespace cbx::impl {

class stored_plan {
 public:
  // `copy` makes the call as usual, and its steps are stored instead of queued. It is given the
  // plan's own copy of `rows`.
  stored_plan(const caller& from, chunk_span hints, pattern_set rows,
              function_ref<void(call&, pattern_set&)> copy);
  stored_plan(const stored_plan&) = delete;
  stored_plan& operator=(const stored_plan&) = delete;

  // An indexed plan holds only classified tensors, and makes its steps at each launch. One with
  // fixed indices has its steps as well, and makes new ones only for a launch with events.
  void fix_indices() { fixed_ = true; }

  // `indices` is null for cbx_plan_launch.
  void launch(const cbx_indices* indices, cbx_stream stream, outcome& result,
              std::optional<step_sink> sink = {}) const;

  // Frees what it can without waiting. The rest goes at a later create, destroy or trim.
  static void destroy(std::unique_ptr<stored_plan> plan) noexcept;

 private:
  // A step, and the memory that it refers to.
  struct kept_step {
    step work;
    std::vector<chunk> chunks;
    std::vector<run> runs;
  };

  void keep(const step& work);
  void check_launch(const cbx_indices* indices) const;
  void launch_indexed(call& self, const cbx_indices& indices) const;

  context* context_ = nullptr;
  request asked_;
  chunk hint_{};
  pattern_set rows_;
  std::shared_ptr<recording> recorded_;
  std::deque<kept_step> steps_;
  bool fixed_ = false;
  bool capturable_ = true;    // a graph has a place for every access of `steps_`
  std::uint64_t chunks_ = 0;  // these two are for the counters
  std::uint64_t bytes_ = 0;
};

}  // namespace cbx::impl

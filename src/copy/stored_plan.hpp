// A copy that was checked and planned once. What the kernel does in place is recorded, with its
// tables on the device; the other steps are kept, and run anew at each launch.
#pragma once

#include <memory>
#include <vector>

#include "execute/row_movers.hpp"

namespace cbx::impl {

class stored_plan {
 public:
  // Starts an empty plan, and has `self` record into it. One of the next three completes it, or
  // any work that only launches kernels.
  stored_plan(call& self, chunk_span hints);

  void take_chunks(call& self, chunk_span chunks);
  void take_views(call& self, pattern_set views);
  void take_tensors(call& self, pattern_set tensors);

  // `indices` is for an indexed plan, and only for one.
  void launch(const cbx_indices* indices, cbx_stream stream, outcome& result) const;

  // Frees what it can without waiting; the rest goes at a later create, destroy or trim.
  static void destroy(std::unique_ptr<stored_plan> plan) noexcept;

 private:
  struct kept_step {
    step work;
    std::vector<chunk> chunks;
    std::vector<run> runs;
  };

  [[nodiscard]] access_mode at_launch(access_mode how, const call& self) const;

  context& context_;
  request asked_;
  chunk hint_;
  std::shared_ptr<recording> recorded_;
  std::vector<kept_step> steps_;
  pattern_set patterns_;
  bool indexed_ = false;
  bool capturable_ = true;    // a graph has a place for every access of `steps_`
  std::uint64_t chunks_ = 0;  // for the counters, apart from the patterns
  std::uint64_t bytes_ = 0;
};

}  // namespace cbx::impl

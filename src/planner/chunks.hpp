// Plans lists of chunks: a pure function from classified groups to the steps that move them.
#pragma once

#include <deque>

#include "core/buffer.hpp"
#include "planner/method.hpp"

namespace cbx::impl {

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

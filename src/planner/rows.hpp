// Plans views and indexed tensors: a pure function from classified patterns to steps.
#pragma once

#include "planner/method.hpp"

namespace cbx::impl {

// Puts patterns that can share a step next to each other, and those that wait for the stream last.
// With a `group_size`, it does so within each group of that many of the caller's items.
void sort_patterns(pattern_set& set, std::size_t group_size = 0);

// The step for the first few of these sorted patterns. It has no method if its rows are better
// listed as chunks, and planned as those.
step next_row_step(const row_list& rest, const plan_rules& rules);

}  // namespace cbx::impl

// Plans views and indexed tensors: a pure function from classified patterns to steps.
#pragma once

#include "planner/method.hpp"

namespace cbx::impl {

// Puts patterns that can share a step next to each other, and those that wait for the stream last.
// With a `layer_size`, it does so within each layer of that many of the caller's items.
void sort_patterns(pattern_set& set, std::size_t layer_size = 0);

// The step for the first few of these sorted patterns. It has no method if its rows are better
// listed as chunks, and planned as those.
step next_row_step(const row_list& rest, const plan_rules& rules);

// One step for all of these sorted patterns, whose kernel counts its progress through `layers`
// equal groups of tensor pairs. It has no method if each layer is better planned on its own.
// `least_room` is as for `table_cutter`.
step counting_step(const row_list& all, std::size_t layers, std::size_t least_room,
                   const plan_rules& rules);

}  // namespace cbx::impl

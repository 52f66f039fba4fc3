// Copying views and indexed tensors: classify their patterns, plan them, and submit the steps.
#pragma once

#include "copy/call.hpp"

namespace cbx::impl {

// The buffers for a description. They are filled before the call starts, since the description may
// choose its device.
struct row_workspace {
  pattern_set set;

  [[nodiscard]] std::size_t memory() const { return set.memory(); }

  // Where the described memory lies, as hints for the device of a default stream.
  chunk_span device_hints();
};

// Finds how each pattern's memory is reached.
void classify_rows(call& self, pattern_set& set);

void copy_views(call& self, pattern_set& views);
// For classified tensors: checks their indices, and keeps them in the set.
void set_indices(call& self, pattern_set& tensors, const cbx_indices& indices);
// The tensors have their indices. Each event follows its group of them.
void copy_indexed(call& self, pattern_set& tensors, std::span<const cbx_event> events);

// Submits a step of rows. One that has no method is listed as chunks and planned as those, unless
// it is for a stored plan and its list would be much larger than its description.
void submit_rows(call& self, const step& work);

}  // namespace cbx::impl

// Copying views and indexed tensors: classify their patterns, plan them, and submit the steps.
#pragma once

#include "copy/call.hpp"

namespace cbx::impl {

// The buffers for a description. They are filled before the call starts, since the description may
// choose its device.
struct row_workspace {
  pattern_set set;
  buffer<chunk> hints;

  [[nodiscard]] std::size_t memory() const {
    return set.patterns.capacity() * sizeof(pattern) + set.axes.capacity() * sizeof(kernels::axis) +
           (set.chunks.capacity() + hints.capacity()) * sizeof(chunk);
  }

  // Where the described memory lies, as hints for the device of a default stream.
  chunk_span device_hints();
};

// Finds how each pattern's memory is reached, and sorts the patterns for the planner.
void classify_rows(call& self, pattern_set& set);

void copy_views(call& self, pattern_set& views);
// The tensors have been classified.
void copy_indexed(call& self, pattern_set& tensors, const cbx_indices& indices);

// Submits a step of rows. One that has no method is listed as chunks and planned as those, unless
// it is for a stored plan and its list would be much larger than its description.
void submit_rows(call& self, const step& work);

}  // namespace cbx::impl

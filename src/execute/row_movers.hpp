// Moves classified patterns, through the engine's own staging, workers and chunk lists.
#pragma once

#include "copy/call.hpp"
#include "planner/row_tables.hpp"

namespace cbx::impl {

struct shape_workspace {
  pattern_set set;
  buffer<chunk> chunks;
  std::array<shape_table, waves_in_flight> tables;

  [[nodiscard]] std::size_t memory() const {
    return set.patterns.capacity() * sizeof(pattern) + set.axes.capacity() * sizeof(kernels::axis);
  }
};

enum class shape_way : std::uint8_t {
  kernel,  // where the rows lie
  staged_kernel,
  staged,  // and from there by driver copies, or by the CPU
  cpu,     // between host buffers
  planes,  // by the driver's two-dimensional copy; what that refuses, as chunks
  chunks,  // listed, a batch at a time, for the planner
};

// Patterns with the same sides and way.
struct shape_step {
  std::span<const pattern> patterns;
  shape_way way;
};

void move_patterns(call& self, const shape_step& work, const pattern_set& set,
                   const row_indices& indices, shape_workspace& scratch);

}  // namespace cbx::impl

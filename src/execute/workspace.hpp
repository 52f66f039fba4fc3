// The buffers that methods work in. Each thread keeps its own between calls, so that a steady state
// allocates nothing.
#pragma once

#include <array>

#include "core/tuning.hpp"
#include "planner/row_tables.hpp"
#include "planner/waves.hpp"

namespace cbx::impl {

struct method_workspace {
  std::array<wave, tuning::waves_in_flight> waves;
  std::array<shape_table, tuning::waves_in_flight> row_tables;
  buffer<chunk> chunks;
  buffer<kernels::piece> pieces;
  buffer<std::byte> bytes;

  [[nodiscard]] std::size_t memory() const {
    std::size_t total = (chunks.capacity() + pieces.capacity()) * sizeof(chunk) + bytes.capacity();
    for (std::size_t lane = 0; lane < waves.size(); ++lane) {
      total += (waves[lane].packs.capacity() + waves[lane].transfers.capacity()) * sizeof(chunk) +
               row_tables[lane].bytes.capacity();
    }
    return total;
  }
};

}  // namespace cbx::impl

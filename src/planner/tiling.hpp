// Suits the kernels to a step: how pieces are cut into tiles, how many warps move them, and how
// much one launch takes. backend/kernels/tile.hpp explains tiles and groups.
#pragma once

#include "backend/kernel.hpp"
#include "backend/kernels/list.hpp"
#include "core/tuning.hpp"
#include "planner/method.hpp"

namespace cbx::impl {

// The kernels count in 32 bits, so one table has at most this many tiles.
inline constexpr std::size_t most_tiles = std::size_t{1} << 30;

// For pieces of at most `size` bytes, and mostly about that.
kernels::tiling tiling_for(std::size_t size, access_mode src);

// Whether a step's chunks are of about one size, so that each can be one entry of a table.
bool is_even(const step& work);
// The header for such a step. If it is staged, each chunk has a slot from that side's base on.
kernels::list_header even_header(const step& work, address dst_base = 0, address src_base = 0);
// For any other step. Its chunks are cut into pieces of at most `piece_limit`.
kernels::tiling uneven_tiling(const step& work);

inline std::size_t piece_limit(const kernels::tiling& tiles) {
  return std::size_t{tiles.parts} * tiles.tile_size;
}

// A turn is what one warp does at once: a tile for each of its groups.
inline std::size_t turns_for(const kernels::tiling& tiles, std::size_t tile_count) {
  return divide_up(tile_count, kernels::warp_size >> tiles.group_shift);
}

// How much of the GPU a step's launches may take.
class launch_budget {
 public:
  launch_budget(const step& work, const plan_rules& rules, bool tables_on_device);

  // How many launches should share these bytes.
  [[nodiscard]] std::size_t launches_for(std::size_t bytes) const {
    return 1 + (bytes - 1) / launch_bytes_;
  }
  // For a launch that has `turns`, of about `turn_bytes` each.
  [[nodiscard]] unsigned warps_for(std::size_t turns, std::size_t turn_bytes) const;
  [[nodiscard]] bool limits_launches() const { return launch_bytes_ != SIZE_MAX; }
  // Whether the kernel must hold itself to the link's rate: see `copy_part`.
  [[nodiscard]] bool paced() const { return paced_; }

 private:
  std::size_t flight_bytes_ = tuning::device_flight_bytes;
  std::size_t launch_bytes_ = SIZE_MAX;
  unsigned least_warps_ = 1;
  unsigned most_warps_;
  bool paced_ = false;
};

// A grid of at least this many warps.
launch_grid grid_of(unsigned warps);

}  // namespace cbx::impl

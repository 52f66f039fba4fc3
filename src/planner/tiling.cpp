#include "planner/tiling.hpp"

#include <algorithm>
#include <bit>

namespace cbx::impl {
namespace {

using kernels::line_group_shift;
using kernels::u32;

// The smallest group that moves `size` bytes as one tile, or a whole warp.
u32 group_shift_for(std::size_t size) {
  // A piece shorter than a line gets a thread for each of the cells that it is probably made of.
  const std::size_t cell = std::size_t{1} << std::countr_zero(size | kernels::word_size);
  u32 shift = std::min(line_group_shift, static_cast<u32>(std::bit_width(size / cell - 1)));
  while (shift < kernels::warp_shift && size > kernels::largest_tile(shift)) {
    ++shift;
  }
  return shift;
}

kernels::tiling make_tiling(std::size_t parts, std::size_t tile_size, u32 shift, access_mode src) {
  return {static_cast<u32>(parts), static_cast<kernels::u16>(tile_size),
          static_cast<kernels::u8>(shift), !on_device(src)};
}

// A rate in GB/s is as many bytes in a nanosecond.
std::size_t bytes_in(double microseconds, double rate) {
  return static_cast<std::size_t>(std::clamp(
      1e3 * microseconds * rate, 1.0 * kernels::largest_tile(kernels::warp_shift), 1e15));
}

bool reads_table_across_bus(const step& work, bool tables_on_device) {
  return work.kind == payload::chunks && !tables_on_device;
}

// Reading its table across the bus paces a download already. A short list may be in the arguments.
bool needs_pacing(const step& work, bool tables_on_device) {
  return work.dst == access_mode::pinned &&
         (!reads_table_across_bus(work, tables_on_device) ||
          work.count <= kernels::more_offset_arguments::capacity) &&
         (work.kind == payload::device_list ||
          (work.bytes >= tuning::smallest_paced_bytes &&
           work.bytes >= work.count * tuning::smallest_paced_piece));
}

double flight_us(const step& work, bool tables_on_device, bool paced) {
  if (work.how->uses_scratch) {
    return tuning::scratch_flight_us;
  }
  if (work.dst == access_mode::during_call || work.src == access_mode::during_call) {
    return tuning::staged_flight_us;
  }
  if (on_device(work.dst)) {
    return work.kind == payload::rows ? tuning::row_upload_flight_us : tuning::upload_flight_us;
  }
  if (work.kind == payload::rows) {
    return tuning::row_download_flight_us;
  }
  return reads_table_across_bus(work, tables_on_device) && !paced ? tuning::table_download_flight_us
                                                                  : tuning::download_flight_us;
}

}  // namespace

[[gnu::hot]] kernels::tiling tiling_for(std::size_t size, access_mode src) {
  const u32 shift = group_shift_for(size);
  const std::size_t parts = divide_up(size, kernels::largest_tile(shift));
  return make_tiling(parts, round_up(divide_up(size, parts), kernels::line_size), shift, src);
}

[[gnu::hot]] bool is_even(const step& work) {
  // Slack is idle threads, and with staging also idle memory.
  const std::size_t mean = work.bytes / work.count;
  return work.largest <= (work.staged() ? tuning::largest_slot_bytes : gib / 4) &&
         work.largest <= mean + (work.staged() ? mean / 4 : mean) + kernels::word_size;
}

[[gnu::hot]] kernels::list_header even_header(const step& work, address dst_base,
                                              address src_base) {
  using kernels::slotted_side;
  return {.tiles = tiling_for(work.largest, work.src),
          .dst_base = dst_base,
          .src_base = src_base,
          .slot_size = static_cast<u32>(round_up(work.largest, kernels::word_size)),
          .slotted = is_staged(work.dst)   ? slotted_side::dst
                     : is_staged(work.src) ? slotted_side::src
                                           : slotted_side::neither};
}

kernels::tiling uneven_tiling(const step& work) {
  const u32 shift = std::max(line_group_shift, group_shift_for(work.bytes / work.count));
  const std::size_t tile_size = kernels::largest_tile(shift);
  // Each part costs a short chunk an empty tile, so chunks are cut short unless they are very many
  // bytes for their number.
  const std::size_t parts =
      divide_up(work.bytes, tile_size * std::max(tuning::most_single_tiles, 2 * work.count));
  return make_tiling(work.staged() ? 1 : std::min(parts, gib / tile_size), tile_size, shift,
                     work.src);
}

[[gnu::hot]] launch_budget::launch_budget(const step& work, const plan_rules& rules,
                                          bool tables_on_device)
    : most_warps_(tuning::most_warps_on_multiprocessor * rules.multiprocessors) {
  constexpr unsigned warps_in_setting_unit = 512 / kernels::warp_size;
  if (on_device(work.dst) && on_device(work.src)) {
    return;
  }
  if (rules.kernel_blocks != 0) {
    flight_bytes_ =
        rules.kernel_blocks * (on_device(work.dst) ? tuning::block_upload_flight_bytes
                                                   : tuning::block_download_flight_bytes);
    least_warps_ = std::min(most_warps_, rules.kernel_blocks * warps_in_setting_unit);
    most_warps_ = std::min(most_warps_, 4 * least_warps_);
    return;
  }
  paced_ = needs_pacing(work, tables_on_device);
  flight_bytes_ =
      bytes_in(flight_us(work, tables_on_device, paced_) + (paced_ ? tuning::pacing_us : 0),
               rules.cost.link);
  launch_bytes_ = bytes_in(tuning::launch_us, rules.cost.link);
  most_warps_ = std::min(most_warps_, tuning::most_bus_warps);
}

[[gnu::hot]] unsigned launch_budget::warps_for(std::size_t turns, std::size_t turn_bytes) const {
  const std::size_t wanted = divide_up(flight_bytes_, std::max<std::size_t>(turn_bytes, 1));
  const std::size_t warps = std::clamp<std::size_t>(wanted, least_warps_, most_warps_);
  if (limits_launches() && turns < tuning::single_round_factor * warps && turns <= most_warps_) {
    return static_cast<unsigned>(turns);
  }
  // The fewest warps that finish in as many rounds.
  return static_cast<unsigned>(divide_up(turns, divide_up(turns, warps)));
}

[[gnu::hot]] launch_grid grid_of(unsigned warps) {
  if (warps <= tuning::most_bus_warps) {
    return {.blocks = warps, .threads = kernels::warp_size, .urgent = true};
  }
  const std::size_t blocks = divide_up(warps * kernels::warp_size, tuning::large_block_threads);
  return {static_cast<unsigned>(blocks), tuning::large_block_threads};
}

}  // namespace cbx::impl

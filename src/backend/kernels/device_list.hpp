// The kernel for a list that the host never sees, so that it cannot suit the launch to the sizes.
// A *team* of warps takes 32 chunks at a time. Groups share out the short ones, and the whole team
// shares the tiles of each long one.
#pragma once

#include "backend/kernels/tile.hpp"

namespace cbx::impl::kernels {

struct device_list_arguments {
  u64 chunks;
  u64 count;  // where the count is, or zero
  u32 capacity;
  u32 slice;  // this launch takes one of `slices` equal parts of the list
  u32 slices;
  u32 warps_for_long;  // how many of the warps stay, if the first chunk is not short
  u8 src_on_bus;
};

struct listed_chunk {
  u64 dst;
  u64 src;
  u64 size;
};

inline constexpr u32 least_team = 8;
inline constexpr u32 longest_short_chunk = 2048;
inline constexpr u32 short_sample = 1024;
inline constexpr u16 long_chunk_tile = 4096;

// `batch` is the address of `count` chunks, at most one for each lane. This warp is number `member`
// of the team, which is a power of two.
CBX_ANYWHERE void copy_batch(thread self, u64 batch, u32 count, u32 member, u32 team,
                             u8 src_on_bus) {
  const auto size_of = [&](u32 i) {
    return i < count ? load<u64>(batch + i * sizeof(listed_chunk) + 2 * sizeof(u64)) : 0;
  };
  const auto is_long = [&](u32 i) { return size_of(i) > longest_short_chunk; };
  u32 long_chunks = self.or_of_warp([&](u32 i) { return is_long(i) ? 1U << i : 0; });
  const u32 spread = self.or_of_warp(
      [&](u32 i) { return is_long(i) || size_of(i) == 0 ? 0 : static_cast<u32>(size_of(i)) - 1; });
  const u8 shift = spread < 32 ? 1 : spread < 64 ? 2 : spread < 1024 ? 3 : 4;

  const bool only_long = long_chunks == (count < warp_size ? 1U << count : 0) - 1;
  CBX_NO_UNROLL
  for (u32 turn = member; !only_long && turn < 1U << shift; turn += team) {
    if (const u32 index = (turn << (warp_shift - shift)) + (self.lane() >> shift);
        index < count && (long_chunks >> index & 1) == 0) {
      const auto one = load<listed_chunk>(batch + index * sizeof(listed_chunk));
      copy_part(one.dst, one.src, static_cast<u32>(one.size), 0,
                {1, longest_short_chunk, shift, src_on_bus}, self.index);
    }
  }
  CBX_NO_UNROLL
  for (; long_chunks != 0; long_chunks &= long_chunks - 1) {
    CBX_NO_UNROLL
    for (u32 part = (member + first_bit(long_chunks)) & (team - 1);; part += team) {
      // Read again for each tile, to spare registers.
      const auto one = load<listed_chunk>(batch + first_bit(long_chunks) * sizeof(listed_chunk));
      if (!copy_part(one.dst, one.src, one.size, part, {0, long_chunk_tile, warp_shift, src_on_bus},
                     self.index)) {
        break;
      }
    }
  }
}

// The launch has a power of two of warps, and so is `warps_for_long`.
CBX_ANYWHERE void run(thread self, const device_list_arguments& arguments) {
  const u32 total =
      arguments.count != 0
          ? static_cast<u32>(lesser<u64>(load<u64>(arguments.count), arguments.capacity))
          : arguments.capacity;
  const u32 in_slice = (total + arguments.slices - 1) / arguments.slices;
  const u32 end = lesser(total, (arguments.slice + 1) * in_slice);
  const u32 begin = arguments.slice * in_slice;
  if (begin >= end) {
    return;
  }
  // A few warps fill the bus with long chunks, and more would only slow other kernels.
  if (load<listed_chunk>(arguments.chunks + u64{begin} * sizeof(listed_chunk)).size >=
      short_sample) {
    self.count = arguments.warps_for_long * warp_size;
    if (self.index >= self.count) {
      return;
    }
  }
  // Teams grow until each has a batch.
  u32 team = lesser(least_team, self.warps());
  while (team < self.warps() && self.warps() / team * warp_size >= 2 * in_slice) {
    team *= 2;
  }
  CBX_NO_UNROLL
  for (u32 first = begin + self.warp() / team * warp_size; first < end;
       first += self.warps() / team * warp_size) {
    copy_batch(self, arguments.chunks + u64{first} * sizeof(listed_chunk),
               lesser(warp_size, end - first), self.warp() & (team - 1), team,
               arguments.src_on_bus);
  }
}

}  // namespace cbx::impl::kernels

// The kernel for a list that the host never sees, so that it cannot suit the launch to the sizes.
// A *team* of warps takes 32 chunks at a time. Groups share out the short ones, and the whole team
// shares the tiles of each long one.
//
// A *large* chunk would keep one team busy long after the others have finished, so all warps share
// it. In a short list each of them looks for such chunks. For a long one the first launch sets
// *marks* that say which batches have any, and the later launches move them. Every mark is written
// each time, from the list alone: they need no clearing, and launches of one plan in several
// streams write the same.
#pragma once

#include "backend/kernels/tile.hpp"

namespace cbx::impl::kernels {

struct device_list_arguments {
  u64 chunks;
  u64 count;  // where the count is, or zero
  u64 marks;  // where they are, or zero if there is only one launch
  u32 capacity;
  u32 launch;  // it takes one of `slices` equal parts of the list, or none if it comes after those
  u32 launches;
  u32 slices;
  u32 warps_for_long;   // how many of the warps stay, unless most chunks are short
  u32 warps_for_large;  // how many of them share the large chunks
  u8 src_on_bus;
  bool paced;
};

struct listed_chunk {
  u64 dst;
  u64 src;
  u64 size;
};

inline constexpr u32 least_team = 8;
inline constexpr u32 least_short_team = 2;
inline constexpr u32 longest_short_chunk = 2048;
inline constexpr u32 short_sample = 1024;
inline constexpr u16 long_chunk_tile = 4096;
// A team takes 10 to 20 microseconds over this many bytes.
inline constexpr u64 least_large_chunk = 256 * 1024;
// Each is a byte. Batch n belongs to mark n modulo this.
inline constexpr u32 mark_count = warp_size * sizeof(u64);

CBX_ANYWHERE u64 entry_at(u64 list, u32 index) { return list + u64{index} * sizeof(listed_chunk); }

// Zero from `end` on.
CBX_ANYWHERE u64 size_at(u64 list, u32 index, u32 end) {
  return index < end ? load<u64>(entry_at(list, index) + 2 * sizeof(u64)) : 0;
}

CBX_ANYWHERE void copy_tiles(thread self, u64 entry, u32 first, u32 step,
                             const device_list_arguments& arguments) {
  CBX_NO_UNROLL
  for (u32 part = first;; part += step) {
    // Read again for each tile, to spare registers.
    const auto one = load<listed_chunk>(entry);
    if (!copy_part(one.dst, one.src, one.size, part,
                   {0, long_chunk_tile, warp_shift, arguments.src_on_bus}, self.index,
                   arguments.paced)) {
      break;
    }
  }
}

// `batch` is the address of `count` chunks, at most one for each lane. This warp is number `member`
// of the team, which is a power of two.
CBX_ANYWHERE void copy_batch(thread self, u64 batch, u32 count, u32 member, u32 team,
                             const device_list_arguments& arguments) {
  const auto size_of = [&](u32 i) { return size_at(batch, i, count); };
  const auto is_long = [&](u32 i) { return size_of(i) > longest_short_chunk; };
  u32 long_chunks = self.bits_of_warp(is_long);
  const u32 spread = self.or_of_warp(
      [&](u32 i) { return is_long(i) || size_of(i) == 0 ? 0 : static_cast<u32>(size_of(i)) - 1; });
  const u8 shift = spread < 32 ? 1 : spread < 64 ? 2 : spread < 1024 ? 3 : 4;
  // Smaller chunks than these cannot outrun the bus.
  const bool paced = arguments.paced && shift >= line_group_shift;

  const bool only_long = long_chunks == (count < warp_size ? 1U << count : 0) - 1;
  CBX_NO_UNROLL
  for (u32 turn = member; !only_long && turn < 1U << shift; turn += team) {
    if (const u32 index = (turn << (warp_shift - shift)) + (self.lane() >> shift);
        index < count && (long_chunks >> index & 1) == 0) {
      const auto one = load<listed_chunk>(entry_at(batch, index));
      copy_part(one.dst, one.src, static_cast<u32>(one.size), 0,
                {1, longest_short_chunk, shift, arguments.src_on_bus}, self.index, paced);
    }
  }
  if (long_chunks != 0) {
    long_chunks &= self.bits_of_warp([&](u32 i) { return size_of(i) < least_large_chunk; });
  }
  CBX_NO_UNROLL
  for (; long_chunks != 0; long_chunks &= long_chunks - 1) {
    copy_tiles(self, entry_at(batch, first_bit(long_chunks)),
               (member + first_bit(long_chunks)) & (team - 1), team, arguments);
  }
}

// Judges by one chunk for each lane, from all over the list. Every launch gets the same answer.
CBX_ANYWHERE bool is_mostly_short(thread self, u64 list, u32 total) {
  const u32 others = self.bits_of_warp([&](u32 lane) {
    return size_at(list, static_cast<u32>(u64{total} * lane / warp_size), total) >= short_sample;
  });
  return count_bits(others) < warp_size / 4;
}

CBX_ANYWHERE void copy_slice(thread self, const device_list_arguments& arguments, u32 total) {
  // Short chunks are soon moved, so the first launch takes them all, in small teams.
  const bool mostly_short = is_mostly_short(self, arguments.chunks, total);
  const u32 slices = mostly_short ? 1 : arguments.slices;
  const u32 in_slice = (total + slices - 1) / slices;
  const u32 end = lesser(total, (arguments.launch + 1) * in_slice);
  const u32 begin = arguments.launch * in_slice;
  if (arguments.launch >= slices || begin >= end) {
    return;
  }
  // A few warps fill the bus with long chunks, and more would only slow other kernels.
  if (!mostly_short) {
    self.count = arguments.warps_for_long * warp_size;
    if (self.index >= self.count) {
      return;
    }
  }
  // Teams grow until each has a batch.
  u32 team = lesser(mostly_short ? least_short_team : least_team, self.warps());
  while (team < self.warps() && self.warps() / team * warp_size >= 2 * in_slice) {
    team *= 2;
  }
  CBX_NO_UNROLL
  for (u32 first = begin + self.warp() / team * warp_size; first < end;
       first += self.warps() / team * warp_size) {
    copy_batch(self, entry_at(arguments.chunks, first), lesser(warp_size, end - first),
               self.warp() & (team - 1), team, arguments);
  }
}

// Whether there is a large chunk in the batches that start at `first` and at each `step` from
// there.
CBX_ANYWHERE bool has_large_chunk(thread self, u64 list, u32 first, u32 step, u32 total) {
  static_assert((least_large_chunk & (least_large_chunk - 1)) == 0);
  return self.bits_of_warp([&](u32 lane) {
    u64 sizes = 0;
    for (u32 index = first + lane; index < total; index += step) {
      sizes |= size_at(list, index, total);
    }
    return sizes >= least_large_chunk;
  }) != 0;
}

// The last warps do it, since they are the likeliest to have no chunks.
CBX_ANYWHERE void set_marks(thread self, const device_list_arguments& arguments, u32 total) {
  CBX_NO_UNROLL
  for (u32 mark = self.warps() - 1 - self.warp(); mark < mark_count; mark += self.warps()) {
    const bool found =
        has_large_chunk(self, arguments.chunks, mark * warp_size, mark_count * warp_size, total);
    if (self.lane() == 0) {
      store(arguments.marks + mark, static_cast<u8>(found));
    }
  }
}

// The warps of all the launches that move large chunks are one team. Each chunk starts with another
// of them, as evenly spread as multiples of the golden ratio are.
CBX_ANYWHERE void copy_large_chunks(thread self, const device_list_arguments& arguments, u32 first,
                                    u32 total) {
  const u32 marking = arguments.marks != 0 ? 1 : 0;
  const u32 team = arguments.warps_for_large * (arguments.launches - marking);
  const auto first_tile = [&](u32 index) {
    const u32 place = (arguments.launch - marking) * arguments.warps_for_large + self.warp() +
                      static_cast<u32>(u64{index * 0x9e3779b9U} * team >> 32);
    return place < team ? place : place - team;
  };
  u32 mine = self.bits_of_warp([&](u32 lane) {
    const u64 size = size_at(arguments.chunks, first + lane, total);
    return size >= least_large_chunk && size > u64{first_tile(first + lane)} * long_chunk_tile;
  });
  CBX_NO_UNROLL
  for (; mine != 0; mine &= mine - 1) {
    const u32 index = first + first_bit(mine);
    copy_tiles(self, entry_at(arguments.chunks, index), first_tile(index), team, arguments);
  }
}

// With no marks in memory, all of them count as set if the list has any large chunk.
CBX_ANYWHERE void copy_marked(thread self, const device_list_arguments& arguments, u32 total) {
  constexpr u32 in_lane = mark_count / warp_size;
  const u64 marks = arguments.marks;
  u32 lanes =
      marks != 0
          ? self.bits_of_warp([&](u32 lane) { return load<u64>(marks + lane * in_lane) != 0; })
      : has_large_chunk(self, arguments.chunks, 0, warp_size, total) ? ~0U
                                                                     : 0;
  CBX_NO_UNROLL
  for (; lanes != 0; lanes &= lanes - 1) {
    CBX_NO_UNROLL
    for (u32 mark = first_bit(lanes) * in_lane; mark / in_lane == first_bit(lanes); ++mark) {
      CBX_NO_UNROLL
      for (u32 first = mark * warp_size;
           first < total && (marks == 0 || load<u8>(marks + mark) != 0);
           first += mark_count * warp_size) {
        copy_large_chunks(self, arguments, first, total);
      }
    }
  }
}

// A launch that has a slice has a power of two of warps, and so is `warps_for_long`.
CBX_ANYWHERE void run(thread self, const device_list_arguments& arguments) {
  const u32 total =
      arguments.count != 0
          ? static_cast<u32>(lesser<u64>(load<u64>(arguments.count), arguments.capacity))
          : arguments.capacity;
  copy_slice(self, arguments, total);
  if (arguments.marks != 0 && arguments.launch == 0) {
    set_marks(self, arguments, total);
  } else if (self.warp() < arguments.warps_for_large) {
    copy_marked(self, arguments, total);
  }
}

}  // namespace cbx::impl::kernels

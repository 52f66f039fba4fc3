// How every kernel moves bytes. A *piece* is a contiguous range: a chunk, a part of one, or a row.
// It is cut into *tiles* of up to a few kilobytes, and a *group* of 1 to 32 threads moves each
// tile.
//
// The group first touches the whole tile, so that it arrives in the L1 cache, and then copies from
// there. One register thus keeps 32 bytes in flight instead of 4, which lets a few light warps fill
// the bus, and the source's alignment makes no difference to the bus. No byte outside a piece is
// read or written, so users' runs under compute-sanitizer stay clean.
#pragma once

#include "backend/kernels/thread.hpp"

namespace cbx::impl::kernels {

// A word is the widest access of one thread, and a line the widest request on the bus.
inline constexpr u32 word_shift = 4;
inline constexpr u32 word_size = 1U << word_shift;
inline constexpr u32 sector_size = 32;
inline constexpr u32 line_size = 128;

struct alignas(word_size) word {
  u32 cell[4];
};

// Each thread touches up to this many sectors of a tile, with a register for each.
inline constexpr u32 touches = 6;
// Eight threads move one line at a time. Smaller groups are for pieces of less than that.
inline constexpr u32 line_group_shift = 3;

// The largest tile that a group's touches cover, wherever it lies.
CBX_ANYWHERE constexpr u32 largest_tile(u32 group_shift) {
  return (touches * sector_size << (group_shift > line_group_shift ? group_shift
                                                                   : line_group_shift)) -
         2 * line_size;
}

struct tiling {
  u32 parts;      // tiles for each piece, of which a short piece leaves the last empty
  u16 tile_size;  // a multiple of a line
  u8 group_shift;
  u8 src_on_bus;  // tiles are cut at the lines of the source, and else of the destination
};

struct group {
  u32 lane;
  u32 size;
};

// Fills `size` aligned bytes with cells, which `cell_at(source address)` reads. Each thread has
// `AtOnce` of them under way.
template <class Cell, u32 AtOnce, class CellAt>
CBX_ANYWHERE void fill_cells(u64 dst, u64 src, u32 size, group self, CellAt cell_at) {
  const u32 step = self.size * static_cast<u32>(sizeof(Cell));
  // Counting from the start of the destination's line keeps each store of a group on whole lines.
  const u32 lead = static_cast<u32>(dst) & (lesser(step, line_size) - 1);
  CBX_NO_UNROLL
  for (u32 at = self.lane * static_cast<u32>(sizeof(Cell)) - lead;
       static_cast<std::int32_t>(at - size) < 0; at += AtOnce * step) {
    Cell values[AtOnce]{};
    CBX_UNROLL
    for (u32 i = 0; i < AtOnce; ++i) {
      if (at + i * step < size) {
        values[i] = cell_at(src + (at + i * step));
      }
    }
    CBX_UNROLL
    for (u32 i = 0; i < AtOnce; ++i) {
      if (at + i * step < size) {
        store(dst + (at + i * step), values[i]);
      }
    }
  }
}

template <class Cell, u32 AtOnce>
CBX_ANYWHERE void copy_cells(u64 dst, u64 src, u32 size, group self) {
  fill_cells<Cell, AtOnce>(dst, src, size, self, [](u64 at) { return load<Cell>(at); });
}

// Stores aligned words, each made from the four or five aligned cells that hold its source. What is
// left at the two ends goes a byte for each thread.
CBX_ANYWHERE void copy_misaligned(u64 dst, u64 src, u32 size, group self) {
  const u32 skew = static_cast<u32>(src - dst) % sizeof(u32);
  // With a skew the cells reach up to three bytes beyond a word, which must be in the piece too.
  const u32 margin = skew != 0 ? 3 : 0;
  const u32 head = lesser(size, margin + static_cast<u32>(0 - dst - margin) % word_size);
  const u32 body = size - head >= margin ? (size - head - margin) & ~(word_size - 1) : 0;
  CBX_NO_UNROLL
  for (u32 edge = self.lane; edge < size - body; edge += self.size) {
    const u32 at = edge < head ? edge : edge + body;
    store(dst + at, load<u8>(src + at));
  }
  fill_cells<word, 1>(dst + head, src + head - skew, body, self, [skew](u64 at) {
    word value;
    u32 low = load<u32>(at);
    CBX_UNROLL
    for (u32 i = 0; i < 4; ++i) {
      const u32 high = i < 3 || skew != 0 ? load<u32>(at + sizeof(u32) * (i + 1)) : 0;
      value.cell[i] = static_cast<u32>((u64{high} << 32 | low) >> (8 * skew));
      low = high;
    }
    return value;
  });
}

// Four threads touch the sectors of one line together, so that it is one request on the bus.
CBX_ANYWHERE void touch_tile(u64 src, u32 size, group self) {
  constexpr u32 sectors = line_size / sector_size;
  const u32 lead = static_cast<u32>(src) & (line_size - sector_size);
  const auto first = static_cast<std::int32_t>(self.lane / sectors * touches * line_size +
                                               self.lane % sectors * sector_size - lead);
  const u64 base = src + static_cast<u64>(std::int64_t{first});
  u32 touched[touches];
  CBX_UNROLL
  for (u32 i = 0; i < touches; ++i) {
    touched[i] = static_cast<u32>(first) + i * line_size < size ? touch(base + i * line_size) : 0;
  }
  // Steps of a sector from a misaligned start can miss the last one.
  u32 sum = src % sector_size != 0 ? touch(src + size - 1) : 0;
  keep_order();
  CBX_UNROLL
  for (const u32 byte : touched) {
    sum += byte;
  }
  await_touches(sum);
}

CBX_ANYWHERE void copy_tile(u64 dst, u64 src, u32 size, group self) {
  const u32 low_bits = static_cast<u32>(dst | src) | size;
  if (low_bits % sizeof(u32) != 0 ||
      size > self.size * lesser(low_bits & (0 - low_bits), word_size)) {
    touch_tile(src, size, self);
  }
  if (low_bits % word_size == 0) {
    copy_cells<word, 2>(dst, src, size, self);
  } else if (size > line_size || low_bits % sizeof(u32) != 0) {
    copy_misaligned(dst, src, size, self);
  } else if (low_bits % sizeof(u64) == 0) {
    copy_cells<u64, 1>(dst, src, size, self);
  } else {
    copy_cells<u32, 1>(dst, src, size, self);
  }
}

// Moves one tile of a piece, and returns false if the piece ends before it. The first tile also
// takes the bytes before the first whole line, so that the others start on one.
//
// Stores do not wait for the bus, so a download can outrun it. A *paced* one first reads a byte of
// its destination. That read queues behind earlier stores, which holds the warp to the link's rate.
template <class Size>
CBX_ANYWHERE bool copy_part(u64 dst, u64 src, Size size, u32 part, tiling tiles, u32 thread,
                            bool paced) {
  const u32 lead = static_cast<u32>(0 - (tiles.src_on_bus != 0 ? src : dst)) % line_size;
  const Size begin = part == 0 ? 0 : lead + Size{part} * tiles.tile_size;
  if (begin >= size) {
    return false;
  }
  if (paced && thread % warp_size == 0) {
    await_touches(touch(dst + begin));
  }
  const u32 lanes = 1U << tiles.group_shift;
  const auto length =
      static_cast<u32>(lesser<Size>(size - begin, tiles.tile_size + (part == 0 ? lead : 0)));
  copy_tile(dst + begin, src + begin, length, {thread & (lanes - 1), lanes});
  return true;
}

}  // namespace cbx::impl::kernels

// The kernels for lists of pieces. A *unit* is one part of one piece, and the groups of a launch
// take its units in turn. The kernels differ only in their tables.
#pragma once

#include <cstddef>

#include "backend/kernels/tile.hpp"

namespace cbx::impl::kernels {

// A cbx_chunk of less than 2 GiB reads as one of these, so a caller's list can serve as a table.
struct alignas(8) piece {
  u64 dst;
  u64 src;
  u32 size;
};

// Where a piece of aligned words lies, in words from two bases.
struct alignas(8) word_offsets {
  u32 dst;
  u32 src;
};

// One side of the pieces may be in staging, where each has a slot of the same size.
enum class slotted_side : u8 { neither, dst, src };

struct list_header {
  tiling tiles;
  u32 first_unit = 0;
  u32 end_unit = 0;
  u64 dst_base = 0;  // of the offsets, or of the slots
  u64 src_base = 0;
  u32 slot_size = 0;  // with offsets, the size of every piece
  slotted_side slotted = slotted_side::neither;
  bool paced = false;
};

template <class Entry>
struct table_arguments {
  list_header header;
  u64 table;
};

// A table in the arguments themselves needs no staging, and no read across the bus. A launch costs
// more as its arguments grow, hence two sizes. 4 KiB is the limit of CUDA 12.0.
template <class Entry, std::size_t Size>
struct inline_arguments {
  static constexpr std::size_t capacity = (Size - sizeof(list_header)) / sizeof(Entry);

  list_header header;
  Entry table[capacity];
};

using piece_arguments = table_arguments<piece>;
using few_piece_arguments = inline_arguments<piece, 1024>;
using more_piece_arguments = inline_arguments<piece, 4096>;
using offset_arguments = table_arguments<word_offsets>;
using few_offset_arguments = inline_arguments<word_offsets, 1024>;
using more_offset_arguments = inline_arguments<word_offsets, 4096>;

CBX_ANYWHERE piece piece_of(const piece& entry, const list_header& /*header*/) { return entry; }

CBX_ANYWHERE piece piece_of(const word_offsets& entry, const list_header& header) {
  return {header.dst_base + u64{entry.dst} * word_size,
          header.src_base + u64{entry.src} * word_size, header.slot_size};
}

template <class Entry>
CBX_ANYWHERE void copy_list(thread self, const list_header& header, u64 table) {
  const tiling& tiles = header.tiles;
  const u32 groups = self.count >> tiles.group_shift;
  u32 unit = header.first_unit + (self.index >> tiles.group_shift);
  if (unit >= header.end_unit) {
    return;
  }
  u32 index = unit / tiles.parts;
  Entry entry = load<Entry>(table + u64{index} * sizeof(Entry));
  CBX_NO_UNROLL
  while (unit < header.end_unit) {
    piece one = piece_of(entry, header);
    const u64 slot = u64{index} * header.slot_size;
    one.dst = header.slotted == slotted_side::dst ? header.dst_base + slot : one.dst;
    one.src = header.slotted == slotted_side::src ? header.src_base + slot : one.src;
    const u32 part = unit - index * tiles.parts;
    // The next entry crosses the bus beside this piece.
    unit += groups;
    if (unit < header.end_unit) {
      index = unit / tiles.parts;
      entry = load<Entry>(table + u64{index} * sizeof(Entry));
    }
    copy_part(one.dst, one.src, one.size, part, tiles, self.index, header.paced);
  }
}

template <class Entry>
CBX_ANYWHERE void run(thread self, const table_arguments<Entry>& arguments) {
  copy_list<Entry>(self, arguments.header, arguments.table);
}

template <class Entry, std::size_t Size>
CBX_ANYWHERE void run(thread self, const inline_arguments<Entry, Size>& arguments) {
  copy_list<Entry>(self, arguments.header, plain_address(arguments.table));
}

}  // namespace cbx::impl::kernels

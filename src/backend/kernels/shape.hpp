// The kernel for strided and indexed copies. Its table describes rows, and each group works out
// where its own row lies. A *turn* is what a warp does at once: one part of a row for each group.
#pragma once

#include "backend/kernels/transpose.hpp"

namespace cbx::impl::kernels {

inline constexpr u32 most_inner_axes = 14;

// Strides wrap around, which serves for negative ones.
struct axis {
  u64 extent;
  u64 dst_stride;
  u64 src_stride;
};

// Rows of one size, each contiguous on both sides, numbered along the inner axes first. In a table
// it is followed by those axes.
struct shape {
  u64 dst;
  u64 src;
  u64 dst_stride;  // of the outer axis, which indices select from
  u64 src_stride;
  u64 dst_limit;  // on those indices
  u64 src_limit;
  u64 row_size;
  u64 first_row;
  u64 rows;
  u64 staged;  // if not zero, the host side of the rows is here instead, end to end
  tiling tiles;
  u32 first_turn;  // the turns of a table's shapes are numbered through
  u32 end_turn;
  u8 inner_axes;
  // If it transposes, its rows are contiguous on one side only, and an `element_walk` follows the
  // axes. Tiles are then numbered across a *band* of `1 << band_shift` rows first.
  u8 transposes;
  u8 element_shift;
  u8 band_shift;
  // These are for the kernel that counts. The second says that no later shape adds to that count.
  u16 layer;
  u8 ends_layer;
};

struct shape_record {
  shape form;
  axis inner[most_inner_axes];
};

// A list whose indices have no size stands for 0, 1, 2 and so on.
struct index_list {
  u64 origin;  // where index 0 is, or would be if the list is only a later part
  u64 stride;
  u64 size;

  [[nodiscard]] CBX_ANYWHERE u64 address_at(u64 position) const {
    return origin + position * stride;
  }
  // A negative index becomes a huge one.
  [[nodiscard]] CBX_ANYWHERE u64 at(u64 position) const {
    return size == 0   ? position
           : size == 8 ? load<u64>(address_at(position))
                       : static_cast<u64>(std::int64_t{load<std::int32_t>(address_at(position))});
  }
};

struct index_lists {
  index_list dst;
  index_list src;
  u64 status;

  [[nodiscard]] CBX_ANYWHERE bool any() const { return (dst.size | src.size) != 0; }
};

struct row_place {
  u64 dst;
  u64 src;
  bool in_range;
};

CBX_ANYWHERE u64 divide(u64 value, u64 divisor) {
#ifdef __CUDA_ARCH__
  // The compiler's own 64-bit division takes more registers than the whole copy.
  if ((value | divisor) >> 32 == 0) {
    return static_cast<u32>(value) / static_cast<u32>(divisor);
  }
  u64 remainder = 0;
  CBX_NO_UNROLL
  for (u32 bit = 0; bit < 64; ++bit) {
    remainder = remainder << 1 | value >> 63;
    value = value << 1 | (remainder >= divisor ? 1 : 0);
    remainder -= remainder >= divisor ? divisor : 0;
  }
  return value;
#else
  return value / divisor;
#endif
}

CBX_ANYWHERE row_place locate_row(const shape& form, const axis* inner, const index_lists& lists,
                                  u64 row) {
  row_place place{form.dst, form.src, true};
  CBX_NO_UNROLL
  for (u32 i = 0; i < form.inner_axes; ++i) {
    const u64 above = divide(row, inner[i].extent);
    const u64 along = row - above * inner[i].extent;
    place.dst += along * inner[i].dst_stride;
    place.src += along * inner[i].src_stride;
    row = above;
  }
  const u64 to = lists.dst.at(row);
  const u64 from = lists.src.at(row);
  return {place.dst + to * form.dst_stride, place.src + from * form.src_stride,
          to < form.dst_limit && from < form.src_limit};
}

CBX_ANYWHERE u32 record_size(const shape& form) {
  return static_cast<u32>(sizeof(shape) + form.inner_axes * sizeof(axis) +
                          form.transposes * sizeof(element_walk));
}

// A warp reads the table from front to back. So a launch with many shapes is cut into shares, each
// with its own warps and its own place to start.
inline constexpr u32 most_shares = 128;
inline constexpr u32 largest_shape_table = 8 * 0x10000;

struct shape_launch {
  u64 table;
  index_lists lists;
  u32 table_size;
  u32 first_turn;
  u32 end_turn;
  u32 turns_per_share;
  u32 warps_per_share;
  bool paced;
  u16 first_shape[most_shares];  // where each share starts in the table, in units of 8 bytes
};

// Only the kernels that may have to transpose have the code for it, which is short of registers.
template <bool Transposes>
struct shape_arguments {
  shape_launch common;
};

// Counts the finished turns of each *layer*: the tensors that one of the caller's events waits for.
// Its launches have one share, so that all warps work through the layers in order.
struct counting_shape_arguments {
  shape_launch common;
  u64 counters;
};

// With a short table in the arguments.
inline constexpr u32 inline_shape_table = 1024;
template <bool Transposes>
struct few_shapes_arguments {
  shape_launch common;
  u64 table[inline_shape_table / sizeof(u64)];
};

// Brings the indices around a warp's rows into the cache, for both lists in one trip across the
// bus. Most turns find them there already. It is for blocks of one row; others share their indices.
CBX_ANYWHERE void touch_indices(const shape& form, const index_lists& lists, u32 row, u32 lane) {
  const u32 in_sector = ((lists.dst.size | lists.src.size) & sizeof(u64)) == 0
                            ? sector_size / sizeof(u32)
                            : sector_size / sizeof(u64);
  const u32 near = (row & ~(warp_size / 2 * in_sector - 1)) + lane / 2 * in_sector;
  const index_list list = lane % 2 == 0 ? lists.dst : lists.src;
  await_touches(list.size != 0 && near < form.rows ? touch(list.address_at(form.first_row + near))
                                                   : 0);
}

template <bool Transposes>
CBX_ANYWHERE void copy_turn(thread self, const shape& form, const shape_launch& arguments,
                            u32 turn) {
  const u32 unit = ((turn - form.first_turn) << (warp_shift - form.tiles.group_shift)) +
                   (self.lane() >> form.tiles.group_shift);
  const u32 band_shift = Transposes ? form.band_shift : 0;
  const u32 band = (unit >> band_shift) / form.tiles.parts;
  const u32 row = band << band_shift | (unit & ((1U << band_shift) - 1));
  const index_lists& lists = arguments.lists;
  if (lists.any() && form.inner_axes == 0) {
    touch_indices(form, lists, row, self.lane());
  }
  if (row >= form.rows) {
    return;
  }
  const auto* const inner = reinterpret_cast<const axis*>(&form + 1);
  row_place place = locate_row(form, inner, lists, form.first_row + row);
  if (!place.in_range) {
    if (lists.status != 0) {
      store(lists.status, u32{1});
    }
    return;
  }
  const tiling tiles = form.tiles;
  const auto size = static_cast<u32>(form.row_size);
  if (form.staged != 0) {
    (tiles.src_on_bus != 0 ? place.src : place.dst) = form.staged + u64{row} * size;
  }
  const u32 part = (unit >> band_shift) - band * tiles.parts;
  if (Transposes && form.transposes != 0) {
    transpose_part(place.dst, place.src, size, part, tiles, self.index,
                   *reinterpret_cast<const element_walk*>(inner + form.inner_axes),
                   form.element_shift);
  } else {
    copy_part(place.dst, place.src, size, part, tiles, self.index, arguments.paced);
  }
}

template <bool Transposes, bool Counts = false>
CBX_ANYWHERE void copy_shapes(thread self, const shape_launch& arguments, u64 table,
                              u64 counters = 0) {
  const u32 share = self.warp() / arguments.warps_per_share;
  const u32 begin = arguments.first_turn + share * arguments.turns_per_share;
  const u32 end = lesser(begin + arguments.turns_per_share, arguments.end_turn);
  if (begin >= end) {
    return;
  }
  u32 at = 8U * arguments.first_shape[share];
  u32 taken = 0;
  CBX_NO_UNROLL
  for (u32 turn = begin + self.warp() % arguments.warps_per_share; turn < end;) {
    // The shape's fields cross the bus together, and not one after another.
    const u32 ahead = lesser(at + self.lane() * word_size, arguments.table_size - 1);
    await_touches(touch(table + ahead));
    const shape& form = *aligned_pointer<const shape>(table + at);
    CBX_NO_UNROLL
    for (; turn < lesser(end, form.end_turn); turn += arguments.warps_per_share, ++taken) {
      copy_turn<Transposes>(self, form, arguments, turn);
    }
    if (Counts && taken != 0 && (form.ends_layer != 0 || turn >= end)) {
      count_after_stores(self, counters + form.layer * sizeof(u32), taken);
      taken = 0;
    }
    at += record_size(form);
  }
}

template <bool Transposes>
CBX_ANYWHERE void run(thread self, const shape_arguments<Transposes>& arguments) {
  copy_shapes<Transposes>(self, arguments.common, arguments.common.table);
}

CBX_ANYWHERE void run(thread self, const counting_shape_arguments& arguments) {
  copy_shapes<false, true>(self, arguments.common, arguments.common.table, arguments.counters);
}

template <bool Transposes>
CBX_ANYWHERE void run(thread self, const few_shapes_arguments<Transposes>& arguments) {
  copy_shapes<Transposes>(self, arguments.common, plain_address(arguments.table));
}

}  // namespace cbx::impl::kernels

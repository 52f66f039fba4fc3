// The kernel for strided and indexed copies. A block works out where a batch of rows lies, one row
// for each thread, and then moves them as the list kernel moves pieces.
#pragma once

#include "backend/kernels/list.hpp"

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
  u64 staged;  // if not zero, the anchor side of the rows is here instead, end to end
  u32 first_word;
  u32 words_per_row;
  u32 inner_axes;
  std::uint16_t tile_shift;
  // If not zero, every row is whole aligned cells of this size, and each counts as a word.
  std::uint16_t cell_size;
};

// Row n has the indices at position n - first; a list that is zero stands for n itself.
struct index_lists {
  u64 dst;
  u64 src;
  u64 status;
  u64 dst_first;
  u64 src_first;
  u64 index_size;
};

struct row_place {
  u64 dst;
  u64 src;
  bool in_range;
};

CBX_ANYWHERE u64 index_at(u64 list, u64 index_size, u64 position) {
  // A negative index becomes a huge one.
  return index_size == 8 ? load<u64>(list + 8 * position)
                         : static_cast<u64>(std::int64_t{load<std::int32_t>(list + 4 * position)});
}

CBX_ANYWHERE row_place locate_row(const shape& form, const axis* inner, const index_lists& lists,
                                  u64 row) {
  row_place place{form.dst, form.src, true};
  for (u32 i = 0; i < form.inner_axes; ++i) {
    const u64 above = row / inner[i].extent;
    const u64 along = row - above * inner[i].extent;
    place.dst += along * inner[i].dst_stride;
    place.src += along * inner[i].src_stride;
    row = above;
  }
  const u64 to =
      lists.dst != 0 ? index_at(lists.dst, lists.index_size, row - lists.dst_first) : row;
  const u64 from =
      lists.src != 0 ? index_at(lists.src, lists.index_size, row - lists.src_first) : row;
  return {place.dst + to * form.dst_stride, place.src + from * form.src_stride,
          to < form.dst_limit && from < form.src_limit};
}

CBX_ANYWHERE u32 record_size(const shape& form) {
  return static_cast<u32>(sizeof(shape) + form.inner_axes * sizeof(axis));
}

struct shape_arguments {
  list_header header;
  u64 table;
  index_lists lists;
  u32 table_size;
  std::uint16_t first_shape[most_blocks];  // where each block starts in the table, in 8 bytes
};
inline constexpr u32 largest_shape_table = 8 * 0x10000;

// With a short table in the arguments.
struct few_shapes_arguments {
  shape_arguments common;
  u64 table[128];
};

struct shape_record {
  shape form;
  axis inner[most_inner_axes];
};

struct shape_shared {
  list_shared rows;
  shape_record record;
};

// Each thread finds its own cells, with no table of rows between. There are no indices.
template <class Cell>
CBX_ANYWHERE void copy_cells(const shape_record& record, bool on_src, u32 thread, u32 begin,
                             u32 end) {
  constexpr u32 in_flight = 2;
  const shape& form = record.form;
  for (u32 base = begin + thread; base < end; base += in_flight * block_threads) {
    u64 dsts[in_flight];
    Cell values[in_flight];
    CBX_UNROLL
    for (u32 i = 0; i < in_flight; ++i) {
      const u32 index = base + i * block_threads;
      dsts[i] = 0;
      if (index < end) {
        const u32 row = index / form.words_per_row;
        const u64 along = u64{index - row * form.words_per_row} * sizeof(Cell);
        const row_place place = locate_row(form, record.inner, {}, form.first_row + row);
        const u64 staged = form.staged + u64{index} * sizeof(Cell);
        dsts[i] = form.staged != 0 && !on_src ? staged : place.dst + along;
        values[i] = load<Cell>(form.staged != 0 && on_src ? staged : place.src + along);
      }
    }
    CBX_UNROLL
    for (u32 i = 0; i < in_flight; ++i) {
      if (dsts[i] != 0) {
        store(dsts[i], values[i]);
      }
    }
  }
}

// These two move what lies in this block's share of the shape that is in shared memory.
CBX_ANYWHERE void copy_by_cells(const block& self, const shape_record& record,
                                const list_header header) {
  self.each_thread([&](u32 thread) {
    const shape& form = record.form;
    const bool on_src = header.anchor_on_src != 0;
    const u32 share = self.index * header.words_per_block;
    const u32 begin = greater(share, form.first_word) - form.first_word;
    const u32 end =
        lesser(greater(share + header.words_per_block, form.first_word) - form.first_word,
               static_cast<u32>(form.rows) * form.words_per_row);
    if (form.cell_size == word_size) {
      copy_cells<word>(record, on_src, thread, begin, end);
    } else if (form.cell_size == sizeof(u64)) {
      copy_cells<u64>(record, on_src, thread, begin, end);
    } else {
      copy_cells<u32>(record, on_src, thread, begin, end);
    }
  });
}

CBX_ANYWHERE void copy_by_rows(const block& self, shape_shared& shared, const list_header header,
                               const index_lists& lists) {
  const shape& form = shared.record.form;
  const bool on_src = header.anchor_on_src != 0;
  const u32 each = form.words_per_row;
  const u32 share = self.index * header.words_per_block;
  const u32 share_end = share + header.words_per_block;
  const u32 begin = share > form.first_word ? (share - form.first_word) / each : 0;
  const u32 end = share_end > form.first_word ? lesser(static_cast<u32>(form.rows),
                                                       (share_end - form.first_word - 1) / each + 1)
                                              : 0;
  for (u32 first = begin; first < end; first += block_threads) {
    const u32 count = lesser(block_threads, end - first);
    self.each_thread([&](u32 thread) {
      if (thread >= count) {
        return;
      }
      const row_place place =
          locate_row(form, shared.record.inner, lists, form.first_row + first + thread);
      const u64 staged = form.staged + u64{first + thread} * form.row_size;
      shared.rows.pieces[thread] = {form.staged != 0 && !on_src ? staged : place.dst,
                                    form.staged != 0 && on_src ? staged : place.src,
                                    place.in_range ? static_cast<u32>(form.row_size) : 0, 0};
      if (!place.in_range && lists.status != 0) {
        store(lists.status, u32{1});
      }
    });
    self.each_thread([&](u32 thread) {
      const u32 start = form.first_word + first * each;
      const u32 shift = form.tile_shift;
      move_share<words_in_flight>(
          self, thread, header.words_per_block, start, start + count * each, [&](u32 index) {
            const u32 owner = (index - start) / each;
            const piece& one = shared.rows.pieces[owner];
            return word_of(one.dst, one.src, one.size, index - start - owner * each, on_src, shift);
          });
    });
  }
}

CBX_ANYWHERE void copy_shapes(const block& self, shape_shared& shared,
                              const shape_arguments& arguments, u64 table) {
  const u32 share_end = (self.index + 1) * arguments.header.words_per_block;
  for (u32 at = 8U * arguments.first_shape[self.index]; at < arguments.table_size;) {
    self.fetch(&shared.record, table + at,
               lesser(static_cast<u32>(sizeof(shape_record)), arguments.table_size - at));
    const shape& form = shared.record.form;
    const bool last = form.first_word + form.rows * form.words_per_row >= share_end;
    at = last ? arguments.table_size : at + record_size(form);
    if (form.cell_size != 0) {
      copy_by_cells(self, shared.record, arguments.header);
    } else {
      copy_by_rows(self, shared, arguments.header, arguments.lists);
    }
    // No thread may fetch the next record while another still reads this one.
    self.each_thread([](u32 /*thread*/) {});
  }
}

CBX_ANYWHERE void run(const block& self, shape_shared& shared, const shape_arguments& arguments) {
  copy_shapes(self, shared, arguments, arguments.table);
}

CBX_ANYWHERE void run(const block& self, shape_shared& shared,
                      const few_shapes_arguments& arguments) {
  copy_shapes(self, shared, arguments.common, reinterpret_cast<u64>(arguments.table));
}

}  // namespace cbx::impl::kernels

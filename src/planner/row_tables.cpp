#include "planner/row_tables.hpp"

#include <algorithm>

#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

using kernels::u32;
using kernels::word_size;

constexpr std::size_t line_size = std::size_t{1} << kernels::line_shift;
constexpr std::size_t line_words = line_size / word_size;

std::uint64_t lowest_bit(std::uint64_t bits) { return bits & (0 - bits); }

template <class T>
void append_bytes(buffer<std::byte>& bytes, const T* items, std::size_t count) {
  bytes.append(std::as_bytes(std::span(items, count)));
}

}  // namespace

kernels::index_lists shape_table::lists_at(address table, const row_indices& indices) const {
  kernels::index_lists lists = indices.lists;
  if (indices.dst_on_host) {
    lists.dst = table + records_size;
    lists.dst_first = first_row;
  }
  if (indices.src_on_host) {
    lists.src = table + records_size + (indices.dst_on_host ? list_size : 0);
    lists.src_first = first_row;
  }
  return lists;
}

table_cutter::table_cutter(const row_list& rows, bool staged, std::size_t least_room)
    : patterns_(rows.patterns),
      set_(*rows.set),
      indices_(*rows.indices),
      staged_(staged),
      list_bytes_(indices_.lists.index_size *
                  ((indices_.dst_on_host ? 1U : 0U) + (indices_.src_on_host ? 1U : 0U))),
      all_rows_(list_bytes_ != 0 ? patterns_.front().form.rows : UINT64_MAX),
      stretch_(list_bytes_ != 0 ? least_room / 8 / list_bytes_ : UINT64_MAX),
      index_(patterns_.size()) {
  for (const pattern& one : patterns_) {
    bytes_left_ += staged ? one.form.rows * one.form.row_size : 0;
  }
}

std::size_t table_cutter::room_for_rest() const {
  const bool last_stretch = stretch_end_ == all_rows_;
  const std::size_t records = last_stretch ? patterns_.size() - index_ : patterns_.size();
  const std::size_t lists = list_bytes_ != 0 ? list_bytes_ * std::min(stretch_, all_rows_) : 0;
  return bytes_left_ + records * (sizeof(kernels::shape_record) + 2 * line_size) + lists;
}

// The largest power of two, up to a line, that divides the distances between one side's rows.
std::uint64_t table_cutter::grain_of(const pattern& one, bool src) const {
  std::uint64_t steps = line_size | (src ? one.form.src_stride : one.form.dst_stride);
  for (const kernels::axis& inner : std::span(set_.axes_of(one), one.form.inner_axes)) {
    steps |= src ? inner.src_stride : inner.dst_stride;
  }
  return lowest_bit(steps);
}

// Gives each row as many words as the worst aligned one needs.
kernels::shape table_cutter::tiled(const pattern& one, address staged) const {
  kernels::shape form = one.form;
  form.staged = staged;
  const bool long_rows = form.row_size >= tuning::line_tile_bytes;
  form.tile_shift =
      static_cast<std::uint16_t>(long_rows ? kernels::line_shift : kernels::word_shift);
  const bool on_src = !on_device(one.src_access);
  const std::uint64_t tile = std::uint64_t{1} << form.tile_shift;
  const std::uint64_t grain = lowest_bit(tile | (staged_ ? form.row_size : grain_of(one, on_src)));
  const address base = staged_ ? staged : on_src ? form.src : form.dst;
  form.words_per_row =
      kernels::words_of(tile - grain + base % grain, form.row_size, form.tile_shift);

  if (indices_.lists.index_size == 0) {
    const std::uint64_t cell = lowest_bit(word_size | form.row_size | grain | base |
                                          grain_of(one, !on_src) | (on_src ? form.dst : form.src));
    // Long rows need whole lines on the bus, which tiles give them in any case.
    if (long_rows ? cell == word_size && (grain | base) % line_size == 0 : cell >= sizeof(u32)) {
      form.cell_size = static_cast<std::uint16_t>(cell);
      form.words_per_row = static_cast<u32>(form.row_size / cell);
    }
  }
  return form;
}

void table_cutter::cut(address staging, std::size_t size, shape_table& out) {
  if (index_ == patterns_.size()) {
    index_ = 0;
    row_ = stretch_begin_ = stretch_end_;
    stretch_end_ += std::min(stretch_, all_rows_ - stretch_begin_);
  }
  out.bytes.clear();
  out.payload = out.payload_size = out.rows = out.words = 0;
  out.first_row = stretch_begin_;
  const std::size_t listed_rows = list_bytes_ != 0 ? stretch_end_ - stretch_begin_ : 0;
  out.list_size = listed_rows * indices_.lists.index_size;
  const std::size_t lists = listed_rows * list_bytes_;

  while (index_ != patterns_.size()) {
    const pattern& one = patterns_[index_];
    const std::size_t at = round_up(out.payload_size, line_size);
    kernels::shape form = tiled(one, staged_ ? staging + at : 0);
    const std::size_t records = out.bytes.size() + kernels::record_size(form);
    const std::size_t taken = at + word_size + records + lists;
    form.first_word = static_cast<u32>(round_up(out.words, line_words));
    if (taken > size || records > kernels::largest_shape_table || form.first_word >= most_words) {
      break;
    }
    form.first_row = row_;
    form.rows = std::min({std::min(one.form.rows, stretch_end_) - row_,
                          staged_ ? (size - taken) / form.row_size : UINT64_MAX,
                          std::uint64_t{(most_words - form.first_word) / form.words_per_row}});
    if (form.rows == 0) {
      break;
    }
    append_bytes(out.bytes, &form, 1);
    append_bytes(out.bytes, set_.axes_of(one), form.inner_axes);
    out.words = static_cast<u32>(form.first_word + form.rows * form.words_per_row);
    out.payload += form.rows * form.row_size;
    out.rows += form.rows;
    out.payload_size = staged_ ? round_up(at + form.rows * form.row_size, word_size) : 0;
    row_ += form.rows;
    if (row_ != std::min(one.form.rows, stretch_end_)) {
      break;
    }
    ++index_;
    row_ = stretch_begin_;
  }
  bytes_left_ -= staged_ ? out.payload : 0;
  out.records_size = out.bytes.size();
  add_lists(out);
}

void table_cutter::add_lists(shape_table& out) const {
  const std::size_t skip = out.first_row * indices_.lists.index_size;
  if (indices_.dst_on_host) {
    append_bytes(out.bytes, pointer_to(indices_.lists.dst + skip), out.list_size);
  }
  if (indices_.src_on_host) {
    append_bytes(out.bytes, pointer_to(indices_.lists.src + skip), out.list_size);
  }
}

unsigned share_shapes(const shape_table& table, bool anchor_on_src, unsigned most_blocks,
                      kernels::shape_arguments& arguments) {
  arguments.header = {0, table.words, 0, 0, anchor_on_src};
  arguments.table_size = static_cast<u32>(table.records_size);
  const unsigned blocks = share_words(arguments.header, most_blocks);
  unsigned block = 0;
  for_records(table.bytes.data(), table.records_size,
              [&](const kernels::shape& form, const kernels::axis* /*inner*/, std::size_t at) {
                const std::uint64_t end = form.first_word + form.rows * form.words_per_row;
                for (; block < blocks && block * arguments.header.words_per_block < end; ++block) {
                  arguments.first_shape[block] = static_cast<std::uint16_t>(at / 8);
                }
              });
  return blocks;
}

}  // namespace cbx::impl

#include "planner/row_tables.hpp"

#include <algorithm>

#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

using kernels::u32;
using kernels::word_size;

constexpr std::size_t line_size = kernels::line_size;

template <class T>
void append_bytes(buffer<std::byte>& bytes, const T* items, std::size_t count) {
  bytes.append(std::as_bytes(std::span(items, count)));
}

}  // namespace

kernels::index_lists shape_table::lists_at(address table, const row_indices& indices) const {
  kernels::index_lists lists = indices.lists;
  if (indices.dst_on_host) {
    lists.dst.origin = table + records_size - first_index * lists.dst.size;
  }
  if (indices.src_on_host) {
    lists.src.origin = table + src_list - first_index * lists.src.size;
  }
  return lists;
}

table_cutter::table_cutter(const row_list& rows, bool staged, std::size_t least_room)
    : patterns_(rows.patterns),
      set_(*rows.set),
      indices_(rows.indices()),
      staged_(staged),
      list_bytes_((indices_.dst_on_host ? indices_.lists.dst.size : 0) +
                  (indices_.src_on_host ? indices_.lists.src.size : 0)),
      all_indices_(list_bytes_ != 0 ? indices_.count : UINT64_MAX),
      stretch_(list_bytes_ != 0 ? least_room / 8 / list_bytes_ : UINT64_MAX),
      index_(patterns_.size()) {
  for (const pattern& one : patterns_) {
    bytes_left_ += staged ? one.form.rows * one.form.row_size : 0;
  }
}

std::size_t table_cutter::room_for_rest() const {
  const bool last_stretch = stretch_end_ == all_indices_;
  const std::size_t records = last_stretch ? patterns_.size() - index_ : patterns_.size();
  const std::size_t lists = list_bytes_ != 0 ? list_bytes_ * std::min(stretch_, all_indices_) : 0;
  return bytes_left_ + records * (sizeof(kernels::shape_record) + 2 * line_size) + lists;
}

void table_cutter::cut(address staging, std::size_t size, shape_table& out) {
  if (index_ == patterns_.size()) {
    index_ = 0;
    stretch_begin_ = stretch_end_;
    stretch_end_ += std::min(stretch_, all_indices_ - stretch_begin_);
  }
  out.bytes.clear();
  out.payload = out.payload_size = out.rows = out.turns = 0;
  out.first_index = stretch_begin_;
  const std::size_t blocks = stretch_end_ - stretch_begin_;
  const std::size_t lists = list_bytes_ != 0 ? blocks * list_bytes_ + sizeof(u32) : 0;

  while (index_ != patterns_.size()) {
    const pattern& one = patterns_[index_];
    const std::size_t at = round_up(out.payload_size, line_size);
    kernels::shape form = one.form;
    form.staged = staged_ ? staging + at : 0;
    form.tiles = tiling_for(form.row_size, one.src_access);
    const std::size_t records = out.bytes.size() + kernels::record_size(form);
    const std::size_t taken = at + word_size + records + lists;

    if (taken > size || records > kernels::largest_shape_table) {
      break;
    }
    const std::uint64_t rows = list_bytes_ != 0 ? blocks * set_.block_rows(one) : one.form.rows;
    form.first_row = (list_bytes_ != 0 ? stretch_begin_ * set_.block_rows(one) : 0) + row_;
    form.rows = std::min({rows - row_, staged_ ? (size - taken) / form.row_size : UINT64_MAX,
                          std::uint64_t{(most_tiles - out.turns) / form.tiles.parts}});
    if (form.rows == 0) {
      break;
    }
    form.first_turn = out.turns;
    form.end_turn = out.turns +=
        static_cast<u32>(turns_for(form.tiles, form.rows * form.tiles.parts));
    append_bytes(out.bytes, &form, 1);
    append_bytes(out.bytes, set_.axes_of(one), form.inner_axes);

    out.payload += form.rows * form.row_size;
    out.rows += form.rows;
    out.payload_size = staged_ ? round_up(at + form.rows * form.row_size, word_size) : 0;
    row_ += form.rows;
    if (row_ != rows) {
      break;
    }
    ++index_;
    row_ = 0;
  }
  bytes_left_ -= staged_ ? out.payload : 0;
  out.records_size = out.bytes.size();
  add_lists(out);
}

void table_cutter::add_lists(shape_table& out) const {
  const auto add = [&](const kernels::index_list& list) {
    append_bytes(out.bytes, pointer_to(list.address_at(stretch_begin_)),
                 (stretch_end_ - stretch_begin_) * list.size);
  };
  if (indices_.dst_on_host) {
    add(indices_.lists.dst);
  }
  if (indices_.src_on_host) {
    if (constexpr u32 padding = 0; out.bytes.size() % indices_.lists.src.size != 0) {
      append_bytes(out.bytes, &padding, 1);
    }
    out.src_list = out.bytes.size();
    add(indices_.lists.src);
  }
}

shape_launches::shape_launches(const shape_table& table, const launch_budget& budget)
    : table_(table),
      budget_(budget),
      turns_in_launch_(divide_up(table.turns, budget.launches_for(table.payload))) {}

std::size_t shape_launches::skip_to(std::size_t turn, std::size_t& at) const {
  for (std::size_t passed = 0;; ++passed) {
    const auto& form = *reinterpret_cast<const kernels::shape*>(table_.bytes.data() + at);
    if (turn < form.end_turn) {
      return passed;
    }
    at += kernels::record_size(form);
  }
}

unsigned shape_launches::next(kernels::shape_arguments& arguments) {
  const std::size_t turns = std::min(turns_in_launch_, table_.turns - turn_);
  const std::size_t warps = budget_.warps_for(turns, table_.payload / table_.turns);
  skip_to(turn_, at_);
  std::size_t last = at_;
  const std::size_t shapes = 1 + skip_to(turn_ + turns - 1, last);
  // Shapes that are all in the arguments cost nothing to read, and one share balances them best.
  // Indices are best read in long stretches, with a share for each warp.
  const bool in_arguments = table_.records_size <= sizeof kernels::few_shapes_arguments::table;
  const std::size_t wanted = arguments.lists.any() ? warps
                             : in_arguments        ? 1
                                                   : divide_up(shapes, tuning::shapes_for_a_warp);
  const std::size_t each =
      divide_up(turns, std::min({wanted, warps, std::size_t{kernels::most_shares}}));
  const std::size_t shares = divide_up(turns, each);
  for (std::size_t share = 0; share < shares; ++share) {
    skip_to(turn_ + share * each, at_);
    arguments.first_shape[share] = static_cast<kernels::u16>(at_ / 8);
  }
  arguments.table_size = static_cast<u32>(table_.records_size);
  arguments.first_turn = static_cast<u32>(turn_);
  arguments.end_turn = static_cast<u32>(turn_ += turns);
  arguments.turns_per_share = static_cast<u32>(each);
  arguments.warps_per_share = static_cast<u32>(divide_up(warps, shares));
  return static_cast<unsigned>(shares * arguments.warps_per_share);
}

}  // namespace cbx::impl

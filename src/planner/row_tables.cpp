#include "planner/row_tables.hpp"

#include <algorithm>

#include "core/tuning.hpp"
#include "planner/transposes.hpp"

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

table_cutter::table_cutter(const step& work, bool staged, std::size_t least_room)
    : patterns_(work.rows.patterns),
      set_(*work.rows.set),
      indices_(work.rows.indices()),
      staged_(staged),
      transposes_(work.transposes()),
      layer_size_(work.layer_size),
      list_bytes_((indices_.dst_on_host ? indices_.lists.dst.size : 0) +
                  (indices_.src_on_host ? indices_.lists.src.size : 0)),
      bytes_left_(staged ? work.bytes : 0),
      all_indices_(list_bytes_ != 0 ? indices_.count : UINT64_MAX),
      stretch_(list_bytes_ != 0 ? least_room / 8 / list_bytes_ : UINT64_MAX),
      index_(patterns_.size()) {}

std::size_t table_cutter::room_for_rest() const {
  const bool last_stretch = stretch_end_ == all_indices_;
  const std::size_t records = last_stretch ? patterns_.size() - index_ : patterns_.size();
  const std::size_t lists = list_bytes_ != 0 ? list_bytes_ * std::min(stretch_, all_indices_) : 0;
  constexpr std::size_t record = sizeof(transposed_rows) + 2 * line_size;
  return bytes_left_ + records * (transposes_ ? 2 : 1) * record + lists;
}

void table_cutter::cut(address staging, std::size_t size, shape_table& out) {
  if (index_ == patterns_.size()) {
    index_ = 0;
    stretch_begin_ = stretch_end_;
    stretch_end_ += std::min(stretch_, all_indices_ - stretch_begin_);
  }
  out.bytes.clear();
  out.payload = out.payload_size = out.rows = out.transposed = out.transposing_turns = out.turns =
      0;
  out.first_index = stretch_begin_;
  out.has_layers = layer_size_ != 0;
  const std::size_t lists =
      list_bytes_ != 0 ? (stretch_end_ - stretch_begin_) * list_bytes_ + sizeof(u32) : 0;
  while (index_ != patterns_.size() && add_next(staging, size - lists, out)) {
  }
  bytes_left_ -= staged_ ? out.payload : 0;
  out.records_size = out.bytes.size();
  add_lists(out);
}

bool table_cutter::add_next(address staging, std::size_t size, shape_table& out) {
  const pattern& one = patterns_[index_];
  if (transposes_ && is_narrow(one)) {
    if (const auto turned = transposed(one, set_, at_rest_)) {
      const std::size_t before = out.rows;
      const bool whole = add_record(turned->rows.form, turned->rows.inner, staging, size, out);
      append_bytes(out.bytes, &turned->walk, out.rows != before ? 1 : 0);
      at_rest_ = whole ? turned->has_rest : at_rest_;
      index_ += whole && !at_rest_ ? 1 : 0;
      return whole;
    }
  }
  kernels::shape form = one.form;
  form.tiles = tiling_for(form.row_size, one.src_access);
  if (layer_size_ != 0) {
    form.layer = static_cast<kernels::u16>(one.owner / layer_size_);
    form.ends_layer =
        index_ + 1 == patterns_.size() || patterns_[index_ + 1].owner / layer_size_ != form.layer;
  }
  const bool whole = add_record(form, set_.axes_of(one), staging, size, out);
  index_ += whole ? 1 : 0;
  return whole;
}

bool table_cutter::add_record(kernels::shape form, const kernels::axis* inner, address staging,
                              std::size_t size, shape_table& out) {
  const std::size_t at = round_up(out.payload_size, line_size);
  form.staged = staged_ ? staging + at : 0;
  const std::size_t records = out.bytes.size() + kernels::record_size(form);
  const std::size_t taken = at + word_size + records;
  if (taken > size || records > kernels::largest_shape_table) {
    return false;
  }
  const std::uint64_t block_rows = list_bytes_ != 0 ? form.rows / all_indices_ : 0;
  const std::uint64_t end_row = list_bytes_ != 0 ? stretch_end_ * block_rows : form.rows;
  form.first_row = stretch_begin_ * block_rows + row_;
  form.rows =
      std::min({end_row - form.first_row, staged_ ? (size - taken) / form.row_size : UINT64_MAX,
                std::uint64_t{(most_tiles - std::min<std::size_t>(out.turns, most_tiles)) /
                              form.tiles.parts}});
  if (form.rows == 0) {
    return false;
  }
  const std::size_t bytes = form.rows * form.row_size;
  const std::size_t turns = turns_for(
      form.tiles, round_up(form.rows, std::size_t{1} << form.band_shift) * form.tiles.parts);
  form.first_turn = out.turns;
  form.end_turn = out.turns += static_cast<u32>(turns);
  append_bytes(out.bytes, &form, 1);
  append_bytes(out.bytes, inner, form.inner_axes);
  out.transposed += form.transposes * bytes;
  out.transposing_turns += form.transposes * turns;
  out.payload += bytes;
  out.rows += form.rows;
  out.payload_size = staged_ ? round_up(at + bytes, word_size) : 0;
  const bool whole = form.first_row + form.rows == end_row;
  row_ = whole ? 0 : row_ + form.rows;
  return whole;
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
      // A transpose is not cut up for the sake of other kernels: each launch idles the bus.
      turns_in_launch_(divide_up(table.turns, budget.launches_for(std::max<std::size_t>(
                                                  table.payload - table.transposed, 1)))) {}

std::size_t shape_launches::skip_to(std::size_t turn, std::size_t& at) const {
  for (std::size_t passed = 0;; ++passed) {
    const auto& form = *reinterpret_cast<const kernels::shape*>(table_.bytes.data() + at);
    if (turn < form.end_turn) {
      return passed;
    }
    at += kernels::record_size(form);
  }
}

unsigned shape_launches::next(kernels::shape_launch& arguments) {
  const std::size_t turns = std::min(turns_in_launch_, table_.turns - turn_);
  // A turn that transposes takes several trips to memory, as if it had only a line in flight.
  const std::size_t in_flight =
      table_.payload - table_.transposed + table_.transposing_turns * line_size;
  const std::size_t warps = budget_.warps_for(turns, in_flight / table_.turns);
  skip_to(turn_, at_);
  std::size_t last = at_;
  const std::size_t shapes = 1 + skip_to(turn_ + turns - 1, last);
  // Shapes that are all in the arguments cost nothing to read, and one share balances them best.
  // Indices are best read in long stretches, with a share for each warp.
  const bool in_arguments = table_.records_size <= kernels::inline_shape_table;
  const std::size_t wanted = table_.has_layers       ? 1
                             : arguments.lists.any() ? warps
                             : in_arguments          ? 1
                                                     : divide_up(shapes, tuning::shapes_for_a_warp);
  const std::size_t each =
      divide_up(turns, std::min({wanted, warps, std::size_t{kernels::most_shares}}));
  const std::size_t shares = divide_up(turns, each);
  for (std::size_t share = 0; share < shares; ++share) {
    skip_to(turn_ + share * each, at_);
    arguments.first_shape[share] = static_cast<kernels::u16>(at_ / 8);
  }
  arguments.paced = budget_.paced();
  arguments.table_size = static_cast<u32>(table_.records_size);
  arguments.first_turn = static_cast<u32>(turn_);
  arguments.end_turn = static_cast<u32>(turn_ += turns);
  arguments.turns_per_share = static_cast<u32>(each);
  arguments.warps_per_share = static_cast<u32>(divide_up(warps, shares));
  return static_cast<unsigned>(shares * arguments.warps_per_share);
}

}  // namespace cbx::impl

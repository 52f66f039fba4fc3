#include "planner/transposes.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "describe/axes.hpp"

namespace cbx::impl {
namespace {

using kernels::axis;
using kernels::u32;

// Works with a pattern's axes as if the dense side were the destination.
class transposer {
 public:
  transposer(const pattern& one, const pattern_set& set)
      : form_(one.form),
        rest_(one.form, set.axes_of(one)),
        scatters_(!on_device(one.src_access)),
        on_bus_(scatters_ || !on_device(one.dst_access)) {
    std::uint64_t bits = form_.row_size | form_.dst | form_.src | sizeof(u32);
    for (const axis& next : rest_.all()) {
      bits |= next.dst_stride | next.src_stride;
    }
    element_ = bits & (0 - bits);
    rest_.count -= set.indexed ? 1 : 0;
    swap_sides_if_scattering();
    for (axis& next : rest_.all()) {
      run_forward(next, form_);
    }
    sort_axes(rest_.all(), role::dst);
    if (form_.row_size != element_) {
      walk_[levels_++] = {form_.row_size / element_, element_, element_};
    }
  }

  // Takes axes into the row until it is long, or fills its lines. False if it stays short.
  bool lengthen_rows() {
    const std::size_t unit = on_bus_ ? kernels::line_size : kernels::sector_size;
    while (levels_ != walk_.size() && form_.row_size % unit != 0 &&
           form_.row_size < tuning::ragged_row_lines * unit) {
      const auto axes = rest_.all();
      const auto next = std::ranges::find(axes, form_.row_size, &axis::dst_stride);
      if (next == axes.end()) {
        break;
      }
      // The kernel steps in 32 bits, by a sum of up to five of these.
      const axis before = levels_ != 0 ? walk_[levels_ - 1] : axis{};
      if (std::max(magnitude(next->src_stride), magnitude(before.extent * before.src_stride)) >
          INT32_MAX / 5) {
        break;
      }
      form_.row_size *= next->extent;
      walk_[levels_++] = rest_.take(*next);
    }
    return form_.row_size >= kernels::sector_size;
  }

  // Returns whether there is a rest.
  bool shorten_rows(bool rest) {
    if (form_.row_size <= tuning::transposed_row_bytes) {
      return false;
    }
    axis& last = walk_[levels_ - 1];
    const std::uint64_t each = std::bit_floor(tuning::transposed_row_bytes / last.dst_stride);
    const axis pieces{last.extent / each, each * last.dst_stride, each * last.src_stride};
    const std::uint64_t left = last.extent % each;
    last.extent = rest ? left : each;
    form_.row_size = last.extent * last.dst_stride;
    if (rest) {
      form_.dst += pieces.extent * pieces.dst_stride;
      form_.src += pieces.extent * pieces.src_stride;
    } else {
      rest_.axes[rest_.count++] = pieces;
      sort_axes(rest_.all(), role::dst);
    }
    return !rest && left != 0;
  }

  // The axis along which rows are closest on the other side goes innermost. A warp takes a line
  // of each of up to four such rows, and a band has enough of them to fill a line there.
  void choose_tiles(std::size_t bytes) {
    const auto axes = rest_.all();
    const auto distance = [](const axis& one) { return magnitude(one.src_stride); };
    const auto closest = std::ranges::min_element(axes, {}, distance);
    std::size_t near_rows = 1;
    if (closest != axes.end() && distance(*closest) < kernels::sector_size) {
      near_rows = std::bit_ceil(std::min(closest->extent, kernels::line_size / element_));
      std::rotate(axes.begin(), closest, closest + 1);
    }
    const std::size_t lanes = std::min(
        std::max(std::size_t{1} << kernels::line_group_shift, kernels::warp_size / near_rows),
        std::bit_ceil(divide_up(form_.row_size, kernels::word_size)));
    const std::size_t words =
        bytes >= tuning::large_transpose_bytes ? tuning::large_transpose_words : 1;
    const std::size_t tile_size =
        std::max<std::size_t>(lanes * words * kernels::word_size, kernels::line_size);
    form_.tiles = {static_cast<u32>(divide_up(form_.row_size, tile_size)),
                   static_cast<kernels::u16>(tile_size), log2(lanes), scatters_};
    form_.band_shift = log2(std::max(near_rows, kernels::warp_size / lanes));
  }

  transposed_rows finish(const pattern_set& set, bool has_rest) {
    transposed_rows made;
    made.walk = walk_of_row();
    made.has_rest = has_rest;
    swap_sides_if_scattering();
    form_.transposes = 1;
    form_.element_shift = log2(element_);
    form_.rows = set.indexed ? set.indices.count : 1;
    for (const axis& next : rest_.all()) {
      form_.rows *= next.extent;
    }
    if (set.indexed) {
      form_.inner_axes = static_cast<kernels::u8>(rest_.count);
      std::ranges::copy(rest_.all(), made.rows.inner);
    } else {
      rest_.store(form_, made.rows.inner);
    }
    made.rows.form = form_;
    return made;
  }

 private:
  static kernels::u8 log2(std::size_t power) {
    return static_cast<kernels::u8>(std::countr_zero(power));
  }

  [[nodiscard]] kernels::element_walk walk_of_row() const {
    kernels::element_walk made{static_cast<std::int32_t>(walk_[0].src_stride), {}, {}};
    std::uint64_t period = 1;
    for (std::size_t level = 0; level + 1 < walk_.size(); ++level) {
      const axis& inner = walk_[level];
      made.periods[level] = static_cast<u32>(period *= inner.extent);
      if (level + 1 < levels_) {
        made.carries[level] = static_cast<std::int32_t>(walk_[level + 1].src_stride -
                                                        inner.extent * inner.src_stride);
      }
    }
    return made;
  }

  void swap_sides_if_scattering() {
    if (scatters_) {
      std::swap(form_.dst, form_.src);
      for (axis& next : rest_.all()) {
        std::swap(next.dst_stride, next.src_stride);
      }
    }
  }

  kernels::shape form_;
  axis_list rest_;  // the axes outside the row, but for one that is indexed
  std::array<axis, 3> walk_{{{1, 0, 0}, {1, 0, 0}, {1, 0, 0}}};
  std::size_t levels_ = 0;
  std::size_t element_;
  bool scatters_;
  bool on_bus_;
};

}  // namespace

std::optional<transposed_rows> transposed(const pattern& one, const pattern_set& set, bool rest) {
  transposer work(one, set);
  if (!work.lengthen_rows()) {
    return std::nullopt;
  }
  const bool has_rest = work.shorten_rows(rest);
  work.choose_tiles(one.form.rows * one.form.row_size);
  return work.finish(set, has_rest);
}

}  // namespace cbx::impl

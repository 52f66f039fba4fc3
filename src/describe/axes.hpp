// The axes of one pattern, while they are being reordered and joined.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "backend/kernels/shape.hpp"
#include "describe/access.hpp"

namespace cbx::impl {

inline std::uint64_t magnitude(std::uint64_t stride) { return std::min(stride, 0 - stride); }

// Elements have no order, so an axis that runs backwards in the destination may be walked from its
// other end.
inline void run_forward(kernels::axis& one, kernels::shape& form) {
  if (one.dst_stride > INT64_MAX) {
    form.dst += (one.extent - 1) * one.dst_stride;
    form.src += (one.extent - 1) * one.src_stride;
    one = {one.extent, 0 - one.dst_stride, 0 - one.src_stride};
  }
}

// By their strides on one side, the smallest first.
inline void sort_axes(std::span<kernels::axis> axes, role by) {
  const auto key = [by](const kernels::axis& one) {
    return magnitude(by == role::dst ? one.dst_stride : one.src_stride);
  };
  // By insertion, which keeps ties in order and allocates nothing.
  for (std::size_t i = 1; i < axes.size(); ++i) {
    for (std::size_t j = i; j > 0 && key(axes[j]) < key(axes[j - 1]); --j) {
      std::swap(axes[j], axes[j - 1]);
    }
  }
}

// The outer axis is the last.
struct axis_list {
  std::array<kernels::axis, CBX_MAX_RANK> axes;
  std::size_t count = 0;

  axis_list() = default;
  axis_list(const kernels::shape& form, const kernels::axis* inner) : count(form.inner_axes + 1U) {
    *std::copy_n(inner, form.inner_axes, axes.begin()) = {form.dst_limit, form.dst_stride,
                                                          form.src_stride};
  }

  std::span<kernels::axis> all() { return std::span(axes).first(count); }

  kernels::axis take(kernels::axis& one) {
    std::rotate(&one, &one + 1, axes.data() + count);
    return axes[--count];
  }

  void store(kernels::shape& form, kernels::axis* inner) const {
    const kernels::axis outer = count != 0 ? axes[count - 1] : kernels::axis{1, 0, 0};
    form.inner_axes = static_cast<kernels::u8>(count != 0 ? count - 1 : 0);
    form.dst_stride = outer.dst_stride;
    form.src_stride = outer.src_stride;
    form.dst_limit = form.src_limit = outer.extent;
    std::copy_n(axes.begin(), form.inner_axes, inner);
  }
};

}  // namespace cbx::impl

// Checks strided views and indexed tensors, and describes both in one form. A *row* is a range that
// is contiguous in both the source and the destination. A *pattern* is the rows of one view or
// tensor pair. In a tensor pair the outer axis numbers the blocks, and the inner axes the rows of
// one block. Nothing here asks the driver.
#pragma once

#include <optional>

#include "backend/kernels/shape.hpp"
#include "core/buffer.hpp"
#include "core/error.hpp"
#include "describe/access.hpp"

namespace cbx::impl {

// The range from the lowest byte that a view or tensor may touch to the highest.
struct footprint {
  address begin;
  std::size_t size;
};

struct pattern {
  kernels::shape form;     // for indexed tensors, `rows` is set when the indices are known
  std::size_t first_axis;  // where its inner axes start in `pattern_set::axes`
  std::size_t owner;       // the index of the caller's view or tensor pair
  footprint dst;
  footprint src;
  std::size_t plane_rows = 0;  // in each of the 2-D copies that can move it; 0 if none can
  access_mode dst_access = access_mode::device;
  access_mode src_access = access_mode::device;
  bool mixed = false;  // its source or destination spans several kinds of memory
};

// The index lists of an indexed copy. Strided views have none.
struct row_indices {
  kernels::index_lists lists{};
  std::size_t count = 0;
  bool dst_on_host = false;  // such a list has no gaps, and is copied into the kernel's table
  bool src_on_host = false;
  bool on_device = false;  // at least one list is
};

struct pattern_set {
  buffer<pattern> patterns;  // none is empty
  buffer<kernels::axis> axes;
  // A pair of contiguous views may be listed here as a chunk instead, with its index.
  buffer<chunk> chunks;
  buffer<std::uint32_t> chunk_owners;
  std::size_t items = 0;   // the caller's views or tensor pairs, empty ones included
  bool indexed = false;    // they are tensor pairs
  bool capturable = true;  // set by the classifier: a graph can capture every access
  row_indices indices;
  buffer<std::byte> index_copies;  // of host lists that have gaps, or that a plan keeps

  void clear(std::size_t new_items, bool new_indexed) {
    patterns.clear();
    axes.clear();
    chunks.clear();
    chunk_owners.clear();
    items = new_items;
    indexed = new_indexed;
    indices = {};
  }
  [[nodiscard]] const char* noun() const { return indexed ? "tensor pair" : "view"; }
  [[nodiscard]] item_names chunk_names() const { return {noun(), chunk_owners.data()}; }
  [[nodiscard]] const kernels::axis* axes_of(const pattern& one) const {
    return axes.data() + one.first_axis;
  }
  [[nodiscard]] std::size_t memory() const {
    return patterns.capacity() * sizeof(pattern) + axes.capacity() * sizeof(kernels::axis) +
           chunks.capacity() * sizeof(chunk) + index_copies.capacity();
  }
};

// These replace `out`. They refuse whatever can be seen to be wrong without asking the driver.
void describe_views(const cbx_view* dsts, const cbx_view* srcs, std::size_t count,
                    pattern_set& out);
void describe_views(const cbx_chunk* chunks, std::size_t count, const cbx_view* dsts,
                    const cbx_view* srcs, std::size_t view_count, pattern_set& out);
void describe_tensors(const cbx_tensor_pair* tensors, std::size_t count, pattern_set& out);
// Dimension 0 of each view numbers its blocks.
void describe_tensors(const cbx_view* dsts, const cbx_view* srcs, std::size_t count,
                      pattern_set& out);

// The one contiguous range that views come to, if they do.
inline std::optional<chunk> as_one_chunk(const pattern_set& views) {
  if (views.chunks.size() + views.patterns.size() != 1) {
    return std::nullopt;
  }
  if (views.patterns.empty()) {
    return views.chunks.back();
  }
  const kernels::shape& form = views.patterns.back().form;
  return form.rows == 1
             ? std::optional(chunk{pointer_to(form.dst), pointer_to(form.src), form.row_size})
             : std::nullopt;
}

// Sorts the axes by their strides in the source or in the destination, smallest innermost, so that
// neighbouring rows are near each other there. An axis that is indexed stays outermost.
void order_axes(pattern& one, pattern_set& set, role by);

// A view as a stack of *planes*, each of which is one 2-D copy. `rows` is the axis along which a
// plane's rows lie.
struct plane_stack {
  kernels::axis rows;
  kernels::shape_record corners;  // each of its rows is the first of a plane
};

// For a pattern whose `plane_rows` is not 0.
plane_stack planes_of(const pattern& one, const pattern_set& set);

// Calls `visit(dst, src)` for `count` rows from `first`. Indices are in host memory, and in range.
template <class Visit>
void for_rows(const kernels::shape& form, const kernels::axis* inner,
              const kernels::index_lists& lists, std::uint64_t first, std::uint64_t count,
              Visit visit) {
  const kernels::axis line = form.inner_axes != 0 ? inner[0]
                                                  : kernels::axis{lists.any() ? 1 : UINT64_MAX,
                                                                  form.dst_stride, form.src_stride};
  for (const std::uint64_t end = first + count; first < end;) {
    kernels::row_place place = kernels::locate_row(form, inner, lists, first);
    const std::uint64_t along = std::min(end - first, line.extent - first % line.extent);
    for (std::uint64_t i = 0; i < along; ++i) {
      visit(place.dst, place.src);
      place.dst += line.dst_stride;
      place.src += line.src_stride;
    }
    first += along;
  }
}

}  // namespace cbx::impl

#include "describe/patterns.hpp"

#include <algorithm>

#include "backend/backend.hpp"
#include "core/tuning.hpp"
#include "describe/axes.hpp"
#include "describe/request.hpp"

namespace cbx::impl {
namespace {

using kernels::axis;

// No process has more bytes than this, and twice this still fits in 64 bits.
constexpr std::size_t most_bytes = std::size_t{1} << 62;

// The kernel takes rows up to this size, and indices on the device leave no other method.
constexpr std::size_t longest_row = 256 * mib;

// Returns a * b + c, or refuses it if it is more than `most_bytes`.
std::size_t checked(std::size_t a, std::size_t b, std::size_t c, const item& owner,
                    const char* what) {
  std::size_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result) ||
      result > most_bytes) {
    owner.refuse("the size of {} overflows", what);
  }
  return result;
}

footprint place(const void* data, std::size_t below, std::size_t above, role which,
                const item& owner) {
  const address at = address_of(data);
  if (at == 0) {
    owner.refuse("{} is null", name_of(which));
  }
  if (below >= at || above > last_address - at) {
    owner.refuse("{} {:#x} wraps around the address space with its strides", name_of(which), at);
  }
  return {at - below, below + above};
}

footprint footprint_of(const cbx_view& view, role which, const item& owner) {
  // A tensor with no blocks is never touched: every index is out of its range.
  if (view.rank != 0 && view.shape[0] == 0) {
    return {0, 0};
  }
  std::size_t below = 0;
  std::size_t above = view.element_size;
  for (std::size_t i = 0; i < view.rank; ++i) {
    std::size_t& reach = view.strides[i] < 0 ? below : above;
    reach = checked(view.shape[i] - 1, magnitude(static_cast<std::uint64_t>(view.strides[i])),
                    reach, owner, name_of(which));
  }
  return place(view.data, below, above, which, owner);
}

// Refuses two views that differ in element size, or in shape from dimension `first` on. Returns
// false if those dimensions are empty.
bool check_alike(const cbx_view& dst, const cbx_view& src, std::size_t first, const item& owner) {
  if (std::max(dst.rank, src.rank) > CBX_MAX_RANK) {
    owner.refuse("the rank is {}, above the limit of {}", std::max(dst.rank, src.rank),
                 CBX_MAX_RANK);
  }
  if (dst.rank != src.rank) {
    owner.refuse("the shapes differ: dst has rank {} and src rank {}", dst.rank, src.rank);
  }
  if (dst.element_size != src.element_size) {
    owner.refuse("the element sizes differ: dst has {} and src {}", dst.element_size,
                 src.element_size);
  }
  if (dst.rank < first) {
    owner.refuse("the rank is 0, so there is no dimension to number the blocks");
  }
  for (std::size_t i = first; i < dst.rank; ++i) {
    if (dst.shape[i] != src.shape[i]) {
      owner.refuse("the shapes differ: shape[{}] is {} in dst and {} in src", i, dst.shape[i],
                   src.shape[i]);
    }
  }
  return dst.element_size != 0 && std::count(dst.shape + first, dst.shape + dst.rank, 0) == 0;
}

// Merges each axis that is contiguous in both views into the row, or into the axis before it.
void collapse(axis_list& list, std::uint64_t& row_size) {
  std::size_t kept = 0;
  for (const axis& next : list.all()) {
    axis& last = list.axes[kept == 0 ? 0 : kept - 1];
    if (kept == 0 && next.dst_stride == row_size && next.src_stride == row_size) {
      row_size *= next.extent;
    } else if (kept != 0 && next.dst_stride == last.extent * last.dst_stride &&
               next.src_stride == last.extent * last.src_stride) {
      last.extent *= next.extent;
    } else {
      list.axes[kept++] = next;
    }
  }
  list.count = kept;
}

// The longest axis along which the driver's 2-D copy can take rows of this size, or null.
axis* plane_axis(axis_list& list, std::uint64_t row_size) {
  axis* best = nullptr;
  for (axis& next : list.all()) {
    const auto [least, most] = std::minmax(next.dst_stride, next.src_stride);
    if (least >= row_size && most <= largest_pitch &&
        (best == nullptr || next.extent > best->extent)) {
      best = &next;
    }
  }
  return best;
}

// Adds a tensor pair whose pattern lacks only its limits.
void add_tensors(pattern one, std::size_t dst_blocks, std::size_t src_blocks, const item& owner,
                 pattern_set& out) {
  const std::size_t row_size = one.form.row_size;
  // Refuse a block that is larger than any memory, since cutting it up would take for ever.
  checked(row_size, std::size_t{1} << 16, 0, owner, "a block");
  // So that a negative index is out of range even where a stride of zero allows any count.
  one.form.dst_limit = std::min<std::size_t>(dst_blocks, INT64_MAX);
  one.form.src_limit = std::min<std::size_t>(src_blocks, INT64_MAX);
  for (std::size_t done = 0; done < row_size; done += longest_row) {
    one.form.row_size = std::min(longest_row, row_size - done);
    out.patterns.push(one);
    one.form.dst += longest_row;
    one.form.src += longest_row;
  }
}

void add_views(const cbx_view& dst, const cbx_view& src, const item& owner, pattern_set& out) {
  pattern one{{},
              out.axes.size(),
              owner.index,
              footprint_of(dst, role::dst, owner),
              footprint_of(src, role::src, owner)};
  kernels::shape& form = one.form;
  form.dst = address_of(dst.data);
  form.src = address_of(src.data);
  form.row_size = dst.element_size;
  std::size_t bytes = checked(dst.element_size, 1, 0, owner, "an element");
  axis_list list;
  for (std::size_t i = 0; i < dst.rank; ++i) {
    axis next{dst.shape[i], static_cast<std::uint64_t>(dst.strides[i]),
              static_cast<std::uint64_t>(src.strides[i])};
    if (next.extent <= 1) {
      continue;
    }
    if (one.dst.size != 0 && magnitude(next.dst_stride) < dst.element_size) {
      owner.refuse("dst has strides[{}] = {}, so its elements of {} bytes overlap", i,
                   dst.strides[i], dst.element_size);
    }
    bytes = checked(bytes, next.extent, 0, owner, "the view");
    if (out.indexed && i == 0) {
      continue;
    }
    run_forward(next, form);
    list.axes[list.count++] = next;
  }
  // Only CBX_FLAG_CHECK finds every overlap. This cheap test at least bounds the work by the size
  // of the destination's memory.
  if (one.dst.size != 0 && bytes > one.dst.size) {
    owner.refuse("dst has {} bytes of elements in a span of {}, so they overlap", bytes,
                 one.dst.size);
  }
  sort_axes(list.all(), role::dst);
  collapse(list, form.row_size);
  if (out.indexed) {
    list.axes[list.count++] = {0, static_cast<std::uint64_t>(dst.strides[0]),
                               static_cast<std::uint64_t>(src.strides[0])};
  }
  axis* const inner = out.axes.room(list.count);
  list.store(form, inner);
  out.axes.settle(inner + form.inner_axes);
  if (out.indexed) {
    add_tensors(one, dst.shape[0], src.shape[0], owner, out);
    return;
  }
  form.rows = bytes / form.row_size;
  if (const axis* const along = plane_axis(list, form.row_size)) {
    one.plane_rows = along->extent;
  }
  out.patterns.push(one);
}

// The size of two views that are the same dense array, in C's or Fortran's order, and else 0. It
// refuses nothing: whatever is wrong is left to the general path.
std::size_t dense_size(const cbx_view& dst, const cbx_view& src) {
  const std::size_t rank = dst.rank;
  std::size_t size = dst.element_size;
  if (rank != src.rank || rank > CBX_MAX_RANK || size != src.element_size) {
    return 0;
  }
  const bool c_order = rank > 1 && dst.strides[0] > dst.strides[rank - 1];
  for (std::size_t step = 0; step < rank; ++step) {
    const std::size_t i = c_order ? rank - 1 - step : step;
    const bool touching =
        static_cast<std::size_t>(dst.strides[i]) == size && dst.strides[i] == src.strides[i];
    if (dst.shape[i] != src.shape[i] || (dst.shape[i] != 1 && !touching) ||
        __builtin_mul_overflow(size, dst.shape[i], &size)) {
      return 0;
    }
  }
  return size <= most_bytes ? size : 0;
}

void add_pair(const cbx_view& dst, const cbx_view& src, std::size_t index, pattern_set& out) {
  if (const std::size_t size = dense_size(dst, src); size != 0) {
    out.chunks.push({dst.data, src.data, size});
    out.chunk_owners.push(static_cast<std::uint32_t>(index));
  } else if (const item owner{out.noun(), index}; check_alike(dst, src, 0, owner)) {
    add_views(dst, src, owner, out);
  }
}

// A few contiguous items can share the launch of the strided ones.
void join_few_chunks(pattern_set& out) {
  if (out.patterns.empty() || out.chunks.size() > tuning::most_short_views) {
    return;
  }
  for (std::size_t i = 0; i < out.chunks.size(); ++i) {
    const auto [dst, src, size] = out.chunks.view()[i];
    add_views({dst, size, 0, {}, {}}, {const_cast<void*>(src), size, 0, {}, {}},
              out.chunk_names()[i], out);
  }
  out.chunks.clear();
}

footprint tensor_footprint(const void* data, std::size_t blocks, std::size_t stride,
                           std::size_t block_size, role which, const item& owner) {
  return blocks == 0
             ? footprint{0, 0}
             : place(data, 0, checked(blocks - 1, stride, block_size, owner, name_of(which)), which,
                     owner);
}

}  // namespace

void describe_views(const cbx_view* dsts, const cbx_view* srcs, std::size_t count,
                    pattern_set& out) {
  check_list(dsts, count, "dsts");
  check_list(srcs, count, "srcs");
  out.clear(count, false);
  for (std::size_t i = 0; i < count; ++i) {
    // A view spans five cache lines, and the hardware does not fetch those that matter in time.
    if (constexpr std::size_t ahead = 16; i + ahead < count) {
      for (const cbx_view* later : {&dsts[i + ahead], &srcs[i + ahead]}) {
        __builtin_prefetch(later);
        __builtin_prefetch(later->shape);
        __builtin_prefetch(later->strides);
      }
    }
    add_pair(dsts[i], srcs[i], i, out);
  }
  join_few_chunks(out);
}

void describe_views(const cbx_chunk* chunks, std::size_t count, const cbx_view* dsts,
                    const cbx_view* srcs, std::size_t view_count, pattern_set& out) {
  check_list(chunks, count, "chunks");
  check_list(dsts, view_count, "dsts");
  check_list(srcs, view_count, "srcs");
  out.clear(count, false);
  const auto is_plain = [](const chunk& one) { return one.size != 0 && one.size != CBX_NEXT_VIEW; };
  std::size_t views = 0;
  for (std::size_t i = 0; i < count; ++i) {
    chunk* kept = out.chunks.room(count - i);
    std::uint32_t* owner = out.chunk_owners.room(count - i);
    for (; i < count && is_plain(chunks[i]); ++i) {
      *kept++ = chunks[i];
      *owner++ = static_cast<std::uint32_t>(i);
    }
    out.chunks.settle(kept);
    out.chunk_owners.settle(owner);
    if (i < count && chunks[i].size == CBX_NEXT_VIEW) {
      if (views == view_count) {
        item{"chunk", i}.refuse("its size is CBX_NEXT_VIEW, but all {} views are taken", views);
      }
      add_pair(dsts[views], srcs[views], i, out);
      ++views;
    }
  }
  if (views != view_count) {
    refuse("view_count is {}, but {} chunks have the size CBX_NEXT_VIEW", view_count, views);
  }
  join_few_chunks(out);
}

void describe_tensors(const cbx_tensor_pair* tensors, std::size_t count, pattern_set& out) {
  check_list(tensors, count, "tensors");
  out.clear(count, true);
  for (std::size_t i = 0; i < count; ++i) {
    const cbx_tensor_pair& pair = tensors[i];
    const item owner{out.noun(), i};
    if (pair.block_size == 0) {
      continue;
    }
    if (pair.dst_blocks > 1 && pair.dst_stride < pair.block_size) {
      owner.refuse("dst_stride is {}, so its blocks of {} bytes overlap", pair.dst_stride,
                   pair.block_size);
    }
    pattern one{{},
                0,
                i,
                tensor_footprint(pair.dst, pair.dst_blocks, pair.dst_stride, pair.block_size,
                                 role::dst, owner),
                tensor_footprint(pair.src, pair.src_blocks, pair.src_stride, pair.block_size,
                                 role::src, owner)};
    one.form.dst = address_of(pair.dst);
    one.form.src = address_of(pair.src);
    one.form.dst_stride = pair.dst_stride;
    one.form.src_stride = pair.src_stride;
    one.form.row_size = pair.block_size;
    add_tensors(one, pair.dst_blocks, pair.src_blocks, owner, out);
  }
}

void describe_tensors(const cbx_view* dsts, const cbx_view* srcs, std::size_t count,
                      pattern_set& out) {
  check_list(dsts, count, "dsts");
  check_list(srcs, count, "srcs");
  out.clear(count, true);
  for (std::size_t i = 0; i < count; ++i) {
    if (const item owner{out.noun(), i}; check_alike(dsts[i], srcs[i], 1, owner)) {
      add_views(dsts[i], srcs[i], owner, out);
    }
  }
}

void order_axes(pattern& one, pattern_set& set, role by) {
  axis* const inner = set.axes.data() + one.first_axis;
  if (set.indexed) {
    sort_axes({inner, one.form.inner_axes}, by);
  } else if (one.form.inner_axes != 0) {
    axis_list list(one.form, set.axes_of(one));
    sort_axes(list.all(), by);
    list.store(one.form, inner);
  }
}

plane_stack planes_of(const pattern& one, const pattern_set& set) {
  axis_list list(one.form, set.axes_of(one));
  plane_stack stack{list.take(*plane_axis(list, one.form.row_size)), {one.form, {}}};
  list.store(stack.corners.form, stack.corners.inner);
  stack.corners.form.rows /= stack.rows.extent;
  return stack;
}

}  // namespace cbx::impl

// Views with several dimensions, and copies between them.
#pragma once

#include <algorithm>
#include <cbx/cpp/copy.hpp>
#include <utility>

namespace cbx {

// An array with a shape and strides, over memory that something else owns. Making one throws unless
// all its elements lie inside that memory.
template <class T, class Space>
class strided_view {
 public:
  // Element (i, j, ...) is memory[origin + i * strides[0] + j * strides[1] + ...].
  strided_view(view<T, Space> memory, const std::vector<std::size_t>& shape,
               const std::vector<std::ptrdiff_t>& strides, std::size_t origin = 0)
      : device_(memory.device()) {
    if (shape.size() > CBX_MAX_RANK || strides.size() != shape.size()) {
      detail::refuse("cbx::strided: there are " + std::to_string(shape.size()) + " extents and " +
                     std::to_string(strides.size()) + " strides; give as many of each, up to 15");
    }
    const bool is_empty = std::count(shape.begin(), shape.end(), 0) != 0;
    if (!is_empty) {
      check_inside(memory.size(), shape, strides, origin);
    }
    layout_.data = const_cast<std::remove_const_t<T>*>(memory.data()) + (is_empty ? 0 : origin);
    layout_.element_size = sizeof(T);
    layout_.rank = shape.size();
    for (std::size_t dimension = 0; dimension < shape.size(); ++dimension) {
      // A stride that is never taken was not checked, and might overflow.
      const bool is_taken = !is_empty && shape[dimension] > 1;
      layout_.shape[dimension] = shape[dimension];
      layout_.strides[dimension] = is_taken ? strides[dimension] * std::ptrdiff_t{sizeof(T)} : 0;
    }
  }

  [[nodiscard]] std::size_t rank() const { return layout_.rank; }
  [[nodiscard]] std::size_t extent(std::size_t dimension) const {
    return layout_.shape[checked(dimension)];
  }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] const cbx_view& get() const { return layout_; }

  // Keeps `count` indices of one dimension, from `first` on and `step` apart. The step may be
  // negative.
  [[nodiscard]] strided_view slice(std::size_t dimension, std::size_t first, std::size_t count,
                                   std::ptrdiff_t step = 1) const {
    strided_view part = *this;
    part.layout_.shape[checked(dimension)] = count;
    if (count != 0) {
      check_inside(extent(dimension), {count}, {step}, first);
      std::ptrdiff_t& stride = part.layout_.strides[dimension];
      part.layout_.data =
          static_cast<char*>(layout_.data) + static_cast<std::ptrdiff_t>(first) * stride;
      stride *= count > 1 ? step : 0;
    }
    return part;
  }

  // Keeps one index of a dimension, and drops that dimension.
  [[nodiscard]] strided_view select(std::size_t dimension, std::size_t index) const {
    strided_view part = slice(dimension, index, 1);
    cbx_view& left = part.layout_;
    std::copy(left.shape + dimension + 1, left.shape + left.rank, left.shape + dimension);
    std::copy(left.strides + dimension + 1, left.strides + left.rank, left.strides + dimension);
    --left.rank;
    return part;
  }

  [[nodiscard]] strided_view transposed(std::size_t first, std::size_t second) const {
    strided_view turned = *this;
    std::swap(turned.layout_.shape[checked(first)], turned.layout_.shape[checked(second)]);
    std::swap(turned.layout_.strides[first], turned.layout_.strides[second]);
    return turned;
  }

 private:
  [[nodiscard]] std::size_t checked(std::size_t dimension) const {
    if (dimension >= rank()) {
      detail::refuse("cbx::strided: there is no dimension " + std::to_string(dimension) +
                     " in rank " + std::to_string(rank()));
    }
    return dimension;
  }

  // No extent is zero.
  static void check_inside(std::size_t size, const std::vector<std::size_t>& shape,
                           const std::vector<std::ptrdiff_t>& strides, std::size_t origin) {
    bool inside = origin < size;
    std::size_t before = origin;
    std::size_t after = size - 1 - origin;
    for (std::size_t dimension = 0; inside && dimension < shape.size(); ++dimension) {
      const auto stride = static_cast<std::size_t>(strides[dimension]);
      const std::size_t step = strides[dimension] < 0 ? 0 - stride : stride;
      std::size_t& room = strides[dimension] < 0 ? before : after;
      inside = step == 0 || shape[dimension] - 1 <= room / step;
      room -= (shape[dimension] - 1) * step;
    }
    if (!inside) {
      detail::refuse("cbx::strided: the view reaches outside the " + std::to_string(size) +
                     " elements that it is taken from");
    }
  }

  cbx_view layout_{};
  int device_;
};

// Treats a view, a buffer, a span or a container as an array of this shape. The strides are in
// elements.
template <class Memory>
[[nodiscard]] auto strided(Memory&& memory, const std::vector<std::size_t>& shape,
                           const std::vector<std::ptrdiff_t>& strides, std::size_t origin = 0) {
  return strided_view(detail::as_view(std::forward<Memory>(memory)), shape, strides, origin);
}

// The same in C's order, where the last index runs fastest.
template <class Memory>
[[nodiscard]] auto strided(Memory&& memory, const std::vector<std::size_t>& shape) {
  std::vector<std::ptrdiff_t> strides(shape.size());
  // A product that wraps follows extents that are out of bounds already.
  std::size_t stride = 1;
  for (std::size_t dimension = shape.size(); dimension-- > 0; stride *= shape[dimension]) {
    strides[dimension] = static_cast<std::ptrdiff_t>(stride);
  }
  return strided(std::forward<Memory>(memory), shape, strides);
}

namespace detail {

template <class Mdspan, std::size_t... Dimension>
auto from_mdspan(const Mdspan& array, std::index_sequence<Dimension...> /*all*/) {
  const auto& mapping = array.mapping();
  if (!mapping.is_strided()) {
    refuse("cbx::strided: the mdspan's layout has no strides");
  }
  const view<typename Mdspan::element_type, space::unknown> memory(
      elements_of(array), static_cast<std::size_t>(mapping.required_span_size()));
  const auto origin =
      memory.empty() ? 0 : mapping(static_cast<typename Mdspan::index_type>(0 * Dimension)...);
  return strided_view(memory, {static_cast<std::size_t>(array.extent(Dimension))...},
                      {static_cast<std::ptrdiff_t>(mapping.stride(Dimension))...},
                      static_cast<std::size_t>(origin));
}

}  // namespace detail

// An mdspan with its own extents and strides, in space::unknown.
template <class Mdspan, std::enable_if_t<detail::is_mdspan_v<Mdspan>, int> = 0>
[[nodiscard]] auto strided(const Mdspan& array) {
  return detail::from_mdspan(array, std::make_index_sequence<Mdspan::rank()>());
}

namespace detail {

template <class T>
inline constexpr bool is_strided_view_v = false;
template <class T, class Space>
inline constexpr bool is_strided_view_v<strided_view<T, Space>> = true;

template <class T>
inline constexpr bool has_shape_v = is_strided_view_v<std::decay_t<T>> || is_mdspan_v<T>;

template <class Dst, class Src>
using if_shaped_pair =
    std::enable_if_t<(has_shape_v<Dst> && (has_shape_v<Src> || is_flat_v<Src>)) ||
                         (is_flat_v<Dst> && has_shape_v<Src>),
                     int>;

template <class Array>
auto as_strided(Array&& array) {
  if constexpr (is_strided_view_v<std::decay_t<Array>>) {
    return array;
  } else if constexpr (is_mdspan_v<Array>) {
    return strided(array);
  } else {
    const auto flat = as_view(std::forward<Array>(array));
    return strided(flat, {flat.size()});
  }
}

inline cbx_view without_extents_of_1(const cbx_view& all) {
  cbx_view left = all;
  left.rank = 0;
  for (std::size_t dimension = 0; dimension < all.rank; ++dimension) {
    if (all.shape[dimension] != 1) {
      left.shape[left.rank] = all.shape[dimension];
      left.strides[left.rank++] = all.strides[dimension];
    }
  }
  return left;
}

// A view of rank 1 takes the shape of one with as many elements, in C's order.
inline void fold(cbx_view& flat, const cbx_view& other) {
  std::size_t count = 1;
  for (std::size_t dimension = 0; dimension < other.rank; ++dimension) {
    const std::size_t extent = other.shape[dimension];
    count = extent != 0 && count > SIZE_MAX / extent ? SIZE_MAX : count * extent;
  }
  if (flat.rank != 1 || flat.shape[0] != count) {
    return;
  }
  auto stride = static_cast<std::size_t>(flat.strides[0]);
  flat.rank = other.rank;
  for (std::size_t dimension = other.rank; dimension-- > 0; stride *= other.shape[dimension]) {
    flat.shape[dimension] = other.shape[dimension];
    flat.strides[dimension] = static_cast<std::ptrdiff_t>(stride);
  }
}

inline bool same_shape(const cbx_view& dst, const cbx_view& src) {
  return std::equal(dst.shape, dst.shape + dst.rank, src.shape, src.shape + src.rank);
}

// Views that cannot be given one shape stay as they are, for the library to refuse.
inline void conform(cbx_view& dst, cbx_view& src) {
  if (same_shape(dst, src)) {
    return;
  }
  cbx_view to = without_extents_of_1(dst);
  cbx_view from = without_extents_of_1(src);
  fold(to, from);
  fold(from, to);
  if (same_shape(to, from)) {
    dst = to;
    src = from;
  }
}

}  // namespace detail

// Pairs of strided views for one call. Extents of 1 do not count, and a side of rank 1 pairs with
// any shape that has as many elements, with the last index running fastest.
template <class DstSpace, class SrcSpace>
class strided_list {
 public:
  template <class Dst, class Src>
  void add(const strided_view<Dst, DstSpace>& dst, const strided_view<Src, SrcSpace>& src) {
    detail::check_elements<Dst, Src>();
    // `srcs_` gives the size, and `dsts_` may be one ahead of it after a failure.
    dsts_.resize(size() + 1);
    dsts_.back() = dst.get();
    srcs_.push_back(src.get());
    detail::conform(dsts_.back(), srcs_.back());
    promises_.add(dst.device(), src.device());
  }

  // Either may also be an mdspan, or a view, a buffer, a span or a container, which has rank 1.
  template <class Dst, class Src,
            std::enable_if_t<!detail::is_strided_view_v<std::decay_t<Dst>> ||
                                 !detail::is_strided_view_v<std::decay_t<Src>>,
                             int> = 0>
  void add(Dst&& dst, Src&& src) {
    add(detail::as_strided(std::forward<Dst>(dst)), detail::as_strided(std::forward<Src>(src)));
  }

  [[nodiscard]] std::size_t size() const { return srcs_.size(); }
  [[nodiscard]] const cbx_view* dsts() const { return dsts_.data(); }
  [[nodiscard]] const cbx_view* srcs() const { return srcs_.data(); }
  [[nodiscard]] cbx_options options_for(stream_ref in, const options& chosen = {}) const {
    return promises_.options_for(in, chosen);
  }

 private:
  std::vector<cbx_view> dsts_;
  std::vector<cbx_view> srcs_;
  detail::promises<DstSpace, SrcSpace> promises_;
};

// Calls cbx_copy_strided.
template <class DstSpace, class SrcSpace>
void copy(const strided_list<DstSpace, SrcSpace>& list, stream_ref in, const options& chosen = {}) {
  const cbx_options asked = list.options_for(in, chosen);
  check(cbx_copy_strided(list.dsts(), list.srcs(), list.size(), &asked, in.get()));
}

template <class DstSpace, class SrcSpace>
[[nodiscard]] std::string explain(const strided_list<DstSpace, SrcSpace>& list, stream_ref in,
                                  const options& chosen = {}) {
  const cbx_options asked = list.options_for(in, chosen);
  return detail::explanation(cbx_copy_strided_explain, list.dsts(), list.srcs(), list.size(),
                             &asked, in.get());
}

namespace detail {

template <class Dst, class DstSpace, class Src, class SrcSpace>
auto list_of(const strided_view<Dst, DstSpace>& dst, const strided_view<Src, SrcSpace>& src) {
  strided_list<DstSpace, SrcSpace> only;
  only.add(dst, src);
  return only;
}

}  // namespace detail

// Copies one pair, of which at least one side is a strided view or an mdspan.
template <class Dst, class Src, detail::if_shaped_pair<Dst, Src> = 0>
void copy(Dst&& dst, Src&& src, stream_ref in, const options& chosen = {}) {
  copy(detail::list_of(detail::as_strided(std::forward<Dst>(dst)),
                       detail::as_strided(std::forward<Src>(src))),
       in, chosen);
}

template <class Dst, class Src, detail::if_shaped_pair<Dst, Src> = 0>
[[nodiscard]] std::string explain(Dst&& dst, Src&& src, stream_ref in, const options& chosen = {}) {
  return explain(detail::list_of(detail::as_strided(dst), detail::as_strided(src)), in, chosen);
}

}  // namespace cbx

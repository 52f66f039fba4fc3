// Elements that something else owns, tagged with their space.
#pragma once

#include <cbx/cpp/space.hpp>
#include <cstddef>
#include <iterator>
#include <string>
#include <utility>

#ifdef __CUDACC__
#define CBX_DETAIL_ANYWHERE __host__ __device__
#else
#define CBX_DETAIL_ANYWHERE
#endif

namespace cbx {
namespace detail {

template <class Space>
using if_host_can_use = std::enable_if_t<can_use_v<executor::host, Space>, int>;

template <class Space, bool Host, bool Gpu>
using if_used_by = std::enable_if_t<
    can_use_v<executor::host, Space> == Host && can_use_v<executor::gpu, Space> == Gpu, int>;

// A view or a buffer.
template <class T, class = void>
inline constexpr bool is_memory_v = false;
template <class T>
inline constexpr bool is_memory_v<T, std::void_t<typename std::decay_t<T>::space_type>> = true;

// A std::span, a std::vector, a C array or the like.
template <class T, class = void>
inline constexpr bool is_range_v = false;
template <class T>
inline constexpr bool is_range_v<T, std::void_t<decltype(std::size(std::declval<T&>())),
                                                decltype(std::data(std::declval<T&>()))>> =
    !is_memory_v<T> && std::is_pointer_v<decltype(std::data(std::declval<T&>()))>;

// A std::span or a cuda::std::span, whose elements outlive it.
template <class T, class = void>
inline constexpr bool is_span_v = false;
template <class T>
inline constexpr bool is_span_v<T, std::void_t<typename T::element_type, decltype(T::extent + 0)>> =
    is_range_v<T> && std::is_trivially_destructible_v<T>;

// A std::mdspan, a cuda::std::mdspan or a Kokkos::mdspan.
template <class T, class = void>
inline constexpr bool is_mdspan_v = false;
template <class T>
inline constexpr bool is_mdspan_v<T, std::void_t<decltype(std::declval<T&>().data_handle()),
                                                 decltype(std::declval<T&>().mapping())>> = true;

[[noreturn]] inline void refuse(const std::string& message) {
  throw error(CBX_ERROR_INVALID_ARGUMENT, message);
}

}  // namespace detail

// A pointer and a size, with the memory's space in the type. Indexing it compiles only in code that
// can use that space. A kernel may take a view by value.
template <class T, class Space>
class view {
  static_assert(is_space_v<Space>, "the second argument is one of cbx::space");
  static_assert(std::is_trivially_copyable_v<T>, "cbx moves elements as bytes");

 public:
  using element_type = T;
  using space_type = Space;

  view() = default;

  // These two take the caller's word for the space.
  template <class S = Space, std::enable_if_t<!detail::has_device_v<S>, int> = 0>
  view(T* data, std::size_t size) : data_(data), size_(size) {}
  template <class S = Space, std::enable_if_t<detail::has_device_v<S>, int> = 0>
  view(T* data, std::size_t size, int device) : data_(data), size_(size), device_(device) {}

  template <class U, std::enable_if_t<std::is_same_v<const U, T> && !std::is_const_v<U>, int> = 0>
  CBX_DETAIL_ANYWHERE view(const view<U, Space>& other)
      : data_(other.data()), size_(other.size()), device_(other.device()) {}

  // Asks for the device's number, and throws unless the first and last bytes are in the space.
  [[nodiscard]] static view checked(T* data, std::size_t size) {
    view result;
    if (size != 0) {
      result.device_ = device_at(data);
      if (device_at(reinterpret_cast<const char*>(data + size) - 1) != result.device_) {
        detail::refuse("cbx::view: the memory starts on one device and ends on another");
      }
    }
    result.data_ = data;
    result.size_ = size;
    return result;
  }

  [[nodiscard]] CBX_DETAIL_ANYWHERE T* data() const { return data_; }
  [[nodiscard]] CBX_DETAIL_ANYWHERE std::size_t size() const { return size_; }
  [[nodiscard]] CBX_DETAIL_ANYWHERE std::size_t size_bytes() const { return size_ * sizeof(T); }
  [[nodiscard]] CBX_DETAIL_ANYWHERE bool empty() const { return size_ == 0; }
  // Returns `no_device` for pageable and pinned memory.
  [[nodiscard]] CBX_DETAIL_ANYWHERE int device() const { return device_; }

  // Throws unless the part lies inside this view.
  [[nodiscard]] view subview(std::size_t first, std::size_t count) const {
    if (first > size_ || count > size_ - first) {
      detail::refuse("cbx::view: " + std::to_string(count) + " elements from " +
                     std::to_string(first) + " do not lie inside " + std::to_string(size_));
    }
    view part = *this;
    part.data_ += first;
    part.size_ = count;
    return part;
  }

  template <class S = Space, detail::if_used_by<S, true, false> = 0>
  T& operator[](std::size_t index) const {
    return data_[index];
  }
  template <class S = Space, detail::if_used_by<S, true, true> = 0>
  CBX_DETAIL_ANYWHERE T& operator[](std::size_t index) const {
    return data_[index];
  }
#ifdef __CUDACC__
  template <class S = Space, detail::if_used_by<S, false, true> = 0>
  __device__ T& operator[](std::size_t index) const {
    return data_[index];
  }
#endif

  template <class S = Space, detail::if_host_can_use<S> = 0>
  [[nodiscard]] T* begin() const {
    return data_;
  }
  template <class S = Space, detail::if_host_can_use<S> = 0>
  [[nodiscard]] T* end() const {
    return data_ + size_;
  }

 private:
  static int device_at(const void* byte) {
    constexpr const char* names[] = {"unknown", "pageable", "pinned", "device", "managed"};
    std::uint32_t found = CBX_SPACE_UNKNOWN;
    std::int32_t device = no_device;
    check(cbx_pointer_space(byte, &found, &device));
    if (found != Space::value &&
        (Space::value != CBX_SPACE_PAGEABLE || found != CBX_SPACE_PINNED)) {
      detail::refuse(std::string("cbx::view: the memory is ") +
                     names[found < std::size(names) ? found : 0] + ", not " + names[Space::value]);
    }
    if (Space::value == CBX_SPACE_PINNED && access_to(byte, current_device()) == access::none) {
      detail::refuse(
          "cbx::view: the device has this pinned memory at another address; view it as pageable");
    }
    return device;
  }

  T* data_ = nullptr;
  std::size_t size_ = 0;
  int device_ = no_device;
};

// Makes a view of the elements of a std::vector, a std::array, a C array or the like.
template <class Container>
[[nodiscard]] auto pageable_view(Container& elements) {
  static_assert(!detail::is_memory_v<Container>, "views and buffers have their space already");
  using element = std::remove_pointer_t<decltype(std::data(elements))>;
  return view<element, space::pageable>(std::data(elements), std::size(elements));
}

// A span may be a temporary.
template <class Span, std::enable_if_t<detail::is_span_v<Span>, int> = 0>
[[nodiscard]] auto pageable_view(Span&& elements) {
  return pageable_view(elements);
}

namespace detail {

template <class Memory>
using space_of = typename std::decay_t<Memory>::space_type;

template <class Memory>
using element_of = std::remove_pointer_t<decltype(std::declval<Memory&>().data())>;

template <class Memory>
using view_of = view<element_of<Memory>, space_of<Memory>>;

template <class Mdspan>
auto* elements_of(const Mdspan& array) {
  using element = typename Mdspan::element_type;
  static_assert(std::is_same_v<typename Mdspan::data_handle_type, element*> &&
                    std::is_same_v<typename Mdspan::reference, element&>,
                "cbx moves bytes, so the mdspan's accessor must be a plain one");
  return array.data_handle();
}

// The view of a view, a buffer, a range, or an mdspan with no gaps.
template <class Memory>
auto as_view(Memory&& memory) {
  if constexpr (is_memory_v<Memory>) {
    return view_of<Memory>(std::forward<Memory>(memory));
  } else if constexpr (is_mdspan_v<Memory>) {
    if (!memory.is_exhaustive()) {
      refuse("cbx: an mdspan with gaps cannot take another shape");
    }
    return view<typename std::decay_t<Memory>::element_type, space::unknown>(
        elements_of(memory), static_cast<std::size_t>(memory.mapping().required_span_size()));
  } else {
    static_assert(std::is_lvalue_reference_v<Memory> || is_span_v<Memory>,
                  "a temporary container could be gone before the copy");
    using element = std::remove_pointer_t<decltype(std::data(memory))>;
    return view<element, space::unknown>(std::data(memory), std::size(memory));
  }
}

// What copy_list takes.
template <class T>
inline constexpr bool is_flat_v = is_memory_v<T> || (is_range_v<T> && !is_mdspan_v<T>);

// The same as `as_view`, but a buffer may be a temporary.
template <class Memory>
auto flat_view(Memory&& memory) {
  if constexpr (is_memory_v<Memory>) {
    return as_view(memory);
  } else {
    return as_view(std::forward<Memory>(memory));
  }
}

}  // namespace detail
}  // namespace cbx

#undef CBX_DETAIL_ANYWHERE

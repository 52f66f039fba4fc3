// Memory that releases itself.
#pragma once

#include <cbx/cpp/stream.hpp>
#include <cbx/cpp/view.hpp>
#include <optional>
#include <utility>

namespace cbx {

// Owns uninitialised elements in a space, and converts to a view of them.
template <class T, class Space>
class buffer {
  static_assert(!std::is_const_v<T>, "for read-only access, pass a view<const T, Space>");
  static_assert(!std::is_same_v<Space, space::unknown>, "a buffer needs a space to be in");
  static_assert(alignof(T) <= 256, "cbx aligns memory to 256 bytes");

 public:
  using element_type = T;
  using space_type = Space;

  buffer() = default;

  // Allocates on the current device. Destroying the buffer may wait for the whole device, as
  // cudaFree does.
  explicit buffer(std::size_t size) {
    const int device = detail::has_device_v<Space> ? current_device() : no_device;
    void* memory = nullptr;
    check(cbx_alloc(bytes_for(size), Space::value, &memory));
    adopt(memory, size, device);
  }

  // Device memory that is allocated and freed in a stream's order, without waiting. The stream must
  // outlive the buffer, and be ordered after every use of it.
  template <class S = Space, std::enable_if_t<std::is_same_v<S, space::device>, int> = 0>
  buffer(std::size_t size, stream_ref in) : stream_(in.get()) {
    const int device = in.device();
    void* memory = nullptr;
    check(cbx_alloc_async(bytes_for(size), in.get(), &memory));
    adopt(memory, size, device);
  }

  buffer(buffer&& other) noexcept
      : elements_(std::exchange(other.elements_, {})), stream_(other.stream_) {}
  buffer& operator=(buffer other) noexcept {
    std::swap(elements_, other.elements_);
    std::swap(stream_, other.stream_);
    return *this;
  }
  ~buffer() {
    if (data() != nullptr) {
      static_cast<void>(stream_ ? cbx_free_async(data(), *stream_) : cbx_free(data()));
    }
  }

  [[nodiscard]] cbx::view<T, Space> view() { return elements_; }
  [[nodiscard]] cbx::view<const T, Space> view() const { return elements_; }
  operator cbx::view<T, Space>() & { return elements_; }
  operator cbx::view<const T, Space>() const& { return elements_; }

  [[nodiscard]] T* data() { return elements_.data(); }
  [[nodiscard]] const T* data() const { return elements_.data(); }
  [[nodiscard]] std::size_t size() const { return elements_.size(); }
  [[nodiscard]] std::size_t size_bytes() const { return elements_.size_bytes(); }
  [[nodiscard]] bool empty() const { return elements_.empty(); }
  [[nodiscard]] int device() const { return elements_.device(); }

  [[nodiscard]] auto subview(std::size_t first, std::size_t count) {
    return view().subview(first, count);
  }
  [[nodiscard]] auto subview(std::size_t first, std::size_t count) const {
    return view().subview(first, count);
  }

  template <class S = Space, detail::if_host_can_use<S> = 0>
  T& operator[](std::size_t index) {
    return data()[index];
  }
  template <class S = Space, detail::if_host_can_use<S> = 0>
  const T& operator[](std::size_t index) const {
    return data()[index];
  }
  template <class S = Space, detail::if_host_can_use<S> = 0>
  [[nodiscard]] T* begin() {
    return data();
  }
  template <class S = Space, detail::if_host_can_use<S> = 0>
  [[nodiscard]] const T* begin() const {
    return data();
  }
  template <class S = Space, detail::if_host_can_use<S> = 0>
  [[nodiscard]] T* end() {
    return data() + size();
  }
  template <class S = Space, detail::if_host_can_use<S> = 0>
  [[nodiscard]] const T* end() const {
    return data() + size();
  }

 private:
  static std::size_t bytes_for(std::size_t size) {
    if (size > SIZE_MAX / sizeof(T)) {
      throw error(CBX_ERROR_OUT_OF_MEMORY, "cbx::buffer: " + std::to_string(size) +
                                               " elements of " + std::to_string(sizeof(T)) +
                                               " bytes are more than any memory holds");
    }
    return size * sizeof(T);
  }

  void adopt(void* memory, std::size_t size, [[maybe_unused]] int device) {
    if constexpr (detail::has_device_v<Space>) {
      elements_ = {static_cast<T*>(memory), size, device};
    } else {
      elements_ = {static_cast<T*>(memory), size};
    }
  }

  cbx::view<T, Space> elements_;
  std::optional<cbx_stream> stream_;
};

}  // namespace cbx

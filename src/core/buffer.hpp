// A growable array for hot loops. A loop asks for `room`, writes through the pointer, and then
// calls `settle`. A std::vector would zero the room first, or check its capacity at each element.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

namespace cbx::impl {

template <class T>
class buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] T* data() const { return items_.get(); }
  [[nodiscard]] T* begin() const { return items_.get(); }
  [[nodiscard]] T* end() const { return items_.get() + size_; }
  [[nodiscard]] T& back() const { return items_[size_ - 1]; }
  [[nodiscard]] std::span<const T> view() const { return {data(), size_}; }

  void clear() { size_ = 0; }

  // Makes space for `count` more items after the last, and returns where it starts.
  T* room(std::size_t count) {
    if (count > capacity_ - size_) [[unlikely]] {
      grow(size_ + count);
    }
    return end();
  }

  // Sets the size so that the items end at `last`.
  void settle(const T* last) { size_ = static_cast<std::size_t>(last - data()); }

  void push(T item) {
    *room(1) = item;
    ++size_;
  }

  void append(std::span<const T> items) {
    settle(std::copy(items.begin(), items.end(), room(items.size())));
  }

 private:
  [[gnu::noinline]] void grow(std::size_t needed) {
    const std::size_t capacity = std::max({needed, 2 * capacity_, std::size_t{16}});
    auto larger = std::make_unique_for_overwrite<T[]>(capacity);
    std::copy(begin(), end(), larger.get());
    items_ = std::move(larger);
    capacity_ = capacity;
  }

  std::unique_ptr<T[]> items_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace cbx::impl

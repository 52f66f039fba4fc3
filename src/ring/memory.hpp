// The pinned memory that a ring shares with its kernel. It starts with the *port*, which holds the
// words that control the kernel. Then come a circular array of *slots* for commands and one for
// results, and a buffer each for the payloads and results that are too long for a slot.
// <cbx/ring/protocol.hpp> defines the layout.
#pragma once

#include <cstddef>
#include <memory>

#include "backend/backend.hpp"
#include "ring/limits.hpp"

namespace cbx::impl::rings {

// The pages are mapped by cbx and then registered, instead of coming from cuMemHostAlloc. They then
// outlive a device reset, after which a push must fail and not crash.
class memory {
 public:
  // Both arrays of slots start empty, with their counters at `first`.
  memory(context& owner, const limits& sizes, word first);
  memory(const memory&) = delete;
  memory& operator=(const memory&) = delete;
  ~memory();

  [[nodiscard]] wire::port& port() const { return *pages_; }
  [[nodiscard]] void* device_port() const { return device_port_; }
  // Where the buffers start, as offsets from the port.
  [[nodiscard]] word payloads() const { return payloads_; }
  [[nodiscard]] word results() const { return results_; }

 private:
  struct unmap {
    std::size_t size;
    void operator()(wire::port* pages) const noexcept;
  };

  context& owner_;
  word payloads_;
  word results_;
  std::unique_ptr<wire::port, unmap> pages_;
  void* device_port_ = nullptr;
};

// Allocates from a circular buffer, in order. An allocation that would wrap runs on into spare
// bytes past the end instead. So each is contiguous, and no room is lost at the wrap.
class buffer_cursor {
 public:
  buffer_cursor(word start, word size, word first) : start_(start), size_(size), total_(first) {}

  // The bytes allocated so far. To free all that were allocated up to some point, pass the total at
  // that point to `has_room` as `given_back`.
  [[nodiscard]] word total() const { return total_; }
  [[nodiscard]] bool has_room(word size, word given_back) const {
    return total_ - given_back + size <= size_;
  }

  // Allocates `size` bytes, and returns their offset from the port.
  word take(word size) {
    const word offset = start_ + position_;
    position_ += size;
    position_ -= position_ >= size_ ? size_ : 0;
    total_ += size;
    return offset;
  }

 private:
  word start_;
  word size_;
  word total_;
  word position_ = 0;
};

}  // namespace cbx::impl::rings

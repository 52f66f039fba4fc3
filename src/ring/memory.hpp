// The memory that a ring shares with its kernel: the port, the two rings of slots, and a buffer
// each for long payloads and long results.
#pragma once

#include <cstddef>
#include <memory>

#include "backend/backend.hpp"
#include "ring/limits.hpp"

namespace cbx::impl::rings {

// Registered memory of our own, rather than the driver's pinned memory: it outlives a device reset,
// after which a push must fail and not crash.
class memory {
 public:
  // Both rings start empty at number `first`.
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

// Hands out the bytes of a buffer in order. A piece that would wrap runs on into spare bytes past
// the end, so that pieces are contiguous and a buffer always takes all that it has room for.
class buffer_cursor {
 public:
  buffer_cursor(word start, word size, word first) : start_(start), size_(size), total_(first) {}

  // The bytes handed out so far. All up to an earlier total are given back by naming it.
  [[nodiscard]] word total() const { return total_; }
  [[nodiscard]] bool has_room(word size, word given_back) const {
    return total_ - given_back + size <= size_;
  }

  // Returns an offset from the port.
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

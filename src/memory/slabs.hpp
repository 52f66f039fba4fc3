// A buddy allocator for staging. It cuts *slabs*, which are pinned allocations, into blocks whose
// sizes are powers of two. It only keeps the books: it has no lock, and never calls the driver.
#pragma once

#include <array>
#include <list>

#include "backend/backend.hpp"

namespace cbx::impl {

class slab_set {
 public:
  struct slab {
    pinned_block memory;
    // A binary tree, with the whole slab at index 1 and the halves of node n at 2n and 2n + 1. Each
    // node holds the size of the largest free block within it.
    std::array<std::uint32_t, 2 * tuning::largest_slab_bytes / tuning::smallest_slice_bytes> free;
  };

  [[nodiscard]] std::size_t used_bytes() const { return used_; }
  [[nodiscard]] std::size_t free_bytes() const { return total_ - used_; }

  // Takes over the one slab in the list, whose `memory` is set.
  void add(std::list<slab>& added) noexcept;
  // Returns the memory of a slab that is all free, and forgets the slab. Empty if there is none.
  pinned_block remove_unused() noexcept;

  // The first free block of this size, or an empty one.
  pinned_block take(std::size_t size) noexcept;
  void give(const pinned_block& block) noexcept;

 private:
  std::list<slab> slabs_;
  std::size_t total_ = 0;
  std::size_t used_ = 0;
};

}  // namespace cbx::impl

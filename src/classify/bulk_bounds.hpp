// Checks the bounds of a list's destinations, or of its sources, when they are spread over
// thousands of allocations. It sorts the addresses first, because the driver answers about twice as
// fast in address order.
#pragma once

#include "backend/backend.hpp"
#include "core/buffer.hpp"
#include "describe/access.hpp"

namespace cbx::impl {

class bulk_bounds {
 public:
  // True if that range of every chunk lies inside one allocation, and `is_alike` accepts each of
  // those allocations.
  template <class IsAlike>
  bool all_fit(chunk_span chunks, role which, context& target, IsAlike is_alike) {
    region mapping;
    region found;
    for (const range& next : sorted_by_page(chunks, which)) {
      if (next.begin < found.begin || next.begin >= found.end) {
        found = target.next_region(next.begin, mapping);
        if (found.end == 0 || !is_alike(found)) {
          return false;
        }
      }
      if (next.size > found.end - next.begin) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] std::size_t memory() const { return ranges_.capacity() * sizeof(range); }

 private:
  struct range {
    address begin;
    std::size_t size;
  };

  // Leaves out empty chunks.
  std::span<const range> sorted_by_page(chunk_span chunks, role which);

  buffer<range> ranges_;  // the sort moves them here and back
};

}  // namespace cbx::impl

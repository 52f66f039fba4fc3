// Checks one side of a list that is spread over thousands of allocations. The driver answers about
// twice as fast in address order as in the list's.
#pragma once

#include "backend/backend.hpp"
#include "core/buffer.hpp"
#include "describe/access.hpp"

namespace cbx::impl {

class bulk_bounds {
 public:
  // True if that side of every chunk lies inside one allocation that `is_alike`.
  template <class IsAlike>
  bool all_fit(chunk_span chunks, role which, context& target, IsAlike is_alike) {
    sort_by_page(chunks, which);
    region mapping;
    region found;
    for (const range& next : sorted_) {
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

  [[nodiscard]] std::size_t memory() const { return sorted_.capacity() * sizeof(range); }

 private:
  struct range {
    address begin;
    std::size_t size;
  };

  // Leaves out empty chunks.
  void sort_by_page(chunk_span chunks, role which);

  buffer<range> sorted_;
  buffer<range> spare_;
};

}  // namespace cbx::impl

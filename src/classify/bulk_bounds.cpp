#include "classify/bulk_bounds.hpp"

#include "core/radix_sort.hpp"

namespace cbx::impl {

std::span<const bulk_bounds::range> bulk_bounds::sorted_by_page(chunk_span chunks, role which) {
  range* const first = ranges_.room(2 * chunks.size());
  range* next = first;
  for (const chunk& one : chunks) {
    if (one.size != 0) {
      *next++ = {address_of(which == role::dst ? one.dst : one.src), one.size};
    }
  }
  return radix_sort<range>({first, next}, {next, next + (next - first)},
                           [](const range& one) { return one.begin >> page_shift; });
}

}  // namespace cbx::impl

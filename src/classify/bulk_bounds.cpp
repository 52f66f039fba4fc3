#include "classify/bulk_bounds.hpp"

#include <array>
#include <numeric>

namespace cbx::impl {

// A radix sort, which passes over the digits that all addresses share.
void bulk_bounds::sort_by_page(chunk_span chunks, role which) {
  constexpr unsigned digit_bits = 10;
  constexpr address digits = address{1} << digit_bits;
  sorted_.clear();
  range* next = sorted_.room(chunks.size());
  address in_any = 0;
  address in_all = last_address;
  for (const chunk& one : chunks) {
    if (one.size != 0) {
      *next = {address_of(which == role::dst ? one.dst : one.src), one.size};
      in_any |= next->begin;
      in_all &= next->begin;
      ++next;
    }
  }
  sorted_.settle(next);
  for (unsigned shift = 12; shift < 64; shift += digit_bits) {
    if (((in_any ^ in_all) >> shift) % digits == 0) {
      continue;
    }
    std::array<std::uint32_t, digits + 1> starts{};
    for (const range& one : sorted_) {
      ++starts[(one.begin >> shift) % digits + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    spare_.clear();
    range* const out = spare_.room(sorted_.size());
    for (const range& one : sorted_) {
      out[starts[(one.begin >> shift) % digits]++] = one;
    }
    spare_.settle(out + sorted_.size());
    std::swap(sorted_, spare_);
  }
}

}  // namespace cbx::impl

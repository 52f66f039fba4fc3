// Sorts addresses faster than comparisons can, since those mispredict on a shuffled list.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "core/types.hpp"

namespace cbx::impl {

// Sorts stably by `key(item)`. `spare` is as long as `items`, and the result is one of the two.
//
// It makes a pass for each digit of the bits in which the keys differ. A digit has a few values for
// each item, so that addresses from one array or stack frame take a single pass.
template <class T, class Key>
std::span<T> radix_sort(std::span<T> items, std::span<T> spare, Key key) {
  constexpr std::size_t most_values = 2048;
  const std::size_t values = std::min(std::bit_ceil(4 * items.size()), most_values);
  const address digit = values - 1;
  address varying = 0;
  for (const T& one : items) {
    varying |= key(one) ^ key(items.front());
  }
  std::array<std::uint32_t, most_values> counts;
  const std::span<std::uint32_t> next(counts.data(), values);
  for (; varying != 0; std::swap(items, spare)) {
    const int shift = std::countr_zero(varying);
    varying &= ~(digit << shift);
    std::fill(next.begin(), next.end(), 0);
    for (const T& one : items) {
      ++next[key(one) >> shift & digit];
    }
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const T& one : items) {
      spare[next[key(one) >> shift & digit]++] = one;
    }
  }
  return items;
}

}  // namespace cbx::impl

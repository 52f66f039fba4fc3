#include "mapping/ranges.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace cbx::impl {
namespace {

constexpr auto outer_first = [](const host_range& a, const host_range& b) {
  if (a.begin != b.begin) {
    return a.begin < b.begin;
  }
  return a.end != b.end ? a.end > b.end : a.index < b.index;
};

// Comparisons of shuffled addresses are mispredicted half the time, and from about this many on
// cost more than the passes of a radix sort.
constexpr std::size_t radix_from = 32;

// A pass for each digit of the bits in which the addresses differ. A digit has a few values for
// each range, so that addresses from one array or stack frame take a single pass.
void sort_by_begin(std::vector<host_range>& ranges) {
  constexpr std::size_t most_values = 2048;
  const std::size_t values = std::min(std::bit_ceil(4 * ranges.size()), most_values);
  const address digit = values - 1;
  address varying = 0;
  for (const host_range& one : ranges) {
    varying |= one.begin ^ ranges.front().begin;
  }
  std::vector<host_range> sorted(ranges.size());
  std::array<std::uint32_t, most_values> counts;
  const std::span<std::uint32_t> next(counts.data(), values);
  while (varying != 0) {
    const int shift = std::countr_zero(varying);
    varying &= ~(digit << shift);
    std::fill(next.begin(), next.end(), 0);
    for (const host_range& one : ranges) {
      ++next[one.begin >> shift & digit];
    }
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const host_range& one : ranges) {
      sorted[next[one.begin >> shift & digit]++] = one;
    }
    ranges.swap(sorted);
  }
}

}  // namespace

void sort_outer_first(std::vector<host_range>& ranges) {
  const auto is_done = [&] { return std::is_sorted(ranges.begin(), ranges.end(), outer_first); };
  if (ranges.size() >= radix_from && !is_done()) {
    sort_by_begin(ranges);
  }
  if (!is_done()) {
    std::sort(ranges.begin(), ranges.end(), outer_first);
  }
}

}  // namespace cbx::impl

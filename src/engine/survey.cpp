#include "engine/survey.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace cbx::impl {

void allocation_survey::sort_roughly(chunk_span chunks, role which) {
  const auto each_range = [&](auto visit) {
    for (const chunk& one : chunks) {
      if (one.size != 0) {
        visit(range{address_of(which == role::dst ? one.dst : one.src), one.size});
      }
    }
  };
  address low = last_address;
  address high = 0;
  each_range([&](range one) {
    low = std::min(low, one.begin);
    high = std::max(high, one.begin);
  });
  sorted_.clear();
  starts_.clear();
  if (low > high) {
    return;
  }
  const auto shift = std::min<address>(std::bit_width((high - low) / chunks.size()), 63);
  const std::size_t buckets = ((high - low) >> shift) + 1;
  std::uint32_t* const starts = starts_.room(buckets + 1);
  std::fill_n(starts, buckets + 1, 0);
  each_range([&](range one) { ++starts[((one.begin - low) >> shift) + 1]; });
  std::partial_sum(starts, starts + buckets + 1, starts);
  range* const sorted = sorted_.room(starts[buckets]);
  sorted_.settle(sorted + starts[buckets]);
  each_range([&](range one) { sorted[starts[(one.begin - low) >> shift]++] = one; });
}

}  // namespace cbx::impl

#include "mapping/ranges.hpp"

#include <algorithm>

#include "core/radix_sort.hpp"
#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

constexpr auto outer_first = [](const host_range& a, const host_range& b) {
  if (a.begin != b.begin) {
    return a.begin < b.begin;
  }
  return a.end != b.end ? a.end > b.end : a.index < b.index;
};

}  // namespace

void sort_outer_first(std::vector<host_range>& ranges) {
  const auto is_done = [&] { return std::is_sorted(ranges.begin(), ranges.end(), outer_first); };
  if (ranges.size() >= tuning::radix_sort_items && !is_done()) {
    std::vector<host_range> spare(ranges.size());
    const auto begin_of = [](const host_range& one) { return one.begin; };
    if (radix_sort<host_range>(ranges, spare, begin_of).data() != ranges.data()) {
      ranges.swap(spare);
    }
  }
  if (!is_done()) {
    std::sort(ranges.begin(), ranges.end(), outer_first);
  }
}

}  // namespace cbx::impl

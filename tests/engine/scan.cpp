// The vector check must stop at the very chunk that a plain loop stops at.
#include "classify/scan.hpp"

#include <random>
#include <vector>

#include "core/tuning.hpp"
#include "support/catch.hpp"

using namespace cbx::impl;

TEST_CASE("a scan ends at the first chunk that leaves a window, with exact totals") {
  const bool promised = GENERATE(false, true);
  const window dst = promised ? window{1, last_address - 1} : window{0x10000000, mib};
  const window src{0x7000000, mib};
  std::mt19937 random(1);
  for (int round = 0; round < 600; ++round) {
    const std::size_t most = std::size_t{1} << (random() % 14);
    std::vector<chunk> list(random() % 300 + 1);
    for (chunk& one : list) {
      const std::size_t size = round % 2 == 0 ? most : random() % most + 1;
      const auto offset = [&] { return random() % 50 == 0 ? mib - size : random() % (mib - size); };
      one = {pointer_to(0x10000000 + offset()), pointer_to(src.begin + offset()), size};
    }
    const std::size_t bad = random() % (list.size() + 1);
    if (bad < list.size()) {
      chunk& one = list[bad];
      const chunk faults[] = {
          {nullptr, one.src, one.size},
          {pointer_to(last_address - one.size + 1), one.src, one.size},
          {one.dst, pointer_to(src.begin - 1), one.size},
          {one.dst, pointer_to(src.begin + mib - one.size + 1), one.size},
          {one.dst, pointer_to(address_of(one.src) | address{1} << 63), one.size},
          {one.dst, one.src, 0},
          {one.dst, one.src, mib + 1},
          {one.dst, one.src, one.size | std::size_t{1} << 63},
          {one.dst, one.src, SIZE_MAX}};
      one = faults[random() % std::size(faults)];
    }
    stretch expected{list.data() + bad, 0, 0};
    for (const chunk& one : std::span(list).first(bad)) {
      expected.bytes += one.size;
      expected.largest = std::max(expected.largest, one.size);
    }
    const stretch found = scan(list.data(), list.data() + list.size(), dst, src);
    INFO("round " << round);
    REQUIRE(found.end == expected.end);
    REQUIRE(found.bytes == expected.bytes);
    REQUIRE(found.largest == expected.largest);
  }
}

TEST_CASE("workers scan each part of a long list to its own first stranger") {
  const window both{0x10000000, mib};
  std::vector<chunk> list(3 * tuning::scan_part_chunks + 10,
                          {pointer_to(both.begin), pointer_to(both.begin), 8});
  list[tuning::scan_part_chunks + 77].src = nullptr;
  list[2 * tuning::scan_part_chunks].size = 0;
  shared_scan ahead;
  ahead.scan(list, both, both, {thread_pool::near(-1), 3});
  const std::ptrdiff_t taken[] = {tuning::scan_part_chunks, 77, 0, 10};
  for (std::size_t part = 0; part < std::size(taken); ++part) {
    CHECK(ahead.of_part(part).end == &list[part * tuning::scan_part_chunks] + taken[part]);
    CHECK(ahead.of_part(part).bytes == 8 * static_cast<std::size_t>(taken[part]));
  }
}

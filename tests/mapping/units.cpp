// What the C ABI cannot show: machines that the tests do not run on, and addresses that they lack.
#include <algorithm>
#include <random>
#include <tuple>

#include "mapping/ranges.hpp"
#include "mapping/spaces.hpp"
#include "support/catch.hpp"

using namespace cbx::impl;

TEST_CASE("pageable memory is usable only with pageable access, and then remotely") {
  CHECK(device_access(0, {}, {}) == usability::none);
  CHECK(device_access(0, {.pageable_access = true}, {}) == usability::remote);
}

TEST_CASE("managed memory follows the device's attributes") {
  const region managed{.kind = space::managed, .device = 0};
  const capabilities basic{.managed_memory = true};
  const capabilities concurrent{.managed_memory = true, .concurrent_managed_access = true};
  CHECK(device_access(0, {}, managed) == usability::none);
  CHECK(device_access(0, basic, managed) == usability::native);
  CHECK(device_access(1, basic, managed) == usability::remote);
  CHECK(device_access(1, concurrent, managed) == usability::native);
}

TEST_CASE("a device cannot use its own virtual memory until it is granted access") {
  CHECK(device_access(0, {}, {.kind = space::device, .reachable = false, .device = 0}) ==
        usability::none);
  CHECK(device_access(0, {}, {.kind = space::device, .reachable = true, .device = 0}) ==
        usability::native);
}

TEST_CASE("ranges sort alike however their addresses are spread") {
  std::mt19937_64 random(1);
  const auto key = [](const host_range& one) { return std::tuple(one.begin, ~one.end, one.index); };
  for (const std::uint32_t count : {0U, 1U, 31U, 32U, 300U, 3000U}) {
    for (const address varying : {0x0UL, 0x3c0UL, 0xffff8UL, 0x7f00'0000'0ff0UL, ~0xffUL}) {
      std::vector<host_range> ranges;
      for (std::uint32_t index = 0; index < count; ++index) {
        const address begin = random() & varying;
        ranges.push_back({begin, begin + random() % 3, index, 0});
      }
      std::vector<host_range> expected = ranges;
      std::ranges::sort(expected, {}, key);
      sort_outer_first(ranges);
      CAPTURE(count, varying);
      CHECK(std::ranges::equal(ranges, expected, {}, key, key));
    }
  }
}

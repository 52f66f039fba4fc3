// The answers for machines that the tests do not run on.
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

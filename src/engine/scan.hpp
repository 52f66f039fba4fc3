// The loop that most chunks of most lists go through: how far a list stays inside known memory.
#pragma once

#include "engine/address_map.hpp"
#include "planner/sides.hpp"

namespace cbx::impl {

// Addresses that are known to be reached in one way.
struct window {
  address begin = 0;
  std::size_t size = 0;
  side how = side::device;
  // Pageable memory has no range: a chunk must start on a page that `pages` knows. All pages from
  // `solid_begin` to `solid_end` are such.
  bool paged = false;
  address_map::page_test pages{};
  address solid_begin = 0;
  address solid_end = 0;

  // False for an empty range.
  [[nodiscard]] bool holds(address at, std::size_t bytes) const {
    const std::size_t offset = at - begin;
    return offset < size && bytes - 1 < size - offset;
  }
};

struct stretch {
  const chunk* end;
  std::size_t bytes;
  std::size_t largest;
};

stretch scan(const chunk* at, const chunk* end, const window& dst, const window& src);

}  // namespace cbx::impl

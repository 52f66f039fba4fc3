// Sorts the host ranges of a mapping's variables, to show which of them lie inside which.
#pragma once

#include <vector>

#include "core/types.hpp"

namespace cbx::impl {

struct host_range {
  address begin;
  address end;
  std::uint32_t index;    // of its variable
  std::uint32_t section;  // of the block
};

// Sorts by address. A range that holds another comes before it, and equal ranges go by index.
void sort_outer_first(std::vector<host_range>& ranges);

}  // namespace cbx::impl

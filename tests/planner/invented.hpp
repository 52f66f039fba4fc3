// Invented machines for the planner.
#pragma once

#include "execute/methods.hpp"
#include "planner/chunks.hpp"

namespace cbx::test {

using namespace cbx::impl;

// Allocations of one size, a power of two, side by side.
struct allocations final : boundaries {
  explicit allocations(std::size_t each = std::size_t{1} << 40) : size(each) {}
  address end_of(address at) override { return (at | (size - 1)) + 1; }
  std::size_t size;
};

// Round figures, unlike any real machine's, so that each crossover can be worked out by hand.
inline plan_rules invented_rules() {
  return {.methods = methods::table,
          .batch = true,
          .kernel = true,
          .inline_arguments = true,
          .max_chunk = 32 * kib,
          .max_gap = 4 * kib,
          .cost = {.copy = 10,
                   .copy_next = 5,
                   .batch = 12,
                   .batch_next = 2,
                   .device_next = 8,
                   .launch = 25,
                   .link = 100,
                   .kernel_link = 50}};
}

}  // namespace cbx::test

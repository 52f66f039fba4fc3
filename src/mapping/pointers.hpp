// Checks that each variable points to the memory that its mode needs.
#pragma once

#include "engine/address_map.hpp"
#include "mapping/layout.hpp"

namespace cbx::impl {

// Returns each variable's space. Pinned memory may be called pageable. `promise` is about the
// variables in host memory, and is believed unless `check` is set.
std::vector<space> check_pointers(variable_span variables, space promise, bool check,
                                  const context& target, address_map& map);

}  // namespace cbx::impl

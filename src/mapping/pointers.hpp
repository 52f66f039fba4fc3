// Checks that each variable of a mapping points to the kind of memory that its mode needs.
#pragma once

#include "classify/pointer_cache.hpp"
#include "mapping/layout.hpp"

namespace cbx::impl {

// Returns each variable's space. Pinned memory may be called pageable. `promise` is about the
// variables in host memory, and is believed unless `check` is set.
std::vector<space> check_pointers(variable_span variables, space promise, bool check,
                                  const context& target, pointer_cache& map);

}  // namespace cbx::impl

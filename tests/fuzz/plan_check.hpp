#pragma once

#include "planner/chunks.hpp"

namespace cbx::fuzz {

// Follows each step through its waves of at most `slice` bytes, and aborts unless the plan keeps
// the rules and writes each chunk's bytes once, from their sources, and nothing else but zeros in
// `fresh`. Addresses from 2^47 up stand for staging.
void check_plan(std::span<const impl::group> groups, const impl::plan_rules& rules,
                impl::boundaries& limits, const impl::plan& steps, std::size_t slice);

}  // namespace cbx::fuzz

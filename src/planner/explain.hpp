// A plan in words.
#pragma once

#include <string>

#include "planner/plan.hpp"

namespace cbx::impl {

// One line for each step.
std::string describe(std::span<const step> steps);

}  // namespace cbx::impl

// Steps in words, for the explain calls and the debug log.
#pragma once

#include <string>

#include "planner/step.hpp"

namespace cbx::impl {

// One line, with no line end: "<what>, from <where> to <where>; <route>: <method>". It reads only
// the step's totals, and not its chunks or rows.
std::string describe(const step& work);

}  // namespace cbx::impl

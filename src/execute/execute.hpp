// Carries out the planner's steps.
#pragma once

#include "copy/call.hpp"

namespace cbx::impl {

void execute(call& self, const step& work);

}  // namespace cbx::impl

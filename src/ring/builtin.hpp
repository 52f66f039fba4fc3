// The kernel of a ring that was given none.
#pragma once

#include "backend/kernel.hpp"

namespace cbx::impl::rings {

// One kernel, whose argument is the device address of the port.
extern const kernel_image builtin_image;

}  // namespace cbx::impl::rings

// The built-in kernel, which serves a ring that was created without a launch function.
#pragma once

#include "backend/kernel.hpp"

namespace cbx::impl::rings {

// It has one kernel, whose argument is the device address of the ring's port (see memory.hpp).
extern const kernel_image builtin_image;

}  // namespace cbx::impl::rings

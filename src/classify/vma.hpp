// Asks Linux for the virtual memory area (VMA) that holds an address: one line of /proc/self/maps.
//
// The driver knows no range for pageable memory, but a VMA gives one, since device memory never
// shares a VMA with it. Registered memory may share one, though.
#pragma once

#include "core/types.hpp"

namespace cbx::impl {

// The readable VMA that holds an address. The result is empty before Linux 6.11, and without /proc.
// It takes a few microseconds.
region vma_at(address at) noexcept;

}  // namespace cbx::impl

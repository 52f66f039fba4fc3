// The driver knows no range for pageable memory, but Linux knows where its mapping ends, and device
// memory never shares a mapping with it. Registrations may, though.
#pragma once

#include "core/types.hpp"

namespace cbx::impl {

// The readable mapping that holds an address. Empty before Linux 6.11, and without /proc. Takes a
// few microseconds.
region vma_at(address at) noexcept;

}  // namespace cbx::impl

// Which executor can use which memory.
#pragma once

#include <cbx/cbx.h>

#include "core/types.hpp"

namespace cbx::impl {

// The values are the ABI's.
enum class usability : std::uint8_t { none, remote, native };

// What a device can do with memory that its own context has described.
usability device_access(int device, const capabilities& caps, const region& memory);

region region_of(const void* pointer);

// These refuse an executor, a space or a device that does not exist.
usability access_to(int executor, const void* pointer);
usability access_to(int executor, std::uint32_t kind, int device);

}  // namespace cbx::impl

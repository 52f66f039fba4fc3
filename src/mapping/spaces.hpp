// Says whether an *executor*, which is the host or one device, can use a pointer or a memory space.
#pragma once

#include <cbx/cbx.h>

#include "core/types.hpp"

namespace cbx::impl {

// CBX_ACCESS_, with the same values.
enum class usability : std::uint8_t { none, remote, native };

// How a device can use `memory`, which must have been looked up in a context of that device.
usability device_access(int device, const capabilities& caps, const region& memory);

region region_of(const void* pointer);

// These refuse an executor, a space or a device that does not exist.
usability access_to(int executor, const void* pointer);
usability access_to(int executor, std::uint32_t kind, int device);

}  // namespace cbx::impl

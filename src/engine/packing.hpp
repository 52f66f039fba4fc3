// Copies between host buffers, on one thread.
#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace cbx::impl {

enum class stores : std::uint8_t {
  cached,
  streaming,  // past the cache where the processor can: for more than the cache should hold
};

// A null source stands for zeros. The bytes are visible to other threads and devices on return.
void copy_on_host(chunk_span copies, stores how) noexcept;

}  // namespace cbx::impl

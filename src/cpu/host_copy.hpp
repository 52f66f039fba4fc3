// Copies between host buffers, on one thread.
#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace cbx::impl {

enum class stores : std::uint8_t {
  cached,
  streaming,   // past the cache, where the processor can
  last_level,  // into a last-level cache that is large enough for all staging, and else streaming
};

// A null source stands for zeros. The bytes are visible to other threads and devices on return.
void copy_on_host(chunk_span copies, stores how) noexcept;

// Staging in which each chunk has a slot of the same size.
struct slotted_chunks {
  const chunk* chunks;
  std::byte* slots;
  std::size_t slot_size;
};

// From the sources of the chunks in [first, last) to their slots, and from those to their
// destinations.
void fill_slots(const slotted_chunks& all, std::size_t first, std::size_t last,
                stores how) noexcept;
void drain_slots(const slotted_chunks& all, std::size_t first, std::size_t last,
                 stores how) noexcept;

}  // namespace cbx::impl

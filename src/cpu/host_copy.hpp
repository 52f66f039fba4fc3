// Copies between host buffers on one thread, with the kind of stores that suits the copy. Its main
// use is to fill and drain *staging*: cbx's pinned buffers, through which pageable memory travels.
#pragma once

#include <cstdint>
#include <cstring>

#include "core/tuning.hpp"

namespace cbx::impl {

enum class stores : std::uint8_t {
  cached,
  streaming,   // non-temporal stores, which bypass the cache, if the processor has them
  last_level,  // into the last-level cache if all staging fits there, and else streaming
  // Streaming, and each line of the source then leaves the core's own cache for the shared one. A
  // download through scratch slowed other kernels by 20 to 47% while cores kept its staging, and by
  // 8 to 11% with this.
  draining,
};

// How a step that writes `bytes` to the caller's host memory should store them.
constexpr stores stores_for(std::size_t bytes) {
  return bytes >= tuning::streaming_step_bytes ? stores::streaming : stores::cached;
}

// Copies one range through the cache. Small sizes are spared the call into libc.
inline void copy_cached(std::byte* dst, const std::byte* src, std::size_t size) {
  const auto copy_ends = [&]<std::size_t Size>() {
    std::memcpy(dst, src, Size);
    std::memcpy(dst + size - Size, src + size - Size, Size);
  };
  if (size > 64 || size < 4) {
    std::memcpy(dst, src, size);
  } else if (size >= 32) {
    copy_ends.operator()<32>();
  } else if (size >= 16) {
    copy_ends.operator()<16>();
  } else if (size >= 8) {
    copy_ends.operator()<8>();
  } else {
    copy_ends.operator()<4>();
  }
}

// Makes each copy. A null source writes zeros. The bytes are visible to other threads and to
// devices on return.
void copy_on_host(chunk_span copies, stores how) noexcept;

// Staging in which each chunk has a slot of the same size.
struct slotted_chunks {
  const chunk* chunks;
  std::byte* slots;
  std::size_t slot_size;
};

// For the chunks in [first, last): `fill_slots` copies their sources to their slots, and
// `drain_slots` copies their slots to their destinations.
void fill_slots(const slotted_chunks& all, std::size_t first, std::size_t last,
                stores how) noexcept;
void drain_slots(const slotted_chunks& all, std::size_t first, std::size_t last,
                 stores how) noexcept;

}  // namespace cbx::impl

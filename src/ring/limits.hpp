// Checks a ring's options, and fills in their defaults.
#pragma once

#include <cbx/cbx.h>

#include <cbx/ring/protocol.hpp>
#include <cstdint>

namespace cbx::impl::rings {

namespace wire = ring_detail;
using wire::word;

struct limits {
  explicit limits(const cbx_ring_options& options);

  std::uint32_t capacity;
  std::uint32_t max_size;
  std::uint32_t buffer_size;  // a multiple of `wire::granule`
  std::uint32_t threads;
  std::int64_t idle_us;  // negative for never
};

// Counters wrap, so they are compared by their difference.
constexpr bool precedes(word a, word b) { return static_cast<std::int64_t>(a - b) < 0; }

}  // namespace cbx::impl::rings

// The access-order table: how each side of a chunk may be reached.
#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace cbx::impl {

enum class side : std::uint8_t {
  device,      // in stream order, by any mover
  far_device,  // in stream order, by driver copies alone
  pinned,
  far_pinned,
  at_call,    // host memory that the calling thread reads or fills before it returns
  in_stream,  // host memory that a host function reads or fills
};
inline constexpr std::size_t side_count = 6;

constexpr bool on_device(side s) { return s == side::device || s == side::far_device; }
constexpr bool is_far(side s) { return s == side::far_device || s == side::far_pinned; }
constexpr bool is_staged(side s) { return s == side::at_call || s == side::in_stream; }

enum class role : std::uint8_t { dst, src };

constexpr const char* name_of(role r) { return r == role::dst ? "dst" : "src"; }

struct access_rules {
  order when = order::automatic;
  route preferred = route::automatic;
  bool synchronous = false;  // as in `capabilities`
  bool capturing = false;
};

constexpr side side_of(space kind, bool reachable, role which, const access_rules& rules) {
  if (!is_host(kind)) {
    return reachable ? side::device : side::far_device;
  }
  const order when = rules.capturing && rules.when == order::any ? order::stream : rules.when;
  // Runs form wherever the order lets the host side be touched during the call.
  const bool coalescing = rules.preferred == route::coalesce;
  if (rules.synchronous && !coalescing && rules.preferred != route::kernel) {
    return side::pinned;
  }
  if (kind == space::pinned) {
    const bool early = when == order::during_call || (when == order::any && coalescing);
    if (which == role::src && early) {
      return side::at_call;
    }
    return reachable ? side::pinned : side::far_pinned;
  }
  // A caller who allows any order would rather not wait for the stream.
  const bool late =
      when == order::stream || (when == order::any && which == role::dst && !coalescing);
  return late ? side::in_stream : side::at_call;
}

// A graph can own a copy of what was read during the call, but only if that was asked for.
constexpr bool can_capture(side how, role which, order when) {
  return how != side::at_call || (which == role::src && when == order::during_call);
}

}  // namespace cbx::impl

// The access table. From a pointer's memory space and the call's access order, it gives the *access
// mode*: who may touch that memory, and when. It is the table of orders in cbx.h, as code.
#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace cbx::impl {

enum class access_mode : std::uint8_t {
  // The GPU uses the first four where they lie, in stream order. The `driver_only` ones are memory
  // that kernels cannot use at its address, so only driver copies can move it.
  device,
  driver_only_device,
  pinned,
  driver_only_pinned,
  // The CPU copies the last two to or from staging, which is cbx's own pinned memory: before the
  // call returns, or in stream order.
  during_call,
  in_stream,
};
inline constexpr std::size_t access_mode_count = 6;

constexpr bool on_device(access_mode s) {
  return s == access_mode::device || s == access_mode::driver_only_device;
}
constexpr bool is_driver_only(access_mode s) {
  return s == access_mode::driver_only_device || s == access_mode::driver_only_pinned;
}
constexpr bool is_staged(access_mode s) {
  return s == access_mode::during_call || s == access_mode::in_stream;
}

enum class role : std::uint8_t { dst, src };

constexpr const char* name_of(role r) { return r == role::dst ? "dst" : "src"; }

struct access_rules {
  order when = order::automatic;
  route preferred = route::automatic;
  bool synchronous = false;  // as in `capabilities`
  bool capturing = false;
};

constexpr access_mode access_of(space kind, bool reachable, role which, const access_rules& rules) {
  if (!is_host(kind)) {
    return reachable ? access_mode::device : access_mode::driver_only_device;
  }
  const order when = rules.capturing && rules.when == order::any ? order::stream : rules.when;
  // To coalesce chunks the CPU must pack them, so that route touches host memory during the call
  // wherever the order allows it.
  const bool coalescing = rules.preferred == route::coalesce;
  if (rules.synchronous && !coalescing && rules.preferred != route::kernel) {
    return access_mode::pinned;
  }
  if (kind == space::pinned) {
    const bool early = when == order::during_call || (when == order::any && coalescing);
    if (which == role::src && early) {
      return access_mode::during_call;
    }
    return reachable ? access_mode::pinned : access_mode::driver_only_pinned;
  }
  // A caller who allows any order would rather not wait for the stream.
  const bool late =
      when == order::stream || (when == order::any && which == role::dst && !coalescing);
  return late ? access_mode::in_stream : access_mode::during_call;
}

// Whether a graph can capture an access. It cannot fill memory during the call. It can keep a copy
// of a source that was read during the call, but only if the caller asked for that order.
constexpr bool can_capture(access_mode how, role which, order when) {
  return how != access_mode::during_call || (which == role::src && when == order::during_call);
}

}  // namespace cbx::impl

// The rules for freeing memory from a context's stream-ordered pool, which mappings and
// cbx_alloc_async share.
#pragma once

#include "backend/backend.hpp"
#include "core/error.hpp"

namespace cbx::impl {

// What must be remembered of an allocation to free it.
struct pool_origin {
  int device = 0;
  bool captured = false;

  // The context to free in. A default stream means the thread's current context if it has one, and
  // else the memory's own device.
  [[nodiscard]] context& context_of(cbx_stream stream) const {
    return active_backend().context_of(stream, device, {});
  }

  // Refuses to capture the free of memory that was allocated outside capture. The driver might
  // answer that by invalidating the capture.
  void check_can_free(bool capturing) const {
    if (capturing && !captured) {
      fail(CBX_ERROR_UNSUPPORTED,
           "the stream is capturing, and a graph cannot free memory that was allocated outside "
           "capture");
    }
  }
};

}  // namespace cbx::impl

// Memory from a context's stream-ordered pool.
#pragma once

#include "backend/backend.hpp"
#include "core/error.hpp"

namespace cbx::impl {

// What must be remembered of an allocation to free it.
struct pool_origin {
  int device = 0;
  bool captured = false;

  // A default stream is that of the memory's own device, unless the thread has a context.
  [[nodiscard]] context& context_of(cbx_stream stream) const {
    return active_backend().context_of(stream, device, {});
  }

  // The driver might answer by invalidating the capture.
  void check_can_free(bool capturing) const {
    if (capturing && !captured) {
      fail(CBX_ERROR_UNSUPPORTED,
           "the stream is capturing, and a graph cannot free memory that was allocated outside "
           "capture");
    }
  }
};

}  // namespace cbx::impl

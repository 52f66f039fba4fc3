// A mapping's device block, from the stream-ordered pool by way of a few spares.
//
// The pool's two calls are a third of the time of a small mapping (4 to 12 microseconds on an
// H200). So a small block is kept for the stream that last used it, in which it is free at once.
#pragma once

#include "backend/backend.hpp"

namespace cbx::impl {

struct device_block {
  void* memory = nullptr;
  std::size_t size = 0;
  context* cached_in = nullptr;  // null for one that cannot become a spare
  cbx_event last_use = nullptr;
};

// These two are in stream order, and do not wait.
device_block take_block(context& target, std::size_t size, cbx_stream stream, bool capturing);
void give_block_back(context& target, device_block block, cbx_stream stream);

// Frees every spare whose stream is done with it.
void trim_block_cache();

}  // namespace cbx::impl

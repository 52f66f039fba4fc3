// Allocates the device blocks of mappings from the stream-ordered pool, with a small cache in
// front.
//
// Allocating from the pool and freeing to it are a third of the time of a small mapping (4 to 12
// microseconds on an H200). So a small block is kept as a *spare* for the stream that last used it.
// That stream can use it again at once, without waiting.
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

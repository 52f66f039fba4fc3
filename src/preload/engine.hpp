// libcbx.so.1, which is opened when the first copy is about to be taken.
#pragma once

#include "preload/copies.hpp"

namespace cbx::impl::preload {

// Whether the engine is ready. The first call opens it, and tries it on some device memory of the
// current context. Other threads do not wait for that, and get false.
bool start_engine(address device_memory);

// These need a started engine, and return false if it fails. The driver can then do the whole copy
// again: whatever was queued comes earlier in the stream, and writes the same bytes.
bool load_kernels(CUstream stream);
bool copy_by_engine(const batch& list, space to, space from, bool with_kernels);

}  // namespace cbx::impl::preload

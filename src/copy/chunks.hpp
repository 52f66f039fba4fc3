// Copying a list of chunks: classify it, plan it, and submit the steps.
#pragma once

#include "copy/call.hpp"

namespace cbx::impl {

// Checks and plans a list, and queues nothing. The steps refer to the list and to the call's
// workspace, and last until the next list is planned.
std::span<const step> plan_chunks(call& self, chunk_span chunks, const item_names& names = {});

// Plans and submits a list that the call has already counted and checked.
void submit_chunks(call& self, chunk_span chunks);

void copy_chunks(call& self, chunk_span chunks);

// A short cut for one ordinary chunk with default options, which goes straight to the driver. With
// cold caches the general path's code alone costs microseconds. False if nothing was done.
bool try_lone_copy(const chunk& only, const caller& from);

}  // namespace cbx::impl

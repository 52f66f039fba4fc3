// Copying a list of chunks: classify, plan, execute.
#pragma once

#include "copy/call.hpp"

namespace cbx::impl {

plan_rules rules_of(const call& self);

// Checks and plans a list, and adds its size to the call's outcome. Queues nothing. The steps refer
// to the list and to the call's workspace.
std::span<const step> plan_chunks(call& self, chunk_span chunks);

void copy_chunks(call& self, chunk_span chunks);

// Hands an ordinary chunk with default options straight to the driver. That is what the planner
// would choose, but with cold caches its code alone costs microseconds. False if nothing was done.
bool try_lone_copy(const chunk& only, cbx_stream stream, outcome& result);

// Loads the kernels and allocates the first staging.
void warm_up(cbx_stream stream);

}  // namespace cbx::impl

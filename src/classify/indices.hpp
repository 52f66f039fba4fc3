// Checks the arguments that a kernel may read straight from the caller's memory: index lists, and
// lists of chunks on the device.
#pragma once

#include "classify/pointer_cache.hpp"
#include "describe/patterns.hpp"

namespace cbx::impl {

// Finds where a call's indices are, checks those on the host against the classified tensors, and
// gives the tensors their indices and number of rows. With `keep`, host lists are copied.
void resolve_indices(const cbx_indices& indices, bool keep, pattern_set& tensors,
                     pointer_cache& pointers);

// Refuses events that are null, or that do not divide the tensor pairs into equal groups.
std::span<const cbx_event> checked_events(const cbx_indices& indices, const pattern_set& tensors);

// For indices on the device: refuses tensors that a kernel cannot use in place.
void need_reachable_tensors(const pattern_set& tensors);

// Refuses a range that is misaligned, too short, or out of the reach of kernels. Returns its space.
space need_reachable(const void* pointer, std::size_t size, std::size_t alignment, const char* name,
                     pointer_cache& pointers);

}  // namespace cbx::impl

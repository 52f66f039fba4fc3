// Checks the arguments that a kernel may read straight from the caller's memory: index lists, and
// lists of chunks on the device.
#pragma once

#include "classify/pointer_cache.hpp"
#include "describe/patterns.hpp"

namespace cbx::impl {

// Finds where a call's indices are, checks those on the host against the classified tensors, and
// gives the tensors their number of rows.
row_indices resolve_indices(const cbx_indices& indices, pattern_set& tensors,
                            pointer_cache& pointers);

// For indices on the device: refuses tensors that a kernel cannot use in place.
void need_reachable_tensors(const pattern_set& tensors);

// Refuses a range that is misaligned, too short, or out of the reach of kernels.
void need_reachable(const void* pointer, std::size_t size, std::size_t alignment, const char* name,
                    pointer_cache& pointers);

}  // namespace cbx::impl

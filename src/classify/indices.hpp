// Descriptions that live in the caller's memory: index lists, and lists of chunks on the device.
#pragma once

#include "copy/call.hpp"
#include "planner/row_tables.hpp"

namespace cbx::impl {

// Checks a call's indices against classified tensors, and gives those their number of rows.
row_indices resolve_indices(call& self, const cbx_indices& indices, pattern_set& tensors);

void copy_device_list(call& self, const chunk* chunks, const std::uint64_t* count,
                      std::size_t capacity);

}  // namespace cbx::impl

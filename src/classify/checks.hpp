// The slow checks that CBX_FLAG_CHECK turns on. They find false promises of a memory space, and
// ranges that overlap.
#pragma once

#include "classify/pointer_cache.hpp"
#include "describe/patterns.hpp"
#include "describe/request.hpp"

namespace cbx::impl {

// Refuses a range that is not wholly of the promised space, or runs past its device allocation.
void check_promise(address begin, std::size_t size, role which, space promise,
                   pointer_cache& pointers, const item& owner);

// These refuse a false promise, overlapping destinations, a destination that overlaps a source, and
// a source inside `fresh`. Null and wrapping ranges must have been refused already.
void check_chunks(chunk_span chunks, const request& asked, pointer_cache& pointers);
// This leaves the patterns' promises to `classify_patterns`, and cannot see the rows that indices
// on the device select.
void check_rows(const pattern_set& set, const request& asked, pointer_cache& pointers);

}  // namespace cbx::impl

// Copying patterns: classify, choose a way for each, move.
#pragma once

#include "execute/row_movers.hpp"

namespace cbx::impl {

// Finds each pattern's sides, and refuses one that runs past its allocation. Queues nothing.
void classify_patterns(call& self, pattern_set& set);

// The checks of CBX_FLAG_CHECK on every row, where the host knows the rows.
void check_rows(const call& self, const pattern_set& set, const row_indices& indices);

// Takes the next step off the front of classified patterns. Steps that wait for the stream come
// last.
shape_step take_step(call& self, std::span<const pattern>& rest, const pattern_set& set,
                     const row_indices& indices);

// Moves classified patterns, and counts them in the call's outcome.
void copy_patterns(call& self, std::span<const pattern> patterns, const pattern_set& set,
                   const row_indices& indices, shape_workspace& scratch);

// Where the patterns lie, as hints for the device of a default stream.
chunk_span hints_from(const pattern_set& set, buffer<chunk>& storage);

// Shapes make no use of `fresh`: a batch of rows cannot know what the others cover.
request without_fresh(request asked);

}  // namespace cbx::impl

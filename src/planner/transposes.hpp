// Describes a pattern of very short rows anew, for backend/kernels/transpose.hpp. Its rows become
// the long ranges that are contiguous on one side: the side across the bus, or else the
// destination.
#pragma once

#include <optional>

#include "core/tuning.hpp"
#include "describe/patterns.hpp"

namespace cbx::impl {

struct transposed_rows {
  kernels::shape_record rows;  // with their tiling
  kernels::element_walk walk;
  bool has_rest;
};

// A quick test, which every pattern that can be transposed passes.
inline bool is_narrow(const pattern& one) {
  return one.form.row_size < tuning::wide_row_bytes &&
         (on_device(one.dst_access) || on_device(one.src_access));
}

// For a narrow pattern. Nothing, if it would not gain. Very long ranges are cut into rows of one
// size. If that leaves shorter ones, the result `has_rest`, and `rest` asks for those.
std::optional<transposed_rows> transposed(const pattern& one, const pattern_set& set,
                                          bool rest = false);

}  // namespace cbx::impl

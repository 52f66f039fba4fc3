// Decides where each variable of a mapping lies in the mapping's one block of device memory. It
// uses no back end and no global state.
#pragma once

#include <cbx/cbx.h>

#include <vector>

#include "core/error.hpp"
#include "core/types.hpp"

namespace cbx::impl {

using variable_span = std::span<const cbx_variable>;

inline constexpr std::size_t table_entry_size = sizeof(std::uint64_t);
inline constexpr std::size_t pool_alignment = 256;

inline item variable_item(std::size_t index) { return {"variable", index}; }

// CBX_MAP_TO and CBX_MAP_FROM, as bits.
constexpr unsigned directions_of(const cbx_variable& one) {
  return one.kind <= CBX_MAP_TOFROM ? one.kind : 0;
}

// Whether a variable has both a host copy and a device copy, between which an update can move it.
inline bool has_two_copies(const cbx_variable& one) {
  return one.ptr != nullptr && one.size != 0 && one.kind != CBX_MAP_VALUE &&
         one.mode != CBX_POINTER_DEVICE;
}

struct layout_rules {
  bool table = false;         // a table of addresses is wanted; CBX_MAP_VALUE forces one
  std::size_t max_chunk = 0;  // the two thresholds of coalescing
  std::size_t max_gap = 0;
};

struct layout {
  // The offset of a variable that has no place in the block: a device pointer that is passed
  // through, or an empty variable that lies inside no other.
  static constexpr std::size_t nowhere = SIZE_MAX;

  std::vector<std::size_t> offsets;   // of each variable
  std::vector<std::uint32_t> copies;  // the variables that have two copies, by rising offset
  std::size_t table_size = 0;         // the table is at the start of the block
  std::size_t size = 0;
  std::size_t alignment = pool_alignment;
};

// Refuses whatever can be seen to be wrong without asking where a pointer points.
layout lay_out(variable_span variables, const layout_rules& rules);

}  // namespace cbx::impl

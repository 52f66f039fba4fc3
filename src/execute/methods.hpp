// The table of methods. To add one, define it in a new file in methods/ and add its row here.
#pragma once

#include "planner/method.hpp"

namespace cbx::impl::methods {

// Where two methods cost the same, the earlier is chosen.
// clang-format off
#define CBX_METHODS(X)                                                                    \
  /* Chunks. */                                                                           \
  X(cpu_chunks) X(driver_pageable) X(driver_copies) X(driver_batch)                       \
  X(inline_bytes) X(inline_offsets) X(inline_table) X(offset_table) X(chunk_table)        \
  X(staged_slots) X(staged_table) X(staged_scratch)                                       \
  /* Runs. */                                                                             \
  X(short_run) X(run_copies) X(run_batch)                                                 \
  /* Rows. */                                                                             \
  X(cpu_rows) X(planes) X(row_kernel) X(staged_row_kernel) X(staged_row_scratch)          \
  X(staged_row_batch) X(staged_row_copies)                                                \
  /* Lists on the device, and events. */                                                  \
  X(device_list_kernel) X(event_record)
// clang-format on

#define CBX_DECLARE(name) extern const method name;
CBX_METHODS(CBX_DECLARE)
#undef CBX_DECLARE

#define CBX_ROW(name) &(name),
inline constexpr const method* table[] = {CBX_METHODS(CBX_ROW)};
#undef CBX_ROW

}  // namespace cbx::impl::methods

// Copies beside compute on another stream: what bulk copies cost it, and how long short lists wait.
#include "harness/busy_row.hpp"

namespace bench {
namespace {

std::vector<row> busy_rows() {
  const std::vector<call> every_call{plain_call, plan_call, graph_call, device_list_call};
  return {
      busy_row({up_pinned, 4096, 4 * kib}, every_call),
      busy_row({down_pinned, 4096, 4 * kib}, every_call),
      busy_row({up_pageable, 4096, 4 * kib}, {plain_call}),
      busy_row({down_pageable, 4096, 4 * kib}, {plain_call}),
      busy_row({up_pinned, 8192, kib}, {plain_call}),
      busy_row({.way = down_pinned, .count = 3001, .size = 5001, .odd = true}, {plain_call}),
      busy_row({.way = up_pageable, .count = 701, .size = 20'011, .odd = true}, {plain_call}),
      busy_row({up_pinned, 48, mib}, {plain_call}),
      busy_row({down_pinned, 6000, 2000, layout::view}, {plain_call}),
      busy_row({up_pinned, 2048, 16 * kib, layout::indexed, 32}, {plain_call}),
      busy_row({down_pinned, 768, 32 * kib, layout::indexed, 32}, {plain_call}),
      busy_row({up_pinned, 8, 4 * kib}, {plain_call}),
      busy_row({down_pinned, 64, kib}, {plain_call}),
      outside_check(busy_row({up_pageable, 16, 256}, {plain_call})),
  };
}

const family busy{"busy", "copies beside a GPU full of compute", runs::in_check, busy_rows};

}  // namespace
}  // namespace bench

// The copy call: its headline rows, the grid on which it must never be slower, and sweeps.
#include "harness/copy_row.hpp"

namespace bench {
namespace {

using judge = std::function<void(result&)>;

constexpr call single_range_call{.single_range = true};

judge faster(double factor, const char* peer = "driver") {
  return [=](result& out) { out.expect_faster("cbx", peer, factor); };
}

judge within(double factor, const char* peer, double plus_us = 0) {
  return [=](result& out) { out.expect_within("cbx", peer, factor, plus_us); };
}

row cold_row(size_t size, double promised_factor, double plain_factor) {
  return copy_row({.way = up_pageable, .count = 4096, .size = size, .cold = true},
                  {plain_call, promised_call}, [=](result& out) {
                    out.expect_faster("cbx", "driver", plain_factor);
                    out.expect_faster("promised", "driver", promised_factor);
                  });
}

std::vector<row> headline_rows() {
  return {
      copy_row({up_pageable, 1, 64}, {plain_call}, within(1.1, "driver", 1)),
      copy_row({up_pageable, 16, 32}, {plain_call}, within(1.25, "launch")),
      copy_row({up_pageable, 256, 64}, {plain_call}, faster(10)),
      copy_row({up_pageable, 4096, 64}, {plain_call}, faster(45)),
      cold_row(kib, 14, 4),
      cold_row(4 * kib, 9, 4),
      cold_row(32 * kib, 7, 6),
      copy_row({up_pageable, 1, gib}, {single_range_call}, faster(5)),
      copy_row({up_pinned, 256, 4 * kib}, {plain_call}, faster(10)),
      copy_row({up_pinned, 4096, 4 * kib}, {plain_call}, within(1.15, "limit")),
      copy_row({.way = up_pinned, .count = 4096, .size = 4 * kib, .separate = true},
               {plain_call, promised_call},
               [](result& out) {
                 out.expect_faster("cbx", "driver", 8);
                 out.expect_within("promised", "limit", 1.2);
               }),
      copy_row({.way = up_pinned, .count = 4096, .size = 4093, .odd = true}, {plain_call},
               within(1.25, "limit")),
      copy_row({.way = up_pinned, .count = 4096, .size = 256 * kib, .smallest = 8}, {plain_call},
               within(1.2, "limit")),
      copy_row({up_pinned, 128, mib}, {plain_call}, within(1.05, "driver")),
      copy_row({down_pinned, 4096, 4 * kib}, {plain_call}, within(1.2, "limit")),
      copy_row({down_pageable, 4096, kib}, {plain_call, promised_call},
               [](result& out) { out.expect_faster("promised", "driver", 40); }),
      copy_row({down_pageable, 1, gib}, {single_range_call}, faster(3)),
      copy_row({on_device, 4096, kib}, {plain_call}, faster(2, "CUB")),
  };
}

// Calls on the legacy default stream meet the same peers, which run on a stream of their own.
std::vector<row> grid_rows() {
  std::vector<row> rows;
  for (const direction& way : all_directions) {
    for (const size_t count : {1U, 2U, 4U, 16U, 64U, 256U, 4096U, 65536U}) {
      for (const size_t size :
           {size_t{8}, size_t{64}, kib, 4 * kib, 32 * kib, 256 * kib, 4 * mib}) {
        if (count * size <= 512 * mib) {
          rows.push_back(
              copy_row({way, count, size}, {plain_call, legacy_call}, expect_never_slower));
        }
      }
    }
  }
  return rows;
}

// Shapes between the grid's, so that tuning cannot fit the grid alone.
std::vector<row> odd_rows() {
  std::vector<row> rows;
  for (const direction& way : all_directions) {
    for (const shape& form : {shape{way, 3, 700'001},
                              {way, 7, 100},
                              {way, 11, 70'000},
                              {.way = way, .count = 37, .size = 5001, .odd = true},
                              {.way = way, .count = 613, .size = 20'000, .smallest = 1},
                              {way, 1001, 333}}) {
      rows.push_back(copy_row(form, {plain_call}, expect_never_slower));
    }
  }
  return rows;
}

std::vector<row> sweep_rows() {
  std::vector<row> rows;
  for (const direction& way : all_directions) {
    for (size_t size = 16; size <= 4 * mib; size *= 4) {
      rows.push_back(copy_row({way, std::min<size_t>(4096, 64 * mib / size), size}, {plain_call}));
    }
  }
  return rows;
}

const family headline{"copy", "the headline workloads", runs::by_default, headline_rows};
const family grid{"grid", "never slower than the driver, on any stream", runs::in_check, grid_rows};
const family odd{"odd", "counts, sizes and addresses off the grid", runs::in_check, odd_rows};
const family sweep{"sweep", "speed against chunk size, for the plot", runs::on_request, sweep_rows};

}  // namespace
}  // namespace bench

// Lists of chunks on an idle GPU: the headline rows, a grid of counts and sizes, and sweeps.
#include "harness/copy_row.hpp"
#include "harness/targets.hpp"

namespace bench {
namespace {

constexpr call single_range_call{.single_range = true};

// The usual times are those of release 1.0 on an H100.
row headline_row(const shape& form, double us, const char* peer, double peer_us, double room) {
  return copy_row(form, {form.count == 1 ? single_range_call : plain_call},
                  holds_its_speed({{"cbx", us, peer, peer_us, room}}));
}

// On some hosts the copy engines are over 10% slower than a kernel, and the limit alone would then
// hide a loss. So the plain kernel is a second yardstick.
row kernel_row(const shape& form, double us, double limit_us, double plain_us) {
  return copy_row(form, {plain_call},
                  holds_its_speed({{"cbx", us, "limit", limit_us, room::bus},
                                   {"cbx", us, "plain", plain_us, room::bus}}));
}

row promised_row(const shape& form, double us, double promised_us, double driver_us) {
  return copy_row(form, {plain_call, promised_call},
                  holds_its_speed({{"cbx", us, "driver", driver_us, room::cpu},
                                   {"promised", promised_us, "driver", driver_us, room::cpu}}));
}

// Up to four chunks leave cbx nothing to gain, so it must only stay close to the driver.
row few_chunks_row(const shape& form) {
  return copy_row(form, {plain_call}, holds_its_speed({}, [](result& out) {
                    out.expect_within(out.at("cbx"), "driver", 1.5);
                  }));
}

shape cold_list(size_t size) {
  return {.way = up_pageable, .count = 4096, .size = size, .cold = true};
}

std::vector<row> headline_rows() {
  return {
      few_chunks_row({up_pageable, 1, 64}),
      on_legacy_stream(few_chunks_row({up_pinned, 4, 4 * kib})),
      headline_row({up_pageable, 16, 32}, 13.8, "launch", 10.2, room::latency),
      headline_row({up_pageable, 256, 64}, 22.8, "driver", 294, room::cpu),
      headline_row({up_pageable, 4096, 64}, 72, "driver", 4503, room::cpu),
      promised_row(cold_list(kib), 286, 269, 5810),
      promised_row(cold_list(4 * kib), 591, 570, 7466),
      promised_row(cold_list(32 * kib), 3404, 3196, 24'854),
      headline_row({up_pageable, 1, gib}, 24'851, "driver", 136'177, room::cpu),
      headline_row({up_pinned, 256, 4 * kib}, 48.8, "limit", 32, room::latency),
      kernel_row({up_pinned, 4096, 4 * kib}, 370, 352, 370),
      copy_row({.way = up_pinned, .count = 4096, .size = 4 * kib, .separate = true},
               {plain_call, promised_call},
               holds_its_speed({{"cbx", 897, "driver", 7242, room::cpu},
                                {"promised", 369, "limit", 353, room::bus},
                                {"promised", 369, "plain", 369, room::bus}})),
      headline_row({.way = up_pinned, .count = 4096, .size = 4093, .odd = true}, 389, "limit", 351,
                   room::bus),
      headline_row({.way = up_pinned, .count = 4096, .size = 256 * kib, .smallest = 8}, 2150,
                   "limit", 2118, room::bus),
      headline_row({up_pinned, 128, mib}, 2836, "limit", 2749, room::bus),
      kernel_row({down_pinned, 4096, 4 * kib}, 347, 336, 353),
      promised_row({down_pageable, 4096, kib}, 162, 157, 32'051),
      headline_row({down_pageable, 1, gib}, 21'050, "driver", 95'467, room::cpu),
      headline_row({on_device, 4096, kib}, 25.6, "limit", 12.4, room::cpu),
  };
}

std::vector<row> grid_rows() {
  std::vector<row> rows;
  for (const direction& way : all_directions) {
    for (const size_t count : {1U, 2U, 4U, 16U, 64U, 256U, 4096U, 65536U}) {
      for (const size_t size :
           {size_t{8}, size_t{64}, kib, 4 * kib, 32 * kib, 256 * kib, 4 * mib}) {
        if (count * size <= 512 * mib) {
          rows.push_back(copy_row({way, count, size}, {plain_call}));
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
      rows.push_back(copy_row(form, {plain_call}));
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
const family grid{"grid", "every direction, count and size", runs::on_request, grid_rows};
const family odd{"odd", "counts, sizes and addresses off the grid", runs::on_request, odd_rows};
const family sweep{"sweep", "speed against chunk size, for the plot", runs::on_request, sweep_rows};

}  // namespace
}  // namespace bench

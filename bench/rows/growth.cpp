// Time grows no faster than the list, and pinned memory does not grow with it.
#include "harness/copy_row.hpp"

namespace bench {
namespace {

constexpr size_t chunk_size = 32;

void measure_growth(session& bench, const direction& way, result& out) {
  const size_t most = bench.gpu() ? 10'000'000 : 10'000;
  double previous_us = 0;
  for (size_t count = 10; count <= most; count *= 10) {
    workload load(bench, {way, count, chunk_size});
    timing time = bench.race({cbx_entry(bench, load, plain_call)}).front();
    time.name = std::to_string(count);
    out.timings.push_back(time);
    if (previous_us != 0) {
      out.expect_at_most(text("time for %zu over time for %zu", count, count / 10),
                         time.us / previous_us, 15);
    }
    previous_us = time.us;
  }
  cbx_counters counters{};
  counters.struct_size = sizeof counters;
  require(cbx_counters_get(&counters));
  const size_t cap = parse_size(setting_value("CBX_STAGING_LIMIT_DEV_0"));
  out.expect_at_most("MiB of staging", static_cast<double>(counters.staging_bytes) / mib,
                     static_cast<double>(cap) / mib);
}

std::vector<row> growth_rows() {
  std::vector<row> all;
  all.reserve(all_directions.size());
  for (const direction& way : all_directions) {
    all.push_back({text("%s N x %zu B", way.name, chunk_size),
                   [way](session& bench, result& out) { measure_growth(bench, way, out); }});
  }
  return all;
}

const family growth{"growth", "from ten chunks to ten million", runs::in_check, growth_rows};

}  // namespace
}  // namespace bench

// How the time and the staging memory grow with the length of the list.
#include "harness/copy_row.hpp"

namespace bench {
namespace {

constexpr size_t chunk_size = 32;

void measure_growth(session& bench, const direction& way, result& out) {
  const size_t most = bench.gpu() ? 10'000'000 : 10'000;
  for (size_t count = 10; count <= most; count *= 10) {
    workload load(bench, {way, count, chunk_size});
    const std::string name = std::to_string(count);
    for (timing& time : race(bench, cbx_entries(bench, load, {{.name = name.c_str()}}))) {
      out.timings.push_back(std::move(time));
    }
  }
  cbx_counters counters{};
  counters.struct_size = sizeof counters;
  require(cbx_counters_get(&counters));
  const size_t cap = parse_size(setting_value("CBX_STAGING_LIMIT_DEV_0"));
  out.figures = {{"staging", static_cast<double>(counters.staging_bytes) / mib, "MiB"},
                 {"its cap", static_cast<double>(cap) / mib, "MiB"}};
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

const family growth{"growth", "from ten chunks to ten million", runs::on_request, growth_rows};

}  // namespace
}  // namespace bench

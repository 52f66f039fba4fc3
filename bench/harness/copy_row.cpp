#include "harness/copy_row.hpp"

#include <algorithm>

#include "harness/peers.hpp"

namespace bench {
namespace {

// With no GPU the rows only show that cbx works, which need not take gigabytes.
constexpr size_t most_bytes_on_host = 16 * mib;
// Above this an empty launch says nothing about the copy.
constexpr size_t most_bytes_beside_launch = 64 * kib;

row idle_row(const shape& form, const std::vector<call>& calls, bool all_peers, judge targets) {
  const auto run = [=](session& bench, result& out) {
    if (bench.on_host() && !bench.full &&
        form.count * form.size + form.large > most_bytes_on_host) {
      out.skipped = "large, and there is no GPU (--full runs it)";
      return;
    }
    workload load(bench, form);
    race_copy(bench, load, calls,
              all_peers && bench.with_peers ? list_peers(bench, load) : std::vector<contender>{},
              out);
  };
  return {form.name(), run, std::move(targets)};
}

}  // namespace

void race_copy(session& bench, workload& load, const std::vector<call>& calls,
               const std::vector<contender>& peers, result& out) {
  out.count = load.chunks().size();
  out.bytes = load.bytes();
  std::vector<contender> contenders = cbx_entries(bench, load, calls);
  if (!bench.gpu() && std::ranges::any_of(calls, &call::graph)) {
    out.skipped = "graphs are timed on a GPU only";
  }
  if (contenders.empty()) {
    return;
  }
  contenders.insert(contenders.end(), peers.begin(), peers.end());
  if (bench.gpu()) {
    contenders.push_back(limit_peer(bench, load.form().way, load.bytes()));
    if (load.bytes() <= most_bytes_beside_launch) {
      contenders.push_back(launch_peer(bench));
    }
  }
  out.timings = race(bench, contenders);
}

row copy_row(const shape& form, const std::vector<call>& calls, judge targets) {
  return idle_row(form, calls, true, std::move(targets));
}

row limit_row(const shape& form, const std::vector<call>& calls, judge targets) {
  return idle_row(form, calls, false, std::move(targets));
}

}  // namespace bench

#include "core/counters.hpp"

#include <array>
#include <atomic>

#include "core/types.hpp"

namespace cbx::impl {
namespace {

// Threads count in separate shards, so that they share no cache line. The counters of memory held
// now are all in the first shard, so that a reader never sees a release without its allocation.
struct alignas(cache_line) shard {
  cbx_counters values{};
};
constinit std::array<shard, 32> shards{};

cbx_counters& own_shard() noexcept {
  static constinit std::atomic<std::size_t> threads{0};
  static constinit thread_local cbx_counters* mine = nullptr;
  if (mine == nullptr) {
    mine = &shards[threads++ % shards.size()].values;
  }
  return *mine;
}

void add(std::uint64_t& total, std::uint64_t amount) noexcept {
  if (amount != 0) {
    __atomic_fetch_add(&total, amount, __ATOMIC_RELAXED);
  }
}

}  // namespace

void count(std::uint64_t cbx_counters::*field, std::uint64_t amount) noexcept {
  add(shards[0].values.*field, amount);
}

void count_call(const cbx_report& report, bool failed, std::uint64_t chunks,
                std::uint64_t bytes) noexcept {
  cbx_counters& totals = own_shard();
  add(totals.calls, 1);
  add(totals.failed_calls, failed ? 1 : 0);
  add(totals.chunks, failed ? 0 : chunks);
  add(totals.bytes, failed ? 0 : bytes);
  add(totals.transfers, report.transfers);
  add(totals.batch_calls, report.batch_calls);
  add(totals.kernel_launches, report.kernel_launches);
  add(totals.runs, report.runs);
  add(totals.coalesced_chunks, report.coalesced_chunks);
  add(totals.staged_bytes, report.staged_bytes);
}

cbx_counters read_counters() noexcept {
  using c = cbx_counters;
  cbx_counters sum{};
  for (const auto field :
       {&c::calls, &c::failed_calls, &c::chunks, &c::bytes, &c::transfers, &c::batch_calls,
        &c::kernel_launches, &c::runs, &c::coalesced_chunks, &c::staged_bytes, &c::staging_waits,
        &c::staging_bytes, &c::graph_bytes, &c::scratch_bytes}) {
    for (const shard& part : shards) {
      sum.*field += __atomic_load_n(&(part.values.*field), __ATOMIC_RELAXED);
    }
  }
  return sum;
}

}  // namespace cbx::impl

// Chunks and runs go to the driver's copy engines: one call for each, or many in a batch call.
#include "execute/chunk_waves.hpp"
#include "execute/methods.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

template <bool Batch>
class driver_waves final : public chunk_waves {
 public:
  using chunk_waves::chunk_waves;

  void submit(std::size_t lane) override {
    const wave& one = wave_in(lane);
    out_.transfer(one.transfers.view(), Batch);
    out_.result().report.runs += one.runs;
    out_.result().report.coalesced_chunks += one.coalesced_chunks;
  }
};

template <bool Batch>
[[gnu::hot]] void copy_by_driver(stream_queue& out, const step& work) {
  work.staged() ? driver_waves<Batch>(out, work).run() : out.transfer(work.chunks, Batch);
}

[[gnu::hot]] bool is_for_gpu(const step& work, const plan_rules& rules) {
  return !is_for_cpu(work, rules);
}

}  // namespace

constinit const method driver_copies{.summary = "a driver copy for each",
                                     .reported = route::async,
                                     .takes = payload::chunks,
                                     .applies = is_for_gpu,
                                     .cost = driver_cost<false>,
                                     .run = copy_by_driver<false>};

constinit const method driver_batch{.summary = "the driver's batch call",
                                    .reported = route::batch,
                                    .takes = payload::chunks,
                                    .applies = is_for_gpu,
                                    .cost = driver_cost<true>,
                                    .run = copy_by_driver<true>,
                                    .fallback = &driver_copies};

constinit const method run_copies{.summary = "a driver copy for each run",
                                  .reported = route::coalesce,
                                  .takes = payload::runs,
                                  .applies = is_for_gpu,
                                  .cost = driver_cost<false>,
                                  .run = copy_by_driver<false>};

// A caller who asks for CBX_ROUTE_COALESCE gets no batch call.
constinit const method run_batch{.summary = "the runs go in the driver's batch call",
                                 .reported = route::coalesce,
                                 .takes = payload::runs,
                                 .applies =
                                     [](const step&, const plan_rules& rules) {
                                       return rules.batch && rules.preferred != route::coalesce;
                                     },
                                 .cost = driver_cost<true>,
                                 .run = copy_by_driver<true>,
                                 .fallback = &run_copies};

}  // namespace cbx::impl::methods

// Staged chunks of any sizes are packed end to end. A kernel moves them between staging and the
// device, and its table follows them.
#include "execute/chunk_waves.hpp"
#include "execute/methods.hpp"
#include "execute/methods/kernel_waves.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

class table_waves final : public chunk_waves {
 public:
  using chunk_waves::chunk_waves;

  void write_table(std::size_t lane, const staging_lease& lease) override {
    const wave& one = wave_in(lane);
    const std::size_t size = one.transfers.size() * sizeof(kernels::piece);
    out_.write_table(lease, pointer_to(one.staging.host + one.table_offset), size,
                     table_copy{out_.workers(), one.transfers.data(), size});
  }

  void submit(std::size_t lane) override {
    const wave& one = wave_in(lane);
    kernels::piece_arguments arguments{{uneven_tiling(step_)},
                                       one.staging.mover + one.table_offset};
    out_.launch_list(step_, arguments, one.transfers.size(), one.payload);
  }
};

[[gnu::hot]] bool is_staged_for_device(const step& work, const plan_rules& rules) {
  return work.staged() && !is_for_cpu(work, rules);
}

}  // namespace

void with_table_waves(stream_queue& out, const step& work, wave_user use) {
  table_waves waves(out, work);
  use(waves);
}

constinit const method staged_table{.summary = "through staging, with a table of the chunks",
                                    .reported = route::kernel,
                                    .takes = payload::chunks,
                                    .applies = is_staged_for_device,
                                    .cost = table_kernel_cost,
                                    .run = run_waves<with_table_waves>};

}  // namespace cbx::impl::methods

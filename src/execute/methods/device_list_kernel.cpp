// A kernel reads a list that is in the GPU's reach, in stream order, and moves its chunks.
#include <array>
#include <bit>

#include "execute/methods.hpp"
#include "execute/queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

void launch_device_list(queue& out, const step& work) {
  const launch_budget budget = out.budget_for(work);
  const unsigned warps_for_short =
      std::bit_ceil(budget.warps_for(most_tiles, tuning::device_list_short_turn_bytes));
  const std::size_t slices =
      budget.limits_launches()
          ? std::clamp<std::size_t>(work.count / tuning::device_list_launch_chunks, 1,
                                    tuning::most_device_list_launches)
          : 1;
  const std::size_t searched =
      work.list.pinned ? tuning::searched_pinned_list_chunks : tuning::searched_list_chunks;
  const std::size_t launches = std::max<std::size_t>(slices, work.count > searched ? 2 : 1);
  const unsigned warps_for_large = budget.warps_for(most_tiles, kernels::long_chunk_tile);
  const auto launch_all = [&](address marks) {
    kernels::device_list_arguments arguments{.chunks = work.list.chunks,
                                             .count = work.list.count,
                                             .marks = marks,
                                             .capacity = static_cast<kernels::u32>(work.count),
                                             .launch = 0,
                                             .launches = static_cast<kernels::u32>(launches),
                                             .slices = static_cast<kernels::u32>(slices),
                                             .warps_for_long = std::bit_ceil(warps_for_large),
                                             .warps_for_large = warps_for_large,
                                             .src_on_bus = !on_device(work.src),
                                             .paced = budget.paced()};
    for (; arguments.launch < launches; ++arguments.launch) {
      out.launch(arguments, arguments.launch == 0       ? warps_for_short
                            : arguments.launch < slices ? arguments.warps_for_long
                                                        : warps_for_large);
    }
  };
  if (constexpr std::array<std::byte, kernels::mark_count> unset{}; launches > 1) {
    out.with_table(unset.data(), unset.size(), launch_all);
  } else {
    launch_all(0);
  }
}

}  // namespace

constinit const method device_list_kernel{
    .summary = "it reads the list in stream order",
    .reported = route::kernel,
    .takes = payload::device_list,
    .applies = [](const step&, const plan_rules&) { return true; },
    .cost = inline_kernel_cost,
    .launch = launch_device_list};

}  // namespace cbx::impl::methods

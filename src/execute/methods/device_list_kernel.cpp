// A kernel reads a list that is in the GPU's reach, in stream order, and moves its chunks.
#include <bit>

#include "execute/methods.hpp"
#include "execute/queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

void launch_device_list(queue& out, const step& work) {
  const launch_budget budget = out.budget_for(work);
  const auto warps_for = [&](std::size_t turn_bytes) {
    return std::bit_ceil(budget.warps_for(most_tiles, turn_bytes));
  };
  const std::size_t slices =
      budget.limits_launches()
          ? std::clamp<std::size_t>(work.count / tuning::device_list_launch_chunks, 1,
                                    tuning::most_device_list_launches)
          : 1;
  kernels::device_list_arguments arguments{.chunks = work.list.chunks,
                                           .count = work.list.count,
                                           .capacity = static_cast<kernels::u32>(work.count),
                                           .slice = 0,
                                           .slices = static_cast<kernels::u32>(slices),
                                           .warps_for_long = warps_for(kernels::long_chunk_tile),
                                           .src_on_bus = !on_device(work.src)};
  for (; arguments.slice < slices; ++arguments.slice) {
    out.launch(arguments, warps_for(tuning::device_list_short_turn_bytes));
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

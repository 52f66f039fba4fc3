// A kernel reads a list that is in the GPU's reach, in stream order, and moves its chunks.
#include "execute/methods.hpp"
#include "execute/queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

void launch_device_list(queue& out, const step& work) {
  out.launch(kernels::device_list_arguments{work.list.chunks, work.list.count, work.count,
                                            on_device(work.src) ? 0U : 1U},
             out.blocks_for(work));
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

// A view goes as *planes*: rows at even steps, each set of which is one 2-D copy of the driver's.
#include "execute/methods.hpp"
#include "execute/transfer_list.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

bool has_planes(const step& work, const plan_rules& rules) {
  return !work.staged() && !work.host_to_host() && rules.preferred != route::batch &&
         rules.preferred != route::coalesce &&
         std::ranges::all_of(work.rows.patterns,
                             [](const pattern& one) { return one.plane_rows != 0; });
}

double planes_cost(const step& work, const plan_rules& rules) {
  std::size_t count = 0;
  for (const pattern& one : work.rows.patterns) {
    count += one.form.rows / one.plane_rows;
  }
  // Within the device the driver launches a kernel of its own, which is no better than cbx's.
  return driver_price(work, rules.cost, false).of(count, work.bytes) +
         tuning::plane_row_us * static_cast<double>(work.count) +
         (work.crosses_bus() ? 0 : rules.cost.launch);
}

void copy_planes(stream_queue& out, const step& work) {
  transfer_list refused(out, work, false);
  for (const pattern& one : work.rows.patterns) {
    const plane_stack stack = planes_of(one, *work.rows.set);
    const kernels::axis rows = stack.rows;
    const std::size_t size = one.form.row_size;
    for_rows(stack.corners.form, stack.corners.inner, {}, 0, stack.corners.form.rows,
             [&](address dst, address src) {
               // A promised space can hide that a plane spans two registrations.
               if (!out.transfer_plane({{pointer_to(dst), pointer_to(src), size},
                                        rows.extent,
                                        rows.dst_stride,
                                        rows.src_stride})) {
                 for (std::size_t row = 0; row < rows.extent; ++row) {
                   refused.add({pointer_to(dst + row * rows.dst_stride),
                                pointer_to(src + row * rows.src_stride), size});
                 }
               }
             });
  }
  refused.flush();
}

}  // namespace

constinit const method planes{.summary = "a 2-D driver copy for each plane",
                              .reported = route::async,
                              .takes = payload::rows,
                              .applies = has_planes,
                              .cost = planes_cost,
                              .run = copy_planes};

}  // namespace cbx::impl::methods

// A short list of any chunks goes in the kernel's arguments. The kernel then starts without reading
// a table across the bus.
#include "execute/methods.hpp"
#include "execute/queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

template <class Arguments>
constexpr std::size_t entries_in = std::extent_v<decltype(Arguments::table)>;

template <class Arguments>
void launch_entries(queue& out, const step& work) {
  Arguments arguments;
  arguments.header = wave_cutter(work).cut_table(arguments.table, work.count);
  out.launch_shared(work, arguments);
}

[[gnu::hot]] bool has_few_entries(const step& work, const plan_rules& rules) {
  return rules.inline_arguments && is_in_place(work) && work.bytes <= gib &&
         work.count <= entries_in<kernels::large_arguments>;
}

[[gnu::hot]] void launch_inline_table(queue& out, const step& work) {
  work.count <= entries_in<kernels::small_arguments>
      ? launch_entries<kernels::small_arguments>(out, work)
      : launch_entries<kernels::large_arguments>(out, work);
}

}  // namespace

constinit const method inline_table{.summary = "the list is in its arguments",
                                    .reported = route::kernel,
                                    .takes = payload::chunks,
                                    .applies = has_few_entries,
                                    .cost = inline_kernel_cost,
                                    .launch = launch_inline_table,
                                    .fallback = &chunk_table};

}  // namespace cbx::impl::methods

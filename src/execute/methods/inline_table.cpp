// A short list of any chunks goes in the kernel's arguments. The kernel then starts without reading
// a table across the bus.
#include <cstring>

#include "execute/methods.hpp"
#include "execute/queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

// The most entries that the step makes.
std::size_t entries_of(const step& work) {
  return work.count + (is_even(work) ? 0 : work.bytes / piece_limit(uneven_tiling(work)));
}

template <class Arguments>
void launch_entries(queue& out, const step& work) {
  Arguments arguments;
  std::size_t count = work.count;
  if (is_even(work)) {
    arguments.header = even_header(work);
    std::memcpy(arguments.table, work.chunks.data(), work.chunks.size_bytes());
  } else {
    arguments.header = {uneven_tiling(work)};
    count = wave_cutter(work).cut_table(arguments.table, Arguments::capacity);
  }
  out.launch_list(work, arguments, count, work.bytes);
}

[[gnu::hot]] bool has_few_entries(const step& work, const plan_rules& rules) {
  return rules.inline_arguments && is_in_place(work, rules) &&
         entries_of(work) <= kernels::more_piece_arguments::capacity;
}

[[gnu::hot]] void launch_inline_table(queue& out, const step& work) {
  entries_of(work) <= kernels::few_piece_arguments::capacity
      ? launch_entries<kernels::few_piece_arguments>(out, work)
      : launch_entries<kernels::more_piece_arguments>(out, work);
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

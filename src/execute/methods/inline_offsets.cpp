// A short list of aligned chunks of one size goes in the kernel's arguments, as two 32-bit offsets
// for each chunk.
#include "execute/methods.hpp"
#include "execute/offsets.hpp"
#include "execute/queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

template <class Arguments>
void launch_offsets(queue& out, const step& work) {
  const offset_writer writer(work);
  Arguments arguments;
  if (writer.write(work.chunks, arguments.table, stores::cached)) {
    arguments.header = writer.header();
    out.launch_list(work, arguments, work.count, work.bytes);
  } else {
    out.fall_back(work, work.chunks);
  }
}

[[gnu::hot]] bool has_few_offsets(const step& work, const plan_rules& rules) {
  return rules.inline_arguments && is_in_place(work, rules) && work.bytes <= gib &&
         work.count <= kernels::more_offset_arguments::capacity && offset_writer::may_take(work);
}

[[gnu::hot]] void launch_inline_offsets(queue& out, const step& work) {
  work.count <= kernels::few_offset_arguments::capacity
      ? launch_offsets<kernels::few_offset_arguments>(out, work)
      : launch_offsets<kernels::more_offset_arguments>(out, work);
}

}  // namespace

constinit const method inline_offsets{.summary = "the chunks' offsets are in its arguments",
                                      .reported = route::kernel,
                                      .takes = payload::chunks,
                                      .applies = has_few_offsets,
                                      .cost = inline_kernel_cost,
                                      .launch = launch_inline_offsets,
                                      .fallback = &inline_table};

}  // namespace cbx::impl::methods

// A long list of aligned chunks of one size becomes a table of 32-bit offsets, a third of its size.
// The kernel moves the chunks where they lie.
#include "execute/methods.hpp"
#include "execute/offsets.hpp"
#include "execute/queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

[[gnu::hot]] void launch_offset_tables(queue& out, const step& work) {
  const offset_writer writer(work);
  kernels::offset_arguments arguments{writer.header(), 0};
  const std::size_t most = std::min(out.largest_table() / sizeof(kernels::word_offsets),
                                    most_tiles / arguments.header.tiles.parts);
  for (std::size_t done = 0; done < work.count;) {
    const chunk_span part = work.chunks.subspan(
        done, std::min({work.count - done, out.next_table_entries(done), most}));
    const auto launch = [&](address table) {
      arguments.table = table;
      out.launch_list(work, arguments, part.size(), part.size() * work.largest);
    };
    if (!out.with_table(part.size() * sizeof(kernels::word_offsets),
                        offset_job{writer, part, out.workers()}, launch)) {
      out.fall_back(work, work.chunks.subspan(done));
      return;
    }
    done += part.size();
  }
}

[[gnu::hot]] bool has_offsets(const step& work, const plan_rules& rules) {
  return is_in_place(work, rules) && offset_writer::may_take(work);
}

}  // namespace

constinit const method offset_table{.summary = "with a table of the chunks' offsets",
                                    .reported = route::kernel,
                                    .takes = payload::chunks,
                                    .applies = has_offsets,
                                    .cost = table_kernel_cost,
                                    .launch = launch_offset_tables,
                                    .fallback = &chunk_table};

}  // namespace cbx::impl::methods

// Any list goes in a table that the kernel reads. The kernel moves the chunks where they lie.
#include "execute/methods.hpp"
#include "execute/queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

// Chunks of about one size: the caller's own list is the table.
void launch_even(queue& out, const step& work) {
  kernels::piece_arguments arguments{even_header(work), 0};
  const std::size_t most =
      std::min(out.largest_table() / sizeof(chunk), most_tiles / arguments.header.tiles.parts);
  for (std::size_t done = 0; done < work.count;) {
    const std::size_t count = std::min({work.count - done, out.next_table_entries(done), most});
    out.with_table(&work.chunks[done], count * sizeof(chunk), [&](address table) {
      arguments.table = table;
      out.launch_list(work, arguments, count, count * (work.bytes / work.count));
    });
    done += count;
  }
}

void launch_uneven(queue& out, const step& work) {
  kernels::piece_arguments arguments{{uneven_tiling(work)}, 0};
  const std::size_t most = std::min(out.largest_table() / sizeof(kernels::piece),
                                    most_tiles / arguments.header.tiles.parts);
  wave_cutter cutter(work);
  for (std::size_t done = 0; !cutter.done();) {
    const std::size_t capacity =
        std::min({cutter.pieces_left(), out.next_table_entries(done), most});
    kernels::piece* const entries = out.workspace().pieces.room(capacity);
    const std::size_t bytes_before = cutter.bytes_left();
    const std::size_t count = cutter.cut_table(entries, capacity);
    out.with_table(entries, count * sizeof(kernels::piece), [&](address table) {
      arguments.table = table;
      out.launch_list(work, arguments, count, bytes_before - cutter.bytes_left());
    });
    done += count;
  }
}

[[gnu::hot]] void launch_chunk_tables(queue& out, const step& work) {
  is_even(work) ? launch_even(out, work) : launch_uneven(out, work);
}

[[gnu::hot]] bool needs_no_staging(const step& work, const plan_rules& rules) {
  return is_in_place(work, rules);
}

}  // namespace

constinit const method chunk_table{.summary = "with a table of the chunks",
                                   .reported = route::kernel,
                                   .takes = payload::chunks,
                                   .applies = needs_no_staging,
                                   .cost = table_kernel_cost,
                                   .launch = launch_chunk_tables};

}  // namespace cbx::impl::methods

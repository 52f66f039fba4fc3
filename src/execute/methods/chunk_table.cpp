// Any list goes in a table that the kernel reads. The kernel moves the chunks where they lie.
#include "execute/methods.hpp"
#include "execute/queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

// Chunks of about one size: the caller's own list is the table.
void launch_even(queue& out, const step& work, const even_layout& layout) {
  const std::size_t most = std::min(out.largest_table() / sizeof(chunk), layout.most_pieces);
  for (std::size_t done = 0; done < work.count;) {
    const std::size_t count = std::min({work.count - done, out.next_table_entries(done), most});
    out.with_table(&work.chunks[done], count * sizeof(chunk), [&](address table) {
      out.launch_shared(work, layout.arguments(count, table, 0));
    });
    done += count;
  }
}

void launch_uneven(queue& out, const step& work) {
  const std::size_t most = out.largest_table() / sizeof(kernels::piece);
  for (wave_cutter cutter(work); !cutter.done();) {
    const std::size_t left = cutter.pieces_left();
    const std::size_t count = std::min({left, out.next_table_entries(work.count - left), most});
    buffer<kernels::piece>& scratch = out.workspace().waves[0].pieces;
    scratch.clear();
    kernels::piece* const entries = scratch.room(count);
    const kernels::list_header header = cutter.cut_table(entries, count);
    out.with_table(entries, header.pieces * sizeof(kernels::piece),
                   [&](address table) { out.launch_table(work, header, entries, table); });
  }
}

[[gnu::hot]] void launch_chunk_tables(queue& out, const step& work) {
  is_even(work) ? launch_even(out, work, even_layout_of(work)) : launch_uneven(out, work);
}

}  // namespace

constinit const method chunk_table{
    .summary = "with a table of the chunks",
    .reported = route::kernel,
    .takes = payload::chunks,
    .applies = [](const step& work, const plan_rules&) { return is_in_place(work); },
    .cost = table_kernel_cost,
    .launch = launch_chunk_tables};

}  // namespace cbx::impl::methods

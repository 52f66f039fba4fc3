// Rows from host to host are copied by the CPU, and so are all rows on the host back end.
#include "execute/methods.hpp"
#include "execute/row_waves.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

void defer_rows(stream_queue& out, const step& work, const shape_table& table, row_move move) {
  auto task = out.new_task();
  give_rows(*task, table, work.rows.indices(), 0, move);
  const unsigned worker_count = out.workers().count_for(0, task->work.bytes);
  out.defer(std::move(task), worker_count);
}

// For sources that are read now, and destinations that are filled in stream order.
class cpu_row_waves final : public row_waves {
 public:
  using row_waves::row_waves;

  void submit(std::size_t lane) override {
    defer_rows(out_, step_, table_in(lane), row_move::from_staging);
  }
};

void copy_rows_by_cpu(stream_queue& out, const step& work) {
  const bool now = work.dst == access_mode::during_call || out.target().caps().synchronous;
  if (now) {
    out.target().sync_stream(out.stream());
  } else if (work.src == access_mode::during_call) {
    cpu_row_waves(out, work).run();
    return;
  }
  shape_table& table = out.workspace().row_tables[0];
  for (table_cutter cutter(work, false, out.slab_size()); !cutter.done();) {
    cutter.cut(0, out.slab_size(), table);
    if (now) {
      const host_rows rows(table, table.bytes.data(), work.rows.indices(), 0, row_move::direct);
      out.workers().run(rows.work(), out.workers().count_for(0, rows.work().bytes));
      out.result().note_queued();
    } else {
      defer_rows(out, work, table, row_move::direct);
    }
  }
}

}  // namespace

constinit const method cpu_rows{
    .summary = "copied by the CPU",
    .reported = route::async,
    .takes = payload::rows,
    .applies =
        [](const step& work, const plan_rules& rules) {
          return is_for_cpu(work, rules) ||
                 (rules.synchronous && rules.preferred == route::automatic);
        },
    .cost = [](const step&, const plan_rules&) { return 0.0; },
    .run = copy_rows_by_cpu};

}  // namespace cbx::impl::methods

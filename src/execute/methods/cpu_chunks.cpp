// Chunks from host to host are copied by the CPU.
#include "execute/chunk_waves.hpp"
#include "execute/methods.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

void defer_copies(stream_queue& out, chunk_span copies, std::size_t bytes) {
  auto task = out.new_task();
  for (const chunk& one : copies) {
    add_packs(task->copies, one);
  }
  task->work = copying(task->copies.view(), bytes, stores_for(bytes));
  out.defer(std::move(task), out.workers().count_for(copies.size(), bytes));
}

// For sources that are read now, and destinations that are filled in stream order.
class cpu_waves final : public chunk_waves {
 public:
  using chunk_waves::chunk_waves;

  void submit(std::size_t lane) override {
    defer_copies(out_, wave_in(lane).transfers.view(), wave_in(lane).payload);
  }
};

void copy_by_cpu(stream_queue& out, const step& work) {
  if (work.dst == access_mode::during_call || out.target().caps().synchronous) {
    buffer<chunk>& parts = out.workspace().chunks;
    parts.clear();
    for (const chunk& one : work.chunks) {
      add_packs(parts, one);
    }
    out.target().sync_stream(out.stream());
    out.workers().run(copying(parts.view(), work.bytes, stores_for(work.bytes)),
                      out.workers().count_for(parts.size(), work.bytes));
    out.result().note_queued();
  } else if (work.src == access_mode::during_call) {
    cpu_waves(out, work).run();
  } else {
    defer_copies(out, work.chunks, work.bytes);
  }
}

}  // namespace

constinit const method cpu_chunks{.summary = "copied by the CPU",
                                  .reported = route::async,
                                  .takes = payload::chunks,
                                  .applies = is_for_cpu,
                                  .cost = driver_cost<false>,
                                  .run = copy_by_cpu};

}  // namespace cbx::impl::methods

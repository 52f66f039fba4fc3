#include "execute/execute.hpp"

#include "execute/launches.hpp"
#include "execute/pipeline.hpp"

namespace cbx::impl {
namespace {

using kernels::piece;

void defer_copies(call& self, chunk_span copies, std::size_t bytes) {
  auto task = self.new_task();
  for (const chunk& one : copies) {
    add_packs(task->copies, one);
  }
  task->work = copying(task->copies.view(), bytes, stores_for(bytes));
  self.defer(std::move(task), self.workers_for(copies.size(), bytes));
}

class step_waves final : public wave_source {
 public:
  step_waves(call& self, const step& work) : call_(self), step_(work), cutter_(work) {}

  [[nodiscard]] bool done() const override { return cutter_.done(); }
  [[nodiscard]] std::size_t room_wanted(std::size_t target, std::size_t most) const override {
    return cutter_.room_wanted(target, most);
  }

  contents cut(std::size_t lane, const pinned_block& staging) override {
    const address host = address_of(staging.host);
    rooms_[lane] = {host, step_.by == mover::kernel ? staging.device : host, staging.size};
    cutter_.cut(rooms_[lane], wave_in(lane));
    return {wave_in(lane).used, wave_in(lane).payload};
  }

  void write_table(std::size_t lane, const staging_lease& lease) override {
    const wave& one = wave_in(lane);
    write_staging(call_, lease,
                  {pointer_to(rooms_[lane].host + one.table_offset), one.pieces.data(),
                   one.pieces.size() * sizeof(piece)});
  }

  [[nodiscard]] shared_work packing(std::size_t lane, stores how) const override {
    return copying(wave_in(lane).packs.view(), wave_in(lane).payload, how);
  }

  void give_packing(std::size_t lane, stores how, host_task& task) const override {
    task.copies.append(wave_in(lane).packs.view());
    task.work = copying(task.copies.view(), wave_in(lane).payload, how);
  }

  void submit(std::size_t lane) override {
    const wave& one = wave_in(lane);
    if (step_.by == mover::kernel) {
      launch_table(call_, step_, one.header, one.pieces.data(),
                   rooms_[lane].mover + one.table_offset);
    } else if (step_.by == mover::cpu) {
      defer_copies(call_, one.transfers.view(), one.payload);
    } else {
      const route used = call_.transfer(one.transfers.view(), step_.by == mover::batch);
      call_.note(step_.runs.empty() ? used : route::coalesce);
      call_.result().report.runs += one.runs;
      call_.result().report.coalesced_chunks += one.coalesced_chunks;
    }
  }

 private:
  [[nodiscard]] wave& wave_in(std::size_t lane) const { return call_.scratch().waves[lane]; }

  call& call_;
  const step& step_;
  wave_cutter cutter_;
  std::array<room, waves_in_flight> rooms_{};
};

void run_staged(call& self, const step& work) {
  step_waves waves(self, work);
  run_pipeline(self, waves, load_of(work));
}

// The driver's own copy between host buffers waits for the stream, so it is never used.
void run_on_cpu(call& self, const step& work) {
  if (work.dst == access_mode::during_call || self.access().synchronous) {
    buffer<chunk>& parts = self.scratch().waves[0].packs;
    parts.clear();
    for (const chunk& one : work.chunks) {
      add_packs(parts, one);
    }
    self.target().sync_stream(self.stream());
    thread_pool::job job;
    job.start(self.workers(), copying(parts.view(), work.bytes, stores_for(work.bytes)),
              self.workers_for(parts.size(), work.bytes));
    self.result().queued = true;
  } else if (work.src == access_mode::during_call) {
    run_staged(self, work);
  } else {
    defer_copies(self, work.chunks, work.bytes);
  }
  self.note(route::async);
}

void run_pageable(call& self, const step& work) {
  for (const chunk& one : work.chunks) {
    // The driver refuses a source that runs from pageable memory into a registration.
    if (!self.transfer_pageable(one)) {
      run_staged(self, {work.dst, work.src, mover::async, {&one, 1}, {}, one.size, one.size});
    }
  }
}

}  // namespace

[[gnu::hot]] void execute(call& self, const step& work) {
  if (work.by == mover::kernel) {
    if (!try_launching(self, work)) {
      run_staged(self, work);
    }
  } else if (work.by == mover::cpu) {
    run_on_cpu(self, work);
  } else if (work.by == mover::async_pageable) {
    run_pageable(self, work);
  } else if (is_staged(work.dst) || is_staged(work.src)) {
    run_staged(self, work);
  } else {
    self.note(self.transfer(work.chunks, work.by == mover::batch));
  }
}

}  // namespace cbx::impl

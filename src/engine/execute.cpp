#include "engine/execute.hpp"

#include <cstring>

#include "engine/pipeline.hpp"

namespace cbx::impl {
namespace {

using kernels::piece;

// The GPU starts on this many entries while the CPU writes the next, twice as many each time.
constexpr std::size_t first_table = 8192;

void launch_table(call& self, const step& work, const kernels::list_header& header,
                  const piece* entries, address table) {
  kernels::list_arguments arguments{header, table, {}};
  self.launch(arguments, share_table(arguments, entries, self.blocks_for(work.dst, work.src)));
}

void defer_copies(call& self, chunk_span copies, std::size_t bytes) {
  auto task = self.new_task();
  for (const chunk& one : copies) {
    add_packs(task->copies, one);
  }
  task->work = copying(task->copies.view(), bytes, stores_for(bytes));
  self.defer(std::move(task), self.workers().helpers_for(copies.size(), bytes, self.settings().threads));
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

  [[nodiscard]] chunk table(std::size_t lane) const override {
    const wave& one = wave_in(lane);
    return {pointer_to(rooms_[lane].host + one.table_offset), one.pieces.data(),
            one.pieces.size() * sizeof(piece)};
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
      launch_table(call_, step_, one.header, one.pieces.data(), rooms_[lane].mover + one.table_offset);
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
  const bool upload = is_staged(work.src);
  step_waves waves(self, work);
  run_pipeline(self, waves, {upload, upload ? work.src : work.dst, work.chunks.size(), work.bytes});
}

// Launches with the table, and any payload that is read during the call, in the arguments.
template <class Arguments>
bool try_inline(call& self, const step& work) {
  const bool with_payload = work.src == side::at_call;
  const std::size_t count = work.chunks.size();
  const std::size_t table_size = round_up(count * sizeof(piece), kernels::word_size);
  Arguments arguments;
  constexpr std::size_t capacity = sizeof arguments.table;
  if (table_size > capacity || work.bytes > (with_payload ? capacity - table_size : gib)) {
    return false;
  }
  std::array<piece, capacity / sizeof(piece)> entries;
  if (with_payload) {
    kernels::u32 words = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const chunk& one = work.chunks[i];
      const std::size_t offset = table_size + words * kernels::word_size + address_of(one.dst) % kernels::word_size;
      if (offset + one.size > capacity) {
        return false;
      }
      std::memcpy(arguments.table + offset, one.src, one.size);
      entries[i] = {address_of(one.dst), offset, static_cast<kernels::u32>(one.size), words};
      words += kernels::words_of(offset, one.size, kernels::word_shift);
    }
    arguments.header = {static_cast<kernels::u32>(count), words, 0, kernels::word_shift, 1, 1, 0};
  } else {
    arguments.header = wave_cutter(work).cut_table(entries.data(), count);
  }
  std::memcpy(arguments.table, entries.data(), count * sizeof(piece));
  self.launch(arguments, share_words(arguments.header, self.blocks_for(work.dst, work.src)));
  self.result().report.staged_bytes += with_payload ? work.bytes : 0;
  return true;
}

// The kernel works on the chunks where they are; only its table goes through staging.
void run_in_place(call& self, const step& work) {
  wave_cutter cutter(work);
  const std::size_t most = self.slice_size() / sizeof(piece);
  for (std::size_t wanted = first_table; !cutter.done(); wanted = std::min(2 * wanted, most)) {
    const std::size_t count = std::min({cutter.pieces_left(), wanted, most});
    staging_lease lease = self.take_staging(count * sizeof(piece), when_full::reuse);
    piece* const entries = lease.writable() ? reinterpret_cast<piece*>(lease.memory().host)
                                            : self.scratch().waves[0].pieces.room(count);
    const kernels::list_header header = cutter.cut_table(entries, count);
    lease.will_use(header.pieces * sizeof(piece));
    if (!lease.writable()) {
      write_staging(self, lease, {lease.memory().host, entries, header.pieces * sizeof(piece)});
    }
    launch_table(self, work, header, entries, lease.memory().device);
    lease.fence();
  }
}

void run_kernel(call& self, const step& work) {
  if (self.target().caps().inline_arguments && !is_staged(work.dst) && work.src != side::in_stream &&
      (try_inline<kernels::small_arguments>(self, work) || try_inline<kernels::large_arguments>(self, work))) {
    return;
  }
  if (is_staged(work.dst) || is_staged(work.src)) {
    run_staged(self, work);
  } else {
    run_in_place(self, work);
  }
}

// The driver's own copy between host buffers waits for the stream, so it is never used.
void run_on_cpu(call& self, const step& work) {
  if (work.dst == side::at_call || self.access().synchronous) {
    buffer<chunk>& parts = self.scratch().waves[0].packs;
    parts.clear();
    for (const chunk& one : work.chunks) {
      add_packs(parts, one);
    }
    self.target().sync_stream(self.stream());
    crew::job job;
    job.start(self.workers(), copying(parts.view(), work.bytes, stores_for(work.bytes)),
              self.workers().helpers_for(parts.size(), work.bytes, self.settings().threads));
    self.result().queued = true;
  } else if (work.src == side::at_call) {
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
      run_staged(self, {work.dst, work.src, mover::async, {&one, 1}, {}, one.size});
    }
  }
}

}  // namespace

void execute(call& self, const step& work) {
  if (work.by == mover::kernel) {
    run_kernel(self, work);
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

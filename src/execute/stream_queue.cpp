#include "execute/stream_queue.hpp"

namespace cbx::impl {

std::uint64_t stream_queue::stream_id() {
  if (!stream_id_) {
    stream_id_ = target().stream_id(stream_);
  }
  return *stream_id_;
}

[[gnu::hot]] void stream_queue::execute(const step& work) {
  result_.begin(work);
  work.how->launch != nullptr ? work.how->launch(*this, work) : work.how->run(*this, work);
}

[[gnu::hot]] void stream_queue::launch(const kernel& which, const void* arguments,
                                       const launch_grid& grid) {
  target().launch(which, grid, arguments, work_stream_);
  result_.note_queued();
  ++result_.report.kernel_launches;
}

[[gnu::hot]] bool stream_queue::with_table(std::size_t size, table_writer write,
                                           function_ref<void(address)> use) {
  staging_lease lease = take_staging(size, when_full::reuse);
  lease.will_use(size);
  if (!write_table(lease, lease.memory().host, size, write)) {
    return false;
  }
  if (!lease.writable()) {
    await_task(last_task());
  }
  use(lease.memory().device);
  lease.fence();
  return true;
}

void stream_queue::queue_in(cbx_stream other, function_ref<void()> body) {
  // After a failure the queue is not used again.
  work_stream_ = other;
  body();
  work_stream_ = stream_;
}

[[gnu::hot]] void stream_queue::transfer(chunk_span transfers, bool batch) {
  while (!transfers.empty()) {
    const std::size_t count = batch ? std::min(transfers.size(), tuning::batch_entries) : 1;
    if (batch) {
      target().copy_batch(transfers.first(count), work_stream_);
      ++result_.report.batch_calls;
    } else {
      target().copy(transfers.front(), work_stream_);
    }
    result_.note_queued();
    result_.report.transfers += count;
    transfers = transfers.subspan(count);
  }
}

void stream_queue::transfer_table(const chunk& bytes) {
  target().copy(bytes, work_stream_);
  result_.note_queued();
}

[[gnu::hot]] bool stream_queue::transfer_pageable(const chunk& bytes) {
  if (!target().try_copy(bytes, stream_)) {
    return false;
  }
  result_.note_queued();
  ++result_.report.transfers;
  return true;
}

bool stream_queue::transfer_plane(const plane& bytes) {
  if (!target().try_copy_plane(bytes, stream_)) {
    return false;
  }
  result_.note_queued();
  ++result_.report.transfers;
  return true;
}

staging_lease stream_queue::take_staging(std::size_t size, when_full policy, std::size_t least) {
  if (capturing_) {
    return staging_lease(graph().take(size));
  }
  return resources().state.staging.take({stream_, stream_id(), size, std::min(size, least),
                                         resources().settings.staging_limit, policy});
}

bool stream_queue::write_table(const staging_lease& lease, std::byte* place, std::size_t size,
                               table_writer write) {
  if (lease.writable()) {
    return write(place);
  }
  auto task = new_task();
  std::byte* const table = task->data.room(size);
  if (!write(table)) {
    return false;
  }
  task->copies.push({place, table, size});
  task->work = copying(task->copies.view(), size, stores::streaming);
  start_task(std::move(task), 0);
  return true;
}

graph_share& stream_queue::graph() {
  if (graph_ == nullptr) {
    graph_ = &graph_share::attach(resources().state.graphs, target(), stream_);
  }
  return *graph_;
}

stream_queue::task_ticket stream_queue::start_task(host_task_pool::pointer task,
                                                   unsigned worker_count) {
  task_thread& runner = resources().state.runner;
  task->workers = &resources().state.workers;
  task->worker_count = worker_count;
  if (!tasks_are_open_ && !by_host_functions_) {
    // A graph could not have the flags for its own, since two of its executables may run at once.
    tasks_are_open_ = !capturing_ && runner.open(tasks_);
    by_host_functions_ = !tasks_are_open_;
  }
  if (tasks_are_open_) {
    runner.post(tasks_, std::move(task));
    return tasks_.posted;
  }
  if (capturing_) {
    target().call_on_host(host_task::run_again, &graph().keep(std::move(task)), stream_);
  } else {
    task->queued = true;
    target().call_on_host(host_task::run_once, task.get(), stream_);
    [[maybe_unused]] const host_task* const queued = task.release();
  }
  result_.note_queued();
  return tasks_.posted;
}

// A host function holds up its stream anyway, so there is never anything to await for one.
void stream_queue::await_task(task_ticket ticket) {
  if (tasks_.awaited != tasks_.posted) {
    resources().state.runner.await(tasks_, ticket, stream_);
    result_.note_queued();
  }
}

}  // namespace cbx::impl

#include "copy/call.hpp"

namespace cbx::impl {

[[gnu::hot]] call::call(cbx_stream stream, const request& asked, chunk_span hints, outcome& result)
    : bound_(stream, hints),
      state_(context_state::of(*bound_)),
      stream_(stream),
      settings_(current_config(bound_->device())),
      asked_(asked.under(settings_)),
      access_{asked_.when, asked_.preferred, bound_->caps().synchronous,
              bound_->is_capturing(stream)},
      result_(result) {
  workspace_->map.reset(*bound_, capturing());
}

[[gnu::hot]] unsigned call::blocks_for(access_mode dst, access_mode src) const {
  const unsigned whole_gpu = 2 * target().caps().multiprocessors;
  return on_device(dst) && on_device(src) ? whole_gpu
                                          : std::min(settings_.kernel_blocks, whole_gpu);
}

std::uint64_t call::stream_id() {
  if (!stream_id_) {
    stream_id_ = target().stream_id(stream_);
  }
  return *stream_id_;
}

[[gnu::hot]] void call::launch(const kernel& which, const void* arguments, unsigned blocks,
                               unsigned threads) {
  if (recording_ != nullptr) {
    recording_->add_launch(which, arguments, blocks);
    return;
  }
  target().launch(which, blocks, threads, arguments, stream_);
  result_.queued = true;
  ++result_.report.kernel_launches;
  note(route::kernel);
}

void call::launch_beside(const kernels::uniform_arguments& arguments, unsigned blocks) {
  target().launch_beside(kernel_for<kernels::uniform_arguments>(), blocks, kernels::block_threads,
                         &arguments, stream_);
  ++result_.report.kernel_launches;
}

graph_share& call::graph() {
  if (graph_ == nullptr) {
    graph_ = &graph_share::attach(state_.graphs, target(), stream_);
  }
  return *graph_;
}

staging_lease call::take_staging(std::size_t size, when_full policy) {
  if (capturing()) {
    return staging_lease(graph().take(size));
  }
  return state_.staging.take(
      {stream_, stream_id(), size, settings_.staging_limit, policy, result_.queued});
}

[[gnu::hot]] route call::transfer(chunk_span transfers, bool batch) {
  batch = batch && can_batch();
  while (!transfers.empty()) {
    const std::size_t count = batch ? std::min(transfers.size(), context::batch_limit) : 1;
    if (batch) {
      target().copy_batch(transfers.first(count), stream_);
      ++result_.report.batch_calls;
    } else {
      target().copy(transfers.front(), stream_);
    }
    result_.queued = true;
    result_.report.transfers += count;
    transfers = transfers.subspan(count);
  }
  return batch ? route::batch : route::async;
}

bool call::transfer_pageable(const chunk& bytes) {
  if (!target().try_copy(bytes, stream_)) {
    return false;
  }
  result_.queued = true;
  ++result_.report.transfers;
  note(route::async);
  return true;
}

void call::defer(host_task_pool::pointer task, unsigned helpers) {
  task->workers = &state_.workers;
  task->helpers = helpers;
  if (capturing()) {
    target().call_on_host(host_task::run_again, &graph().keep(std::move(task)), stream_);
  } else {
    task->queued = true;
    target().call_on_host(host_task::run_once, task.get(), stream_);
    [[maybe_unused]] const host_task* const queued = task.release();
  }
  result_.queued = true;
}

}  // namespace cbx::impl

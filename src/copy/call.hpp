// One call that queues work: its context, settings and report, and the only ways to queue.
#pragma once

#include <optional>

#include "backend/kernels/images.hpp"
#include "describe/request.hpp"
#include "execute/workspace.hpp"
#include "memory/context_state.hpp"

namespace cbx::impl {

// What a call has done so far. It outlives the call, so that a failure can be reported.
struct outcome {
  cbx_report report{.struct_size = sizeof(cbx_report),
                    .routes = 0,
                    .transfers = 0,
                    .batch_calls = 0,
                    .kernel_launches = 0,
                    .runs = 0,
                    .coalesced_chunks = 0,
                    .staged_bytes = 0,
                    .failed_chunk = no_item};
  std::uint64_t chunks = 0;
  std::uint64_t bytes = 0;
  bool queued = false;  // or a destination was written
};

class call {
 public:
  // `hints` choose the device of a default stream, where nothing else does.
  call(cbx_stream stream, const request& asked, chunk_span hints, outcome& result);

  [[nodiscard]] context& target() const { return *bound_; }
  [[nodiscard]] cbx_stream stream() const { return stream_; }
  [[nodiscard]] std::uint64_t stream_id();
  [[nodiscard]] const config& settings() const { return settings_; }
  [[nodiscard]] const request& asked() const { return asked_; }
  [[nodiscard]] const access_rules& access() const { return access_; }
  [[nodiscard]] bool capturing() const { return access_.capturing; }
  [[nodiscard]] workspace& scratch() const { return *workspace_; }
  [[nodiscard]] thread_pool& workers() const { return state_.workers; }
  [[nodiscard]] unsigned workers_for(std::size_t items, std::size_t bytes) const {
    return workers().workers_for(items, bytes, settings_.threads);
  }
  [[nodiscard]] outcome& result() const { return result_; }

  // Loads the kernels if that has not been tried.
  [[nodiscard]] bool can_launch() const {
    return asked_.kernel && target().load(copy_kernels).empty();
  }
  [[nodiscard]] bool can_batch() const {
    return recording_ != nullptr ? target().caps().batch
                                 : !capturing() && target().takes_batches(stream_);
  }
  // The most blocks that a copy may use.
  [[nodiscard]] unsigned blocks_for(access_mode dst, access_mode src) const;

  [[nodiscard]] std::size_t slice_size() const {
    return staging_pool::slice_size(settings_.staging_limit);
  }
  // From the pool, or under capture from the graph.
  staging_lease take_staging(std::size_t size, when_full policy);
  // What the graph being captured keeps for this call.
  graph_share& graph();

  // By the driver's batch call, where that is asked for and possible. Sets no route in the report.
  route transfer(chunk_span transfers, bool batch);
  // False if the driver refuses the range.
  bool transfer_pageable(const chunk& bytes);

  void launch(const kernel& which, const void* arguments, unsigned blocks,
              unsigned threads = kernels::block_threads);
  template <class Arguments>
  void launch(const Arguments& arguments, unsigned blocks) {
    launch(kernel_for<Arguments>(), &arguments, blocks);
  }

  // A graph or a plan has its tables ready at each launch, and gains nothing from a head.
  [[nodiscard]] bool can_launch_beside() const {
    return !capturing() && recording_ == nullptr && target().can_launch_beside(copy_kernels);
  }
  // After a launch of this call's that lets the next start.
  void launch_beside(const kernels::uniform_arguments& arguments, unsigned blocks);

  // For making a plan: launches and their tables go to `into`, and the stream's capture is ignored.
  void record(recording& into) {
    recording_ = &into;
    access_.capturing = false;
  }
  [[nodiscard]] recording* recorder() const { return recording_; }

  [[nodiscard]] host_task_pool::pointer new_task() const { return state_.tasks.take(); }
  // Runs the task's work in stream order.
  void defer(host_task_pool::pointer task, unsigned helpers);

  void note(route used) { result_.report.routes |= bit_of(used); }

 private:
  binding bound_;
  context_state& state_;
  cbx_stream stream_;
  config settings_;
  request asked_;
  access_rules access_;
  workspace_loan workspace_;
  outcome& result_;
  std::optional<std::uint64_t> stream_id_;
  graph_share* graph_ = nullptr;
  recording* recording_ = nullptr;
};

}  // namespace cbx::impl

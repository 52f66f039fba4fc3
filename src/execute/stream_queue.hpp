// The queue that sends work to a stream, or to the graph that the stream is capturing. Methods
// queue work through it alone, and it counts that work in the call's report.
#pragma once

#include <optional>

#include "execute/outcome.hpp"
#include "execute/queue.hpp"

namespace cbx::impl {

class stream_queue final : public queue {
 public:
  stream_queue(const queue_resources& resources, cbx_stream stream, const access_rules& access,
               outcome& result)
      : queue(resources),
        stream_(stream),
        capturing_(access.capturing),
        any_order_(access.when == order::any),
        result_(result) {}
  ~stream_queue() {
    if (tasks_are_open_) {
      resources().state.runner.close(tasks_);
    }
  }

  [[nodiscard]] cbx_stream stream() const { return stream_; }
  [[nodiscard]] std::uint64_t stream_id();
  [[nodiscard]] bool capturing() const { return capturing_; }
  // Whether sources that would be read during the call may be read later instead.
  [[nodiscard]] bool may_read_late() const { return any_order_; }
  [[nodiscard]] outcome& result() const { return result_; }

  void execute(const step& work) override;

  using queue::launch;
  using queue::with_table;
  void launch(const kernel& which, const void* arguments, const launch_grid& grid) override;
  bool with_table(std::size_t size, table_writer write, function_ref<void(address)> use) override;
  [[nodiscard]] std::size_t largest_table() const override { return slab_size(); }
  [[nodiscard]] std::size_t next_table_entries(std::size_t done) const override {
    return done + tuning::first_table_entries;
  }

  // Has `body`'s launches and driver copies go to another stream, of cbx's own.
  void queue_in(cbx_stream other, function_ref<void()> body);

  // Driver copies: one call for each, or batch calls. No side is pageable.
  void transfer(chunk_span transfers, bool batch);
  // A driver copy of a kernel's table, which the report does not count.
  void transfer_table(const chunk& bytes);
  // These two return false if the driver refuses the range.
  bool transfer_pageable(const chunk& bytes);
  bool transfer_plane(const plane& bytes);

  [[nodiscard]] std::size_t slab_size() const {
    return staging_pool::slab_size(resources().settings.staging_limit);
  }
  // The least staging that a wave gets, unless it needs less.
  [[nodiscard]] std::size_t least_wave_size() const {
    return std::min(slab_size(), tuning::smallest_wave_bytes);
  }
  // From the context's pool, or under capture from the graph.
  // Where staging is scarce it may have as few as `least` bytes.
  staging_lease take_staging(std::size_t size, when_full policy, std::size_t least = SIZE_MAX);
  // Writes a table at `place` in a lease. If earlier work still uses that, a task is started for
  // it, which the caller must await.
  bool write_table(const staging_lease& lease, std::byte* place, std::size_t size,
                   table_writer write);
  // What the graph that is being captured keeps for this call.
  graph_share& graph();

  [[nodiscard]] host_task_pool::pointer new_task() const { return resources().state.tasks.take(); }
  // Has the CPU do a task's work in stream order.
  void defer(host_task_pool::pointer task, unsigned worker_count) {
    await_task(start_task(std::move(task), worker_count));
  }
  // The same in two halves, so that the stream can go on while the CPU works. A task starts when
  // the stream gets to the next `await_task`, and after all earlier tasks. That call holds up the
  // stream until the task with the ticket is done.
  using task_ticket = std::uint32_t;
  task_ticket start_task(host_task_pool::pointer task, unsigned worker_count);
  void await_task(task_ticket ticket);
  // The ticket of the last task that was started, whether or not there was one.
  [[nodiscard]] task_ticket last_task() const { return tasks_.posted; }
  // After a failure, stops the tasks that the stream does not wait for.
  void cancel_tasks() noexcept { resources().state.runner.cancel(tasks_); }

 private:
  cbx_stream stream_;
  cbx_stream work_stream_ = stream_;
  bool capturing_;
  bool any_order_;
  outcome& result_;
  std::optional<std::uint64_t> stream_id_;
  graph_share* graph_ = nullptr;
  task_thread::sequence tasks_;
  bool tasks_are_open_ = false;
  bool by_host_functions_ = false;
};

}  // namespace cbx::impl

// Kernel launches that are worked out once and replayed many times, with their tables in device
// memory. A stored plan holds a `recording`, and fills it through a `recorder`.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "execute/stream_queue.hpp"

namespace cbx::impl {

class recording : public std::enable_shared_from_this<recording> {
 public:
  struct recorded_launch {
    const kernel* which;
    launch_grid grid;
    std::vector<std::byte> arguments;
  };
  struct recorded_step {
    step totals;  // with no chunks or rows, which are gone
    std::vector<recorded_launch> launches;
  };

  explicit recording(table_store& store) : store_(store), holdings_(1) {}
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;
  ~recording() { store_.retire(holdings_); }

  [[nodiscard]] std::span<const recorded_step> steps() const { return steps_; }
  void replay(stream_queue& out);

 private:
  friend class recorder;

  // Orders a launch after the upload of the tables, for which making the plan did not wait.
  void follow_upload(stream_queue& out);
  table_store::use& use_by(stream_queue& out);

  table_store& store_;
  std::vector<recorded_step> steps_;
  std::atomic<bool> is_uploaded_{false};
  std::mutex mutex_;                           // for the uses
  std::list<table_store::holdings> holdings_;  // one, in a list so that retiring it cannot fail
};

// The queue that writes a recording. It takes only steps whose method has a `launch`.
class recorder final : public queue {
 public:
  recorder(const queue_resources& resources, recording& into) : queue(resources), into_(into) {}

  void execute(const step& work) override;
  void launch(const kernel& which, const void* arguments, const launch_grid& grid) override;
  bool with_table(std::size_t size, table_writer write, function_ref<void(address)> use) override;
  [[nodiscard]] std::size_t largest_table() const override { return tuning::stored_table_bytes; }
  // Nothing runs while a table is written, so there is no gain in a short first one.
  [[nodiscard]] std::size_t next_table_entries(std::size_t /*done*/) const override {
    return SIZE_MAX;
  }

 private:
  [[nodiscard]] bool keeps_tables_on_device() const override { return true; }

  recording& into_;
};

}  // namespace cbx::impl

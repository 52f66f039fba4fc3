// Launches that are worked out once and replayed many times, with their tables in device memory.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/backend.hpp"

namespace cbx::impl {

class call;

// A context's recordings. One can lose its last owner inside a graph's destructor, where the driver
// may not be called, or while its launches run; so its memory waits here until it can be freed.
class recording_store {
 public:
  struct use {
    std::uint64_t stream_id;
    cbx_event last;
  };
  struct holdings {
    std::vector<void*> tables;
    std::vector<use> uses;
  };

  explicit recording_store(context& owner) : context_(owner) {}

  // A stream of cbx's own, for uploading and freeing tables.
  cbx_stream stream();
  void retire(std::list<holdings>& dead) noexcept;
  // Frees what has been buried and is no longer in use. Does not wait. Stops after `most_busy`
  // that are, or destroying many plans in flight would take quadratic time.
  void collect(std::size_t most_busy = 4);
  // Frees all that it can, and returns the memory to the device's pool.
  void trim();

 private:
  bool try_freeing(holdings& dead);

  context& context_;
  std::mutex mutex_;
  std::atomic<cbx_stream> stream_{nullptr};
  std::list<holdings> retired_;
};

class recording : public std::enable_shared_from_this<recording> {
 public:
  explicit recording(recording_store& store) : store_(store), holdings_(1) {}
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;
  ~recording() { store_.retire(holdings_); }

  // Returns where the table is on the device, once it has arrived.
  address add_table(call& self, const void* bytes, std::size_t size);
  void add_launch(const kernel& which, const void* arguments, unsigned blocks);

  void replay(call& self);

 private:
  struct launch {
    const kernel* which;
    unsigned blocks;
    std::vector<std::byte> arguments;
  };

  recording_store::use& use_by(call& self);

  recording_store& store_;
  std::vector<launch> launches_;
  std::mutex mutex_;                               // for the uses
  std::list<recording_store::holdings> holdings_;  // one, in a list so that burying cannot fail
};

}  // namespace cbx::impl

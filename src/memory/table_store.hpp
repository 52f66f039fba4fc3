// Frees the device memory that holds the kernel tables of a context's stored plans.
//
// A plan can lose its last owner while its kernels run, or inside a graph's destructor, where the
// driver may not be called. So its tables are first *retired* to a list here, and later
// *collected*: freed once their events show that no kernel uses them.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <vector>

#include "memory/event_pool.hpp"

namespace cbx::impl {

class table_store {
 public:
  // The event after a plan's last launch in one stream.
  struct use {
    std::uint64_t stream_id;
    cbx_event last;
  };
  // What one plan holds.
  struct holdings {
    std::vector<void*> tables;
    std::vector<use> uses;
    cbx_event uploaded = nullptr;  // recorded in the store's stream, after the tables
  };

  table_store(context& owner, event_pool& events) : context_(owner), events_(events) {}

  // A stream of cbx's own, for uploading and freeing tables.
  cbx_stream stream();
  void retire(std::list<holdings>& dead) noexcept;
  // Frees retired tables that are no longer in use, without waiting. It stops after finding
  // `most_busy` in use, since destroying many plans in flight would otherwise take quadratic time.
  void collect(std::size_t most_busy = 4);
  // Frees all that it can, and returns the memory to the device's pool.
  void trim();

 private:
  bool try_freeing(holdings& dead);

  context& context_;
  event_pool& events_;
  std::mutex mutex_;
  std::atomic<cbx_stream> stream_{nullptr};
  std::list<holdings> retired_;
};

}  // namespace cbx::impl

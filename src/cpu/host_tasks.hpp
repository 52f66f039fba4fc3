// A *host task* is copying that the CPU does in stream order: on the task thread (task_thread.hpp),
// or in a CUDA host function. It owns its list of copies, because it runs after the call that
// queued it has returned.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "core/buffer.hpp"
#include "cpu/thread_pool.hpp"

namespace cbx::impl {

class host_task_pool;

struct host_task {
  buffer<chunk> copies;
  buffer<std::byte> data;  // for the task's own use: a kernel's table, say
  shared_work work{};
  thread_pool* workers = nullptr;
  unsigned worker_count = 0;
  host_task_pool* home = nullptr;
  std::list<host_task>::iterator place;  // in its pool's list
  bool queued = false;                   // if so, only what runs it returns it to the pool

  // For the task thread.
  host_task* next = nullptr;
  std::uint32_t sequence = 0;
  std::uint32_t ticket = 0;
  std::uint32_t due = 0;  // the ticket that the stream must have written before it runs

  // Copies bytes to the end of `data` and returns where they are, until it next grows.
  const void* keep(const void* bytes, std::size_t size);

  // The host functions that run a task. `run_once` then returns it to its pool. `run_again` is for
  // a graph, which keeps the task for its next replay.
  static void run_once(void* task);
  static void run_again(void* task);
};

// Keeps finished tasks with their buffers, so that a steady state allocates nothing.
class host_task_pool {
 public:
  struct recycler {
    void operator()(host_task* task) const noexcept { task->home->put(task); }
  };
  using pointer = std::unique_ptr<host_task, recycler>;

  pointer take();
  void trim() noexcept;
  // Frees the queued tasks of a context that is gone. The driver calls no host function after a
  // context has faulted.
  void abandon() noexcept;

 private:
  void put(host_task* task) noexcept;

  std::mutex mutex_;
  std::list<host_task> free_;
  std::list<host_task> taken_;
  std::size_t cached_bytes_ = 0;
};

}  // namespace cbx::impl

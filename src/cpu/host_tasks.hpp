// Host work that runs in stream order, in a host function.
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
  unsigned helpers = 0;
  host_task_pool* home = nullptr;
  std::list<host_task>::iterator place;  // in its pool
  bool queued = false;                   // only its host function will return it

  // Copies bytes to the end of `data` and returns where they are, until it next grows.
  const void* keep(const void* bytes, std::size_t size);

  // Host functions. The first returns the task to its pool; the second leaves it to its graph.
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
  // Frees the tasks of a context that is gone: after a fault it never ran them.
  void abandon() noexcept;

 private:
  void put(host_task* task) noexcept;

  std::mutex mutex_;
  std::list<host_task> free_;
  std::list<host_task> taken_;
  std::size_t cached_bytes_ = 0;
};

}  // namespace cbx::impl

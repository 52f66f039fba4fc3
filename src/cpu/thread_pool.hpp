// The *workers*: threads that help the calling thread with large copies on the CPU, such as filling
// and draining staging. They start when first needed, sleep when idle and never call CUDA. The
// thread that posts a job also works on it, so no job waits for a worker to wake.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "core/config.hpp"
#include "cpu/host_copy.hpp"
#include "cpu/topology.hpp"

namespace cbx::impl {

// Host work that threads can share: `run(data, first, last)` does the items in [first, last).
struct shared_work {
  void (*run)(const void* data, std::size_t first, std::size_t last) noexcept;
  const void* data;
  std::size_t items;
  std::size_t bytes;
  std::size_t first = 0;  // the number of the first item
};

// Work that makes these copies, which have `bytes` in all. `copies` must outlive the work.
shared_work copying(chunk_span copies, std::size_t bytes, stores how);

class thread_pool {
  struct slot;

 public:
  // Work that has been posted to the pool. Its destructor finishes it, if `finish` has not.
  class job {
   public:
    job() = default;
    job(const job&) = delete;
    job& operator=(const job&) = delete;
    ~job() { finish(); }

    // Posts the work and wakes `workers`. If that is 0, or the pool has no room for another job, it
    // does the work before it returns.
    void start(thread_pool& owner, const shared_work& work, unsigned workers) noexcept;
    void finish() noexcept;

   private:
    slot* slot_ = nullptr;
  };

  // The pool for a GPU's NUMA node, or for -1 if that is unknown. Pools are never destroyed.
  static thread_pool& near(int node);
  // Moves the workers of every pool, after CBX_WORKER_CPUS has changed.
  static void place_all_again();

  // How many workers there are, where and why, under a CBX_THREADS of `setting`.
  [[nodiscard]] std::string describe(int setting);

  // How many workers are worth waking for a call of this size, under a CBX_THREADS of `setting`.
  [[nodiscard]] unsigned workers_for(std::size_t items, std::size_t bytes, int setting) const;

  // Starts a detached thread on the workers' CPUs. False if the system has no more threads.
  [[nodiscard]] bool start_thread(void* (*enter)(void*), void* data) noexcept;

  // Starts and wakes workers ahead of their work, since waking takes up to 95 microseconds.
  void wake(unsigned workers) noexcept;

 private:
  // Holds one posted job, cut into tasks that threads claim one at a time.
  struct alignas(cache_line) slot {
    std::atomic<std::size_t> unclaimed{0};  // tasks
    std::atomic<std::size_t> unfinished{0};
    std::atomic<std::uint64_t> age{0};
    std::atomic<bool> taken{false};
    shared_work work{};
    std::size_t tasks = 0;
    std::size_t items_per_task = 0;

    // False if no task was left to claim.
    bool run_one() noexcept;
  };

  thread_pool() = default;

  void place(worker_topology where) noexcept;
  slot* post(const shared_work& work) noexcept;
  slot* oldest_work() noexcept;
  bool spawn_one(pthread_t& thread, void* (*enter)(void*), void* data) const noexcept;
  void spawn(unsigned workers) noexcept;
  void sleep_until_called() noexcept;
  void work_until_idle() noexcept;
  void serve() noexcept;

  std::array<slot, 32> slots_;
  alignas(cache_line) std::atomic<std::uint64_t> posts_{0};
  std::atomic<std::size_t> slots_in_use_{0};  // a high-water mark, to keep scans short
  alignas(cache_line) std::atomic<unsigned> spawned_{0};
  std::atomic<unsigned> awake_{0};       // counting those that are being woken
  std::atomic<std::uint32_t> calls_{0};  // wake-ups that no worker has taken yet; a futex
  std::atomic<unsigned> default_workers_{0};

  std::mutex spawning_;  // guards the next two
  worker_topology topology_;
  std::array<pthread_t, most_threads> threads_{};  // the first `spawned_`; they never end
};

// A thread pool, and how many of its threads one call may use.
struct worker_team {
  thread_pool& pool;
  int setting;  // CBX_THREADS

  [[nodiscard]] unsigned count_for(std::size_t items, std::size_t bytes) const {
    return pool.workers_for(items, bytes, setting);
  }
  // Does the work before it returns, with `count` workers beside the calling thread.
  void run(const shared_work& work, unsigned count) const {
    thread_pool::job().start(pool, work, count);
  }
};

}  // namespace cbx::impl

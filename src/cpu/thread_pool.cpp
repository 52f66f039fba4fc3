#include "cpu/thread_pool.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <map>
#include <memory>
#include <thread>

#include "core/immortal.hpp"
#include "core/log.hpp"
#include "core/parse.hpp"
#include "core/settings.hpp"
#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

std::size_t weight_of(std::size_t items, std::size_t bytes) {
  return bytes + items * tuning::item_weight;
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

template <stores How>
void copy_some(const void* data, std::size_t first, std::size_t last) noexcept {
  copy_on_host({static_cast<const chunk*>(data) + first, last - first}, How);
}

struct thread_pools {
  std::mutex mutex;
  std::map<int, thread_pool*> by_node;
};

worker_topology topology_near(int node) {
  const std::string named = get_setting("CBX_WORKER_CPUS").text;
  worker_topology where = place_workers(
      this_machine(), node, named != "auto" ? parse_cpu_list(named) : std::vector<int>{});
  if (!where.unusable.empty()) {
    log(CBX_LOG_WARNING,
        "CBX_WORKER_CPUS={}: CPUs {} are offline or outside this process's cgroup; workers run on "
        "{}",
        named, format_cpu_list(where.unusable), format_cpu_list(where.cpus));
  }
  return where;
}

}  // namespace

shared_work copying(chunk_span copies, std::size_t bytes, stores how) {
  constexpr std::array ways{copy_some<stores::cached>, copy_some<stores::streaming>,
                            copy_some<stores::last_level>, copy_some<stores::draining>};
  return {ways[static_cast<std::size_t>(how)], copies.data(), copies.size(), bytes};
}

bool thread_pool::slot::run_one() noexcept {
  std::size_t left = unclaimed.load(std::memory_order_relaxed);
  do {
    if (left == 0) {
      return false;
    }
  } while (!unclaimed.compare_exchange_weak(left, left - 1, std::memory_order_acquire));
  // The slot cannot be posted again until this task is finished, so its fields are now stable.
  const std::size_t first = (tasks - left) * items_per_task;
  work.run(work.data, work.first + first,
           work.first + std::min(first + items_per_task, work.items));
  unfinished.fetch_sub(1, std::memory_order_release);
  return true;
}

void thread_pool::job::start(thread_pool& owner, const shared_work& work,
                             unsigned workers) noexcept {
  finish();

  slot_ = workers != 0 && work.items != 0 ? owner.post(work) : nullptr;
  if (slot_ != nullptr) {
    owner.wake(workers);
  } else {
    work.run(work.data, work.first, work.first + work.items);
  }
}

void thread_pool::job::finish() noexcept {
  if (slot_ == nullptr) {
    return;
  }
  while (slot_->run_one()) {
  }
  // Workers are running the last tasks. One may have lost its CPU, so spin only briefly.
  for (unsigned spins = 0; slot_->unfinished.load(std::memory_order_acquire) != 0; ++spins) {
    spins < 2000 ? relax() : std::this_thread::yield();
  }
  slot_->taken.store(false, std::memory_order_release);
  slot_ = nullptr;
}

thread_pool& thread_pool::near(int node) {
  auto& all = immortal<thread_pools>();
  const std::scoped_lock lock(all.mutex);
  thread_pool*& known = all.by_node[node];
  if (known == nullptr) {
    worker_topology where = topology_near(node);
    known = new thread_pool;
    known->place(std::move(where));
  }
  return *known;
}

void thread_pool::place_all_again() {
  auto& all = immortal<thread_pools>();
  const std::scoped_lock lock(all.mutex);
  for (const auto& [node, pool] : all.by_node) {
    if (pool != nullptr) {
      pool->place(topology_near(node));
    }
  }
}

void thread_pool::place(worker_topology where) noexcept {
  const std::scoped_lock lock(spawning_);
  topology_ = std::move(where);
  default_workers_ = topology_.workers;
  for (const pthread_t thread : std::span(threads_).first(spawned_)) {
    run_thread_on(thread, topology_.cpus);
  }
}

std::string thread_pool::describe(int setting) {
  const std::scoped_lock lock(spawning_);
  return describe_workers(topology_, setting);
}

unsigned thread_pool::workers_for(std::size_t items, std::size_t bytes, int setting) const {
  const unsigned most = setting == automatic_threads
                            ? default_workers_.load(std::memory_order_relaxed)
                            : static_cast<unsigned>(setting);
  const std::size_t weight = weight_of(items, bytes);
  return weight < tuning::shared_weight
             ? 0
             : static_cast<unsigned>(std::min<std::size_t>(most, weight / tuning::worker_weight));
}

thread_pool::slot* thread_pool::post(const shared_work& work) noexcept {
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    slot& free = slots_[index];
    if (free.taken.load(std::memory_order_relaxed) ||
        free.taken.exchange(true, std::memory_order_acquire)) {
      continue;
    }
    free.work = work;
    free.items_per_task =
        divide_up(work.items, divide_up(weight_of(work.items, work.bytes), tuning::task_weight));
    free.tasks = divide_up(work.items, free.items_per_task);
    free.unfinished.store(free.tasks, std::memory_order_relaxed);
    free.age.store(posts_.fetch_add(1, std::memory_order_relaxed), std::memory_order_relaxed);
    for (std::size_t used = slots_in_use_; used <= index;) {
      slots_in_use_.compare_exchange_weak(used, index + 1);
    }
    free.unclaimed.store(free.tasks, std::memory_order_release);
    return &free;
  }
  return nullptr;
}

thread_pool::slot* thread_pool::oldest_work() noexcept {
  slot* oldest = nullptr;
  for (slot& next : std::span(slots_).first(slots_in_use_.load(std::memory_order_relaxed))) {
    if (next.unclaimed.load(std::memory_order_relaxed) != 0 &&
        (oldest == nullptr ||
         next.age.load(std::memory_order_relaxed) < oldest->age.load(std::memory_order_relaxed))) {
      oldest = &next;
    }
  }
  return oldest;
}

bool thread_pool::spawn_one(pthread_t& thread, void* (*enter)(void*), void* data) const noexcept {
  // cbx's threads block the program's signals, except those that a fault in their own work raises.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const bool made = pthread_create(&thread, nullptr, enter, data) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (made) {
    run_thread_on(thread, topology_.cpus);
    pthread_detach(thread);
  }
  return made;
}

bool thread_pool::start_thread(void* (*enter)(void*), void* data) noexcept {
  const std::scoped_lock lock(spawning_);
  pthread_t thread{};
  return spawn_one(thread, enter, data);
}

void thread_pool::spawn(unsigned workers) noexcept {
  const std::scoped_lock lock(spawning_);
  const auto enter = [](void* self) -> void* {
    static_cast<thread_pool*>(self)->serve();
    return nullptr;
  };
  // If the system has no more threads, callers do the work themselves.
  while (spawned_ < std::min(workers, most_threads) && spawn_one(threads_[spawned_], enter, this)) {
    ++spawned_;
  }
}

void thread_pool::wake(unsigned workers) noexcept {
  if (awake_.load(std::memory_order_relaxed) >= workers) {
    return;
  }
  if (spawned_ < workers) {
    spawn(workers);
  }
  // One futex call wakes them all, for 1.5 microseconds a worker. A semaphore would need a system
  // call for each, and workers that woke each other would take twice as long to arrive.
  const unsigned wanted = std::min(workers, spawned_.load());
  for (unsigned awake = awake_; awake < wanted;) {
    if (awake_.compare_exchange_weak(awake, wanted)) {
      calls_ += wanted - awake;
      syscall(SYS_futex, &calls_, FUTEX_WAKE_PRIVATE, wanted - awake, nullptr, nullptr, 0);
      return;
    }
  }
}

void thread_pool::sleep_until_called() noexcept {
  for (std::uint32_t calls = calls_;
       calls == 0 || !calls_.compare_exchange_strong(calls, calls - 1); calls = calls_) {
    syscall(SYS_futex, &calls_, FUTEX_WAIT_PRIVATE, 0, nullptr, nullptr, 0);
  }
}

void thread_pool::work_until_idle() noexcept {
  using clock = std::chrono::steady_clock;
  for (auto deadline = clock::now() + tuning::worker_linger; clock::now() < deadline;) {
    if (slot* const next = oldest_work()) {
      while (next->run_one()) {
      }
      deadline = clock::now() + tuning::worker_linger;
    } else {
      // On a busy core the worker so loses its CPU here, and not in a task that a caller waits for.
      std::this_thread::yield();
    }
  }
}

void thread_pool::serve() noexcept {
  pthread_setname_np(pthread_self(), "cbx-worker");
  // Under this policy a worker that wakes does not take a busy core from the program. Workers of a
  // real-time thread keep its policy, or it could wait for one that it keeps from running.
  if (const sched_param none{}; sched_getscheduler(0) == SCHED_OTHER) {
    sched_setscheduler(0, SCHED_BATCH, &none);
  }
  for (;;) {
    sleep_until_called();
    work_until_idle();
    --awake_;
  }
}

}  // namespace cbx::impl

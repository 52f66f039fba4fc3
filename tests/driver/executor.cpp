// The stand-in's thread for stream work, and its one thread for all host functions. An operation
// runs only once someone waits for it, or once it is old: the real driver makes progress unasked
// too.
#include <algorithm>
#include <thread>

#include "driver/state.hpp"

namespace cbx::stand_in {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr auto longest_delay = 50ms;
// A stream that waits for a flag polls it, less often the longer nothing moves.
constexpr auto shortest_poll = 20us;
constexpr auto longest_poll = 1ms;
// Enough that a caller who only glances at an event finds it unfinished.
constexpr unsigned polls_before_progress = 16;
// Like the real driver, which blocks a caller whose stream holds about this many launches.
constexpr std::uint64_t queue_depth = 1024;

// This limit was measured only on a driver that has stream memory operations.
constexpr unsigned most_host_functions = 56;

bool reached(const point& target) { return !target.in || target.in->completed >= target.count; }

class executor {
 public:
  executor() {
    std::thread([this] { run(); }).detach();
    std::thread([this] { run_host_functions(); }).detach();
  }

  void notice_work() {
    if (idle_) {
      wake_.notify_one();
    }
  }

  void run_later(std::function<void()> work) {
    unordered_.push_back(std::move(work));
    wake_.notify_one();
  }

  void want(const point& target) {
    if (target.in->wanted < target.count) {
      target.in->wanted = target.count;
      rescan_ = true;
      wake_.notify_one();
    }
  }

  void wait_for(const point& target) {
    want(target);
    goals_.emplace(target.in.get(), target.count);
    std::unique_lock lock(driver().mutex, std::adopt_lock);
    progress_.wait(lock, [&] { return reached(target); });
    lock.release();
  }

  void block_on(const point& target) {
    ++blocked_;
    wait_for(target);
    --blocked_;
    progress_.notify_all();
  }

  void wait_until_none_is_blocked() {
    std::unique_lock lock(driver().mutex, std::adopt_lock);
    progress_.wait(lock, [&] { return blocked_ == 0; });
    lock.release();
  }

 private:
  [[noreturn]] void run_host_functions() {
    std::unique_lock lock(driver().mutex);
    this_thread().is_executor = true;
    this_thread().inside_driver = true;
    for (;; host_functions_.pop_front()) {
      host_wake_.wait(lock, [&] { return !host_functions_.empty(); });
      operation& first = *host_functions_.front();
      run_unlocked(first.work, lock);
      first.work = nullptr;
      rescan_ = true;
      wake_.notify_one();
    }
  }

  [[noreturn]] void run() {
    std::unique_lock lock(driver().mutex);
    this_thread().is_executor = true;
    this_thread().inside_driver = true;
    while (true) {
      rescan_ = false;
      gated_ = false;
      for (; !unordered_.empty(); unordered_.pop_front()) {
        run_unlocked(unordered_.front(), lock);
      }
      // One operation of each stream in turn, so that streams interleave.
      auto& busy = driver().busy;
      for (std::size_t i = 0; i < busy.size(); ++i) {
        const std::shared_ptr<stream> next = busy[i];
        if (is_due(*next)) {
          step(*next, lock);
          last_step_ = clock::now();
          rescan_ = true;
        }
        if (next->queue.empty()) {
          busy.erase(busy.begin() + static_cast<std::ptrdiff_t>(i--));
        }
      }
      if (rescan_ || !unordered_.empty()) {
        continue;
      }
      idle_ = busy.empty();
      if (idle_) {
        wake_.wait(lock);
      } else {
        wake_.wait_for(lock, gated_ ? std::clamp<clock::duration>((clock::now() - last_step_) / 4,
                                                                  shortest_poll, longest_poll)
                                    : clock::duration(longest_delay / 4));
      }
      idle_ = false;
    }
  }

  bool is_due(stream& next) {
    operation& first = next.queue.front();
    if (first.started) {
      return !first.work;
    }
    if (next.owner->fault != CUDA_SUCCESS) {
      return true;
    }
    if (next.wanted <= next.completed && clock::now() - first.queued < longest_delay) {
      return false;
    }
    for (const point& earlier : first.after) {
      if (!reached(earlier)) {
        want(earlier);
        return false;
      }
    }
    if (first.ready && !is_ready(first)) {
      gated_ = true;
      return false;
    }
    if (first.kind == operation::host_function) {
      first.started = true;
      host_functions_.push_back(&first);
      host_wake_.notify_one();
    }
    return !first.started;
  }

  // A flag may lie in device memory.
  static bool is_ready(const operation& first) {
    if (!driver().hide_device_memory) {
      return first.ready();
    }
    expose_device_memory(nullptr);
    const bool ready = first.ready();
    hide_device_memory();
    return ready;
  }

  void step(stream& next, std::unique_lock<std::mutex>& lock) {
    const operation& first = next.queue.front();
    if (first.work && next.owner->fault == CUDA_SUCCESS) {
      if (driver().hide_device_memory) {
        expose_device_memory(first.kind == operation::kernel ? next.owner : nullptr);
      }
      run_unlocked(first.work, lock);
      if (driver().hide_device_memory) {
        hide_device_memory();
      }
    }
    next.host_functions -= first.kind == operation::host_function ? 1 : 0;
    next.queue.pop_front();
    if (goals_.erase({&next, ++next.completed}) != 0) {
      progress_.notify_all();
    }
  }

  static void run_unlocked(const std::function<void()>& work, std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    this_thread().inside_driver = false;
    work();
    this_thread().inside_driver = true;
    lock.lock();
  }

  std::condition_variable wake_;
  std::condition_variable progress_;
  std::set<std::pair<const stream*, std::uint64_t>> goals_;
  std::deque<std::function<void()>> unordered_;
  std::condition_variable host_wake_;
  std::deque<operation*> host_functions_;
  clock::time_point last_step_;
  unsigned blocked_ = 0;
  bool idle_ = false;
  bool rescan_ = false;
  bool gated_ = false;
};

executor& the_executor() {
  static auto& only = *new executor;
  return only;
}

}  // namespace

void enqueue(const std::shared_ptr<stream>& to, operation next) {
  if (to->queued - to->completed >= queue_depth) {
    block_on({to, to->queued - queue_depth / 2});
  }
  if (next.kind == operation::host_function && ++to->host_functions > most_host_functions &&
      driver().stream_flags) {
    block_on({to, to->completed + 1});
  }
  auto& busy = driver().busy;
  if (std::find(busy.begin(), busy.end(), to) == busy.end()) {
    busy.push_back(to);
  }
  next.queued = clock::now();
  to->queue.push_back(std::move(next));
  ++to->queued;
  the_executor().notice_work();
}

void run_later(std::function<void()> work) { the_executor().run_later(std::move(work)); }

bool poll(const point& target) {
  if (reached(target)) {
    return true;
  }
  if (++target.in->polls % polls_before_progress == 0) {
    the_executor().want(target);
  }
  return false;
}

void wait_for(const point& target) {
  if (!reached(target)) {
    // A copy, since the lock is let go and the target's owner may be destroyed meanwhile.
    the_executor().wait_for(point(target));
  }
}

void block_on(const point& target) {
  if (!reached(target)) {
    the_executor().block_on(point(target));
  }
}

void wait_until_none_is_blocked() { the_executor().wait_until_none_is_blocked(); }

void wait_for_device(int device) {
  std::vector<point> tails;
  for (const auto& each : driver().busy) {
    if (each->owner->device == device) {
      tails.push_back(tail_of(each));
      the_executor().want(tails.back());
    }
  }
  for (const point& tail : tails) {
    wait_for(tail);
  }
}

}  // namespace cbx::stand_in

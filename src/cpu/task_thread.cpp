#include "cpu/task_thread.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

namespace cbx::impl {
namespace {

// Tickets wrap around.
bool has_reached(std::uint32_t flag, std::uint32_t ticket) {
  return static_cast<std::int32_t>(flag - ticket) >= 0;
}

// Does a part of a long task, so that it does not hold up those of other streams.
void run_one_turn(host_task& task) {
  shared_work& rest = task.work;
  const std::size_t turns = rest.bytes / tuning::task_turn_bytes + 1;
  const shared_work part{rest.run, rest.data, divide_up(rest.items, turns), rest.bytes / turns,
                         rest.first};
  thread_pool::job().start(*task.workers, part, task.worker_count);
  rest.first += part.items;
  rest.items -= part.items;
  rest.bytes -= part.bytes;
}

}  // namespace

bool task_thread::prepare() {
  if (ready_ || !context_.caps().stream_flags) {
    return ready_;
  }
  const std::scoped_lock lock(preparing_);
  if (!registered_) {
    users_.resize(tuning::task_sequences);
    free_.resize(tuning::task_sequences);
    std::iota(free_.rbegin(), free_.rend(), 0);
    flags_ = std::make_unique<flags>();
    context_.register_host(flags_.get(), sizeof(flags));
    registered_ = true;
  }
  if (!ready_) {
    flags_on_device_ = context_.device_address_of(flags_.get());
    const auto enter = [](void* self) -> void* {
      static_cast<task_thread*>(self)->serve();
      return nullptr;
    };
    ready_ = workers_.start_thread(enter, this);
  }
  return ready_;
}

bool task_thread::open(sequence& tasks) {
  if (!prepare()) {
    return false;
  }
  const std::scoped_lock lock(posting_);
  if (free_.empty()) {
    return false;
  }
  const std::uint32_t index = free_.back();
  free_.pop_back();
  users_[index] = 1;
  // After a cancellation `done` is ahead, so the next ticket is above both flags.
  const std::uint32_t last = flags_->done[index];
  tasks = {index, last, flags_->reached[index], last};
  return true;
}

void task_thread::post(sequence& tasks, host_task_pool::pointer task) noexcept {
  task->queued = true;
  task->next = nullptr;
  task->sequence = tasks.index;
  task->due = task->ticket = ++tasks.posted;
  {
    const std::scoped_lock lock(posting_);
    ++users_[tasks.index];
    host_task** const place = std::exchange(posted_.end, &task->next);
    *place = task.release();
    any_posted_ = true;
  }
  wake_.notify_one();
}

void task_thread::await(sequence& tasks, std::uint32_t ticket, cbx_stream stream) {
  const address reached = flags_on_device_ + tasks.index * sizeof(std::uint32_t);
  // A ticket is written only once. By the time of a second write the sequence might have passed to
  // another stream, whose flag it would set back.
  context_.write_and_wait({tasks.written != tasks.posted ? reached : 0, tasks.posted},
                          {reached + offsetof(flags, done), ticket}, stream);
  tasks.written = tasks.posted;
  tasks.awaited = has_reached(ticket, tasks.awaited) ? ticket : tasks.awaited;
}

// The cancelled tasks stay in the list, empty, until the stream has made its last write.
void task_thread::cancel(sequence& tasks) noexcept {
  if (tasks.awaited == tasks.posted) {
    return;
  }
  const std::scoped_lock lock(running_);
  {
    // `any_posted_` stays set, or the thread might sleep with these tasks in its list.
    const std::scoped_lock posting(posting_);
    take_posted();
  }
  for (host_task* task = pending_.first; task != nullptr; task = task->next) {
    if (task->sequence == tasks.index && !has_reached(tasks.awaited, task->ticket)) {
      task->work.items = 0;
      task->due = tasks.written;
    }
  }
  tasks.awaited = tasks.posted;
}

void task_thread::close(sequence& tasks) noexcept {
  cancel(tasks);
  release(tasks.index);
}

void task_thread::release(std::uint32_t index) noexcept {
  const std::scoped_lock lock(posting_);
  if (--users_[index] == 0) {
    free_.push_back(index);
  }
}

void task_thread::abandon() noexcept {
  const std::scoped_lock lock(running_, posting_);
  abandoned_ = true;
  wake_.notify_one();
}

void task_thread::take_posted() noexcept {
  if (posted_.first != nullptr) {
    *pending_.end = std::exchange(posted_.first, nullptr);
    pending_.end = std::exchange(posted_.end, &posted_.first);
  }
}

bool task_thread::collect_posted() noexcept {
  if (!any_posted_) {
    return false;
  }
  const std::scoped_lock lock(posting_);
  any_posted_ = false;
  take_posted();
  return true;
}

bool task_thread::run_due_tasks() noexcept {
  bool ran = false;
  for (host_task** place = &pending_.first; *place != nullptr;) {
    host_task& task = **place;
    std::atomic<std::uint32_t>& done = flags_->done[task.sequence];
    const bool due =
        has_reached(flags_->reached[task.sequence], task.due) && done + 1 == task.ticket;
    if (due && task.work.items != 0) {
      run_one_turn(task);
    }
    ran = ran || due;
    if (!due || task.work.items != 0) {
      place = &task.next;
      continue;
    }
    *place = task.next;
    pending_.end = task.next == nullptr ? place : pending_.end;
    // The task goes back first, so that a call which follows the stream's work finds it there.
    const std::uint32_t index = task.sequence;
    const std::uint32_t ticket = task.ticket;
    host_task_pool::recycler()(&task);
    done = ticket;
    release(index);
  }
  return ran;
}

void task_thread::serve() noexcept {
  using clock = std::chrono::steady_clock;
  pthread_setname_np(pthread_self(), "cbx-tasks");
  // By default Linux would lengthen each nap by 50 microseconds.
  prctl(PR_SET_TIMERSLACK, 1000);
  const auto is_called = [this] { return any_posted_ || abandoned_; };
  for (auto last_work = clock::now();;) {
    std::unique_lock running(running_);
    if (abandoned_) {
      return;
    }
    const bool collected = collect_posted();
    last_work = run_due_tasks() || collected ? clock::now() : last_work;
    const bool none_pending = pending_.first == nullptr;
    running.unlock();

    const auto idle = clock::now() - last_work;
    if (idle < tuning::task_spin) {
      std::this_thread::yield();
    } else if (std::unique_lock posting(posting_); none_pending) {
      wake_.wait(posting, is_called);
    } else {
      wake_.wait_for(
          posting,
          std::min<clock::duration>(idle / tuning::task_nap_divisor, tuning::longest_task_nap),
          is_called);
    }
  }
}

}  // namespace cbx::impl

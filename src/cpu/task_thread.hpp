// The *task thread* does a context's host tasks in stream order. Host functions could do that, but
// all streams share one thread for them, so the program's own would hold up cbx's, and the reverse.
//
// The tasks of one call form a *sequence*, in which each has a rising *ticket*. A sequence has two
// flags in registered memory. The stream writes a ticket to the first when it gets to that task.
// The thread sees this, does the task, and writes the ticket to the second flag, for which the
// stream waits. The thread never calls the driver, and nothing ever waits for it to end.
#pragma once

#include <condition_variable>
#include <vector>

#include "backend/backend.hpp"
#include "cpu/host_tasks.hpp"

namespace cbx::impl {

class task_thread {
 public:
  // What a call knows of its sequence. The three numbers are tickets.
  struct sequence {
    std::uint32_t index = 0;
    std::uint32_t posted = 0;
    std::uint32_t written = 0;
    std::uint32_t awaited = 0;
  };

  task_thread(context& owner, thread_pool& workers) : context_(owner), workers_(workers) {}

  // Registers the flags and starts the thread, once. False where that cannot be done.
  bool prepare();

  // False if there is no thread, or no flags are free. The caller then uses host functions.
  [[nodiscard]] bool open(sequence& tasks);
  // The task may start when the stream gets to the next `await`.
  void post(sequence& tasks, host_task_pool::pointer task) noexcept;
  // Lets all posted tasks start, and has the stream wait for those up to `ticket`.
  void await(sequence& tasks, std::uint32_t ticket, cbx_stream stream);
  // After a failure: the tasks that the stream does not wait for will touch no more memory.
  void cancel(sequence& tasks) noexcept;
  void close(sequence& tasks) noexcept;

  // Ends the thread, after the context was destroyed or reset.
  void abandon() noexcept;

 private:
  // This memory is the process's own, and not the driver's, so that it outlives the context.
  struct alignas(page_size) flags {
    std::array<std::atomic<std::uint32_t>, tuning::task_sequences> reached;
    std::array<std::atomic<std::uint32_t>, tuning::task_sequences> done;
  };
  struct task_list {
    host_task* first = nullptr;
    host_task** end = &first;
  };

  void release(std::uint32_t index) noexcept;
  void take_posted() noexcept;
  bool collect_posted() noexcept;
  bool run_due_tasks() noexcept;
  void serve() noexcept;

  context& context_;
  thread_pool& workers_;
  std::mutex preparing_;
  std::unique_ptr<flags> flags_;
  address flags_on_device_ = 0;
  bool registered_ = false;
  std::atomic<bool> ready_{false};

  std::mutex posting_;  // guards the next four, and is held only for a moment
  std::condition_variable wake_;
  task_list posted_;
  std::vector<std::uint32_t> users_;  // of each sequence: its call and its unfinished tasks
  std::vector<std::uint32_t> free_;
  std::atomic<bool> any_posted_{false};
  std::atomic<bool> abandoned_{false};

  std::mutex running_;  // guards the list, and is held while tasks run
  task_list pending_;
};

}  // namespace cbx::impl

// Grows a context's pools on another thread.
//
// While any thread is blocked in the driver, so is every call that allocates memory or creates an
// event or a stream. After cbx_warm_up a copy must not wait for that. It still waits for as long as
// an allocation ordinarily takes, so that none is left running when the program goes on to reset
// the device or to exit.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>

#include "backend/backend.hpp"
#include "cpu/thread_pool.hpp"

namespace cbx::impl {

class allocator_thread {
 public:
  allocator_thread(context& owner, thread_pool& workers) : context_(owner), workers_(workers) {}

  // Until it is enabled, jobs run on the caller's thread.
  void enable(bool on) { enabled_ = on; }
  [[nodiscard]] bool is_enabled() const { return enabled_; }

  // Runs a job, and throws what that throws. If another is running, waits for that one instead.
  // Returns false if the job is blocked. It then goes on by itself, and its errors are dropped.
  [[nodiscard]] bool run(std::function<void()> job);

  [[nodiscard]] bool is_running() {
    const std::scoped_lock lock(mutex_);
    return job_ != nullptr;
  }

 private:
  void serve() noexcept;

  context& context_;
  thread_pool& workers_;
  std::atomic<bool> enabled_{false};
  std::mutex mutex_;
  std::condition_variable finished_;
  std::function<void()> job_;  // empty if none is running
  std::chrono::steady_clock::time_point deadline_;
  std::exception_ptr* failure_ = nullptr;  // of the caller that started the job, while it waits
};

}  // namespace cbx::impl

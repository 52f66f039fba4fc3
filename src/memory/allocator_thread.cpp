#include "memory/allocator_thread.hpp"

#include <utility>

namespace cbx::impl {

bool allocator_thread::run(std::function<void()> job) {
  std::exception_ptr failure;
  std::unique_lock lock(mutex_);
  if (!job_) {
    const auto enter = [](void* self) -> void* {
      static_cast<allocator_thread*>(self)->serve();
      return nullptr;
    };
    if (!enabled_ || !workers_.start_thread(enter, this)) {
      lock.unlock();
      job();
      return true;
    }
    job_ = std::move(job);
    failure_ = &failure;
    deadline_ = std::chrono::steady_clock::now() + tuning::allocation_timeout;
  }
  const auto deadline = deadline_;
  const bool finished =
      finished_.wait_until(lock, deadline, [&] { return !job_ || deadline_ != deadline; });
  failure_ = failure_ == &failure ? nullptr : failure_;
  if (failure) {
    std::rethrow_exception(failure);
  }
  return finished;
}

void allocator_thread::serve() noexcept {
  std::exception_ptr failure;
  // The caller holds the lock until it has handed over the job.
  std::unique_lock lock(mutex_);
  lock.unlock();
  try {
    const binding bound(context_);
    job_();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  if (failure_ != nullptr) {
    *failure_ = std::move(failure);
  }
  job_ = nullptr;
  finished_.notify_all();
}

}  // namespace cbx::impl

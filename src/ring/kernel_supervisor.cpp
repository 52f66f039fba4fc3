#include "ring/kernel_supervisor.hpp"

#include <thread>
#include <utility>

#include "core/error.hpp"

namespace cbx::impl::rings {

kernel_supervisor::kernel_supervisor(wire::port& port, const std::atomic<word>& pushed,
                                     std::unique_ptr<runner> launches)
    : port_(port), pushed_(pushed), runner_(std::move(launches)) {}

kernel_supervisor::~kernel_supervisor() { delist(*this); }

void kernel_supervisor::start() {
  {
    // The first launch may load code, which waits for the kernels of other rings.
    const residents_paused others;
    wake();
  }
  try {
    require_sound();
    enlist(*this);
  } catch (...) {
    pause();
    while (!has_left()) {
      std::this_thread::yield();
    }
    throw;
  }
}

void kernel_supervisor::wake() noexcept {
  const std::lock_guard launching(launch_mutex_);
  {
    const std::lock_guard turning(turn_mutex_);
    if (pauses_ != 0 || has_failed() || !is_parked()) {
      return;
    }
    // Giving the turn to the new launch also makes the previous one exit, if it found more work
    // after it parked. If it ran on, the launch queued behind it could hold up other streams that
    // share its hardware queue.
    wire::store_released(port_.turn, launched_.fetch_add(1, std::memory_order_relaxed) + 1);
  }
  try {
    runner_->launch();
  } catch (...) {
    note_failure();
  }
}

void kernel_supervisor::pause() noexcept {
  const std::lock_guard turning(turn_mutex_);
  ++pauses_;
  wire::store_released(port_.turn, 0);
}

void kernel_supervisor::resume() noexcept {
  {
    const std::lock_guard turning(turn_mutex_);
    if (--pauses_ != 0) {
      return;
    }
    wire::store_released(port_.turn, launches());
  }
  wire::full_fence();
  const bool never_parks = port_.idle_ns == ~word{0};
  if (is_parked() &&
      (never_parks || pushed_.load(std::memory_order_relaxed) != wire::load_acquire(port_.done))) {
    wake();
  }
}

bool kernel_supervisor::has_left() noexcept {
  const std::unique_lock launching(launch_mutex_, std::try_to_lock);
  if (!launching) {
    return false;
  }
  try {
    if (!runner_->idle()) {
      return false;
    }
    if (!is_parked()) {
      fail(CBX_ERROR_DRIVER,
           "its kernel ended without serving it; it must be one block of {} threads in the given "
           "stream, each of which calls cbx::serve_ring",
           port_.threads);
    }
  } catch (...) {
    note_failure();
  }
  return true;
}

void kernel_supervisor::watch() noexcept {
  const word done = wire::load_acquire(port_.done);
  if (done == pushed_.load(std::memory_order_relaxed)) {
    return;
  }
  const std::unique_lock watching(watch_mutex_, std::try_to_lock);
  if (!watching) {
    return;
  }
  const clock::time_point now = clock::now();
  if (done != watched_done_ || watched_since_ == clock::time_point{}) {
    watched_done_ = done;
    watched_since_ = now;
  } else if (now - watched_since_ >= tuning::ring_silence) {
    watched_since_ = now;
    static_cast<void>(has_left());
  }
}

void kernel_supervisor::note_failure() noexcept {
  if (!has_failed()) {
    failure_ = std::current_exception();
    failed_.store(true, std::memory_order_release);
  }
}

void kernel_supervisor::throw_failure() const {
  try {
    std::rethrow_exception(failure_);
  } catch (const std::exception& cause) {
    fail(CBX_ERROR_DRIVER, "the ring has failed: {}", cause.what());
  } catch (...) {
    fail(CBX_ERROR_DRIVER, "the ring has failed: its launch function threw an exception");
  }
}

}  // namespace cbx::impl::rings

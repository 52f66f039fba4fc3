// Keeps a ring's kernel running while there is work and stopped while the ring is paused, and
// notices when it has died.
//
// An idle kernel *parks*: it exits, and the next push launches it again. Launches are numbered, and
// `port.turn` names the one that may run commands, or is 0 in a pause. This is the CPU's half of
// the handshake in <cbx/ring/consumer.hpp>.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>

#include "backend/residents.hpp"
#include "ring/backoff.hpp"
#include "ring/limits.hpp"
#include "ring/runner.hpp"

namespace cbx::impl::rings {

class kernel_supervisor final : public resident {
 public:
  // `pushed` is the next ticket to be given out.
  kernel_supervisor(wire::port& port, const std::atomic<word>& pushed,
                    std::unique_ptr<runner> launches);
  // Destroy it only after `has_left` has returned true.
  ~kernel_supervisor() override;

  // Makes the first launch.
  void start();

  // Call this after every store that the kernel must not miss. It launches a parked kernel again.
  void notify() noexcept {
    wire::full_fence();
    if (is_parked()) [[unlikely]] {
      wake();
    }
  }

  void pause() noexcept override;
  void resume() noexcept override;

  // Whether every launch has ended, as it has once the context has failed. Asks the driver.
  [[nodiscard]] bool has_left() noexcept;
  // Looks for a dead kernel, if commands have been waiting a while and none has finished.
  void watch() noexcept;

  [[nodiscard]] bool has_failed() const { return failed_.load(std::memory_order_acquire); }
  [[noreturn]] void throw_failure() const;
  void require_sound() const {
    if (has_failed()) [[unlikely]] {
      throw_failure();
    }
  }

  [[nodiscard]] word launches() const { return launched_.load(std::memory_order_relaxed); }
  // This compares with `>=` because the count of launches that this thread sees may be out of date.
  [[nodiscard]] bool is_parked() const { return wire::load_acquire(port_.retired) >= launches(); }

 private:
  void wake() noexcept;
  void note_failure() noexcept;  // keeps the current exception; needs `launch_mutex_`

  wire::port& port_;
  const std::atomic<word>& pushed_;
  std::atomic<word> launched_{0};  // changes only under `turn_mutex_` and `launch_mutex_`
  std::atomic<bool> failed_{false};

  // Never held across a driver call, so that a pause cannot get stuck behind the kernel it is for.
  std::mutex turn_mutex_;
  unsigned pauses_ = 0;

  std::mutex launch_mutex_;
  std::unique_ptr<runner> runner_;
  std::exception_ptr failure_;  // set once, before `failed_`

  std::mutex watch_mutex_;
  word watched_done_ = 0;
  clock::time_point watched_since_;
};

}  // namespace cbx::impl::rings

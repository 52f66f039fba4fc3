// Keeps a ring's kernel on the GPU while there is work and off it while the ring is paused, and
// notices when it has died. This is the CPU's half of the handshake in <cbx/ring/consumer.hpp>.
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
  // Comes after `has_left`.
  ~kernel_supervisor() override;

  // Makes the first launch.
  void start();

  // Follows every store that the kernel must not miss.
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
  // Not `==`: the count of launches that this thread sees may be old.
  [[nodiscard]] bool is_parked() const { return wire::load_acquire(port_.retired) >= launches(); }

 private:
  void wake() noexcept;
  void note_failure() noexcept;  // of the exception being handled, under `launch_mutex_`

  wire::port& port_;
  const std::atomic<word>& pushed_;
  std::atomic<word> launched_{0};  // changes under both of the next two mutexes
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

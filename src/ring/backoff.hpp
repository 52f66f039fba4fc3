// Paces a loop that polls memory, where no signal will come. It spins, then yields, then sleeps.
#pragma once

#include <chrono>
#include <cstdint>
#include <thread>

#include "core/tuning.hpp"

namespace cbx::impl::rings {

using clock = std::chrono::steady_clock;

class backoff {
 public:
  // `spin` is false on the host back end, where the consumer is a thread that may need this CPU.
  backoff(std::int64_t timeout_us, bool spin) : timeout_us_(timeout_us), spin_(spin) {}

  // Lets a little time pass. Returns false once the timeout has passed, counting from the first
  // call.
  bool wait() {
    const clock::time_point now = clock::now();
    if (start_ == clock::time_point{}) {
      start_ = now;
    }
    waited_us_ = std::chrono::duration_cast<std::chrono::microseconds>(now - start_).count();
    if (timeout_us_ >= 0 && waited_us_ >= timeout_us_) {
      return false;
    }
    if (waited_us_ >= tuning::ring_yield_us) {
      std::this_thread::sleep_for(std::chrono::microseconds(tuning::ring_nap_us));
    } else if (!spin_ || is_long()) {
      std::this_thread::yield();
    }
    return true;
  }

  [[nodiscard]] bool is_long() const { return waited_us_ >= tuning::ring_spin_us; }

 private:
  std::int64_t timeout_us_;
  bool spin_;
  clock::time_point start_;
  std::int64_t waited_us_ = 0;
};

}  // namespace cbx::impl::rings

// Each side announces itself and then looks at the other, so at least one of two sees the other.
#include "preload/traffic.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "preload/thresholds.hpp"

namespace cbx::impl::preload {
namespace {

constinit std::atomic<int> driver_calls{0};
constinit std::atomic<int> engine_turns{0};
constinit std::atomic<int> captures{0};
constinit std::atomic<bool> still{false};

bool driver_calls_end() {
  if (driver_calls == 0) {
    return true;
  }
  const auto deadline = std::chrono::steady_clock::now() + longest_unblocked_call;
  while (std::chrono::steady_clock::now() < deadline) {
    if (driver_calls == 0) {
      return true;
    }
  }
  return false;
}

// A child has none of the threads that would have ended these.
[[gnu::constructor]] void forget_threads_at_fork() {
  pthread_atfork(nullptr, nullptr, [] {
    still = false;
    engine_turns = 0;
  });
}

}  // namespace

driver_call::driver_call() {
  ++driver_calls;
  while (still) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

driver_call::~driver_call() { --driver_calls; }

engine_turn::engine_turn() {
  ++engine_turns;
  granted_ = driver_calls_end();
}

engine_turn::~engine_turn() { --engine_turns; }

bool engine_is_in_use() { return engine_turns != 0; }

// A capture may have been begun by a call that is not known here, so the count stops at zero.
void count_capture(int change) {
  int count = captures;
  while (count + change >= 0 && !captures.compare_exchange_weak(count, count + change)) {
  }
}

bool any_capture() { return captures != 0; }

void while_all_is_still(function_ref<void()> body) {
  if (!still.exchange(true)) {
    if (driver_calls == 0 && !any_capture()) {
      body();
    }
    still = false;
  }
}

}  // namespace cbx::impl::preload

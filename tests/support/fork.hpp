#pragma once

#include <unistd.h>

#include <chrono>
#include <thread>

namespace cbx::test {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

// Forks a child whose hang becomes a signal. The sanitizers' own locks do not survive a fork, and a
// thread holds them as it starts, so under those the library's threads get time to settle.
inline pid_t fork_with_deadline() {
  if (sanitized) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
  }
  return child;
}

}  // namespace cbx::test

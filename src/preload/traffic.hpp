// What the program's other threads are doing, so that the engine never waits for them.
//
// A thread may be blocked inside the driver, behind a kernel that spins until a copy arrives. As
// long as it is, allocating pinned memory or creating an event blocks too, and the engine may do
// either. Loading kernels waits for all running work, whatever the threads do.
#pragma once

#include "core/function_ref.hpp"

namespace cbx::impl::preload {

// Marks a call that the driver gets, and that may block there or queue work with no end. It first
// waits for kernels that are being loaded.
class driver_call {
 public:
  driver_call();
  driver_call(const driver_call&) = delete;
  driver_call& operator=(const driver_call&) = delete;
  ~driver_call();
};

// Leave to use the engine. It is refused if another thread stays in a driver_call.
class engine_turn {
 public:
  engine_turn();
  engine_turn(const engine_turn&) = delete;
  engine_turn& operator=(const engine_turn&) = delete;
  ~engine_turn();

  explicit operator bool() const { return granted_; }

 private:
  bool granted_;
};

bool engine_is_in_use();

// Counts the graph captures that have begun and not ended, in all threads.
void count_capture(int change);
bool any_capture();

// Runs `body` while no thread can queue work or capture. Does nothing if one is doing so.
void while_all_is_still(function_ref<void()> body);

}  // namespace cbx::impl::preload

// Launches the code that runs a ring's commands: as a kernel in a stream of its own, or in a thread
// on the host back end.
#pragma once

#include <cbx/cbx.h>

#include <cstdint>
#include <memory>

#include "backend/backend.hpp"

namespace cbx::impl::rings {

struct launch_order {
  cbx_ring_launch function;  // null for the built-in kernel
  void* user_data;
  void* port;
  std::uint32_t threads;
};

// Used by one thread at a time. Destroy it only when it is idle or has failed.
class runner {
 public:
  runner() = default;
  runner(const runner&) = delete;
  runner& operator=(const runner&) = delete;
  virtual ~runner() = default;

  // Queues a launch behind the earlier ones, without waiting for them.
  virtual void launch() = 0;
  // Whether every launch has ended. Throws if one failed, and then none is running.
  [[nodiscard]] virtual bool idle() = 0;
};

// Also loads cbx's own kernels, because loading them later would wait for the ring's kernel.
std::unique_ptr<runner> make_runner(context& owner, const launch_order& order);

}  // namespace cbx::impl::rings

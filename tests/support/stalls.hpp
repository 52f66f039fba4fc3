// Ways in which a program holds up the driver. Each lasts until it is destroyed, or for at most
// `gate::failure_deadline`. Not for the host back end.
#pragma once

#include <future>

#include "support/block.hpp"
#include "support/cleanup.hpp"
#include "support/stream.hpp"

namespace cbx::test {

// Occupies the one thread on which the driver runs all host functions.
class waiting_host_function {
 public:
  explicit waiting_host_function(const stream& in);

  [[nodiscard]] bool is_waiting() const { return waiting_; }

 private:
  std::promise<void> started_;
  std::promise<void> released_;
  std::future<void> release_ = released_.get_future();
  std::atomic<bool> waiting_ = true;
  cleanup ending_;  // last, since the host function uses the others
};

// A thread inside a pageable download on a held stream. Meanwhile the driver allocates nothing, and
// creates no event or stream.
class blocked_thread {
 public:
  blocked_thread();
  ~blocked_thread() { held_.open(); }

  [[nodiscard]] bool is_blocked() const { return held_.is_closed(); }

 private:
  block source_{memory::device, 64};
  stream in_;
  gate held_{in_};
  std::jthread thread_;
};

}  // namespace cbx::test

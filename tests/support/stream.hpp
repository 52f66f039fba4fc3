// Streams of every kind, and a gate that holds one up.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "support/context.hpp"

namespace cbx::test {

enum class stream_kind { non_blocking, blocking, null, legacy, per_thread };

// Those that this target has.
std::vector<stream_kind> stream_kinds();
const char* name_of(stream_kind kind);

// Waits for its work when destroyed: declare it after the buffers that the work uses.
class stream {
 public:
  explicit stream(stream_kind kind = stream_kind::non_blocking);
  // Borrows a stream of some context.
  stream(CUstream handle, CUcontext context) : handle_(handle), context_(context) {}

  operator CUstream() const { return handle_; }
  [[nodiscard]] bool is_legacy() const { return handle_ == nullptr || handle_ == CU_STREAM_LEGACY; }
  void sync() const;

 private:
  CUstream handle_ = nullptr;
  CUcontext context_;
  cleanup cleanup_;
};

// Holds up later work in a stream until it is opened, destroyed or `deadline` has passed. Not for
// the host back end.
class gate {
 public:
  // For a gate that only a fault would leave to expire.
  static constexpr std::chrono::milliseconds failure_deadline{30'000};
  // For a gate that a call is meant to wait for.
  static constexpr std::chrono::milliseconds briefly{3};

  explicit gate(const stream& held, std::chrono::milliseconds deadline = failure_deadline);
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  ~gate() { open(); }

  void open();
  [[nodiscard]] bool is_closed() const { return closed_; }

 private:
  std::mutex mutex_;
  std::condition_variable wake_;
  bool asked_to_open_ = false;
  std::atomic<bool> closed_ = true;
  std::thread keeper_;
};

}  // namespace cbx::test

// CUDA contexts. Not for the host back end, unless said.
#pragma once

#include <functional>

#include "support/cleanup.hpp"
#include "support/cuda.hpp"

namespace cbx::test {

CUcontext primary_context(int device = 0);
CUcontext current_context();

// As the CUDA runtime does, makes device 0's primary context current if none is. The rest of the
// fixture works in the context that this returns; null on the host back end.
CUcontext ensure_context();

// Makes a context current for a scope. Does nothing for null.
[[nodiscard]] cleanup enter(CUcontext context);

// Runs on a new thread, which has no current context, and passes on what it throws. Catch2's
// assertions may be used, since the caller waits.
void on_new_thread(const std::function<void()>& body);

// A context that is not a primary one. It is not made current.
class own_context {
 public:
  explicit own_context(int device = 0);

  [[nodiscard]] CUcontext handle() const { return handle_; }

 private:
  CUcontext handle_ = nullptr;
  cleanup cleanup_;
};

// A share of device 0's multiprocessors, and a stream in it.
class green_context {
 public:
  // Green contexts and their streams need 12.5, of the toolkit and of the driver.
  static bool available();

  green_context();

  [[nodiscard]] CUcontext handle() const { return handle_; }
  [[nodiscard]] CUstream stream() const { return stream_; }

 private:
  CUcontext handle_ = nullptr;
  CUstream stream_ = nullptr;
  cleanup cleanup_;
};

}  // namespace cbx::test

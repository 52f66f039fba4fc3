// CUDA graphs. Not for the host back end.
#pragma once

#include <functional>

#include "support/stream.hpp"

namespace cbx::test {

class graph {
 public:
  // Captures what `body` queues. Throws if that leaves the capture invalid.
  graph(const stream& captured, const std::function<void()>& body,
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL);
  // A clone.
  graph(const graph& original);
  graph& operator=(const graph&) = delete;

  [[nodiscard]] CUgraph handle() const { return handle_; }
  [[nodiscard]] std::size_t node_count() const;

 private:
  CUgraph handle_ = nullptr;
  cleanup cleanup_{[this] { destroy(); }};

  void destroy() const;
};

class executable {
 public:
  explicit executable(const graph& source);

  void launch(const stream& in) const;

 private:
  CUgraphExec handle_ = nullptr;
  cleanup cleanup_;
};

// Captures what `body` queues as the body of a conditional node, and launches that graph. Only on a
// GPU, with CUDA 12.4 or later.
void run_as_conditional_body(const stream& in, const std::function<void()>& body);

}  // namespace cbx::test

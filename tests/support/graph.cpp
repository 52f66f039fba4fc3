#include "support/graph.hpp"

namespace cbx::test {

graph::graph(const stream& captured, const std::function<void()>& body, CUstreamCaptureMode mode) {
  CUDA(cuStreamBeginCapture, 10010, captured, mode);
  try {
    body();
  } catch (...) {
    TRY_CUDA(cuStreamEndCapture, 10000, captured, &handle_);
    throw;
  }
  CUDA(cuStreamEndCapture, 10000, captured, &handle_);
}

graph::graph(const graph& original) { CUDA(cuGraphClone, 10000, &handle_, original.handle_); }

void graph::destroy() const {
  if (handle_ != nullptr) {
    CUDA(cuGraphDestroy, 10000, handle_);
  }
}

std::size_t graph::node_count() const {
  std::size_t count = 0;
  CUDA(cuGraphGetNodes, 10000, handle_, nullptr, &count);
  return count;
}

executable::executable(const graph& source) {
  CUDA(cuGraphInstantiateWithFlags, 11040, &handle_, source.handle(), 0);
  cleanup_.add([this] { CUDA(cuGraphExecDestroy, 10000, handle_); });
}

void executable::launch(const stream& in) const { CUDA(cuGraphLaunch, 10000, handle_, in); }

}  // namespace cbx::test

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

void run_as_conditional_body([[maybe_unused]] const stream& in,
                             [[maybe_unused]] const std::function<void()>& body) {
#if CUDA_VERSION >= 12040
  const graph outer(in, [] {});
  CUgraphNodeParams node{};
  node.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  node.conditional.type = CU_GRAPH_COND_TYPE_IF;
  node.conditional.size = 1;
  node.conditional.ctx = ensure_context();
  CUDA(cuGraphConditionalHandleCreate, 12030, &node.conditional.handle, outer.handle(),
       node.conditional.ctx, 1, CU_GRAPH_COND_ASSIGN_DEFAULT);
  CUgraphNode added = nullptr;
  CUDA(cuGraphAddNode, 12030, &added, outer.handle(), nullptr, nullptr, 0, &node);
  CUgraph inner = node.conditional.phGraph_out[0];
  CUDA(cuStreamBeginCaptureToGraph, 12030, in, inner, nullptr, nullptr, 0,
       CU_STREAM_CAPTURE_MODE_GLOBAL);
  body();
  CUDA(cuStreamEndCapture, 10000, in, &inner);
  executable(outer).launch(in);
#else
  throw std::runtime_error("conditional nodes need the headers of CUDA 12.4");
#endif
}

}  // namespace cbx::test

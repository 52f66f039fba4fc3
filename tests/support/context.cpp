#include "support/context.hpp"

#include <exception>
#include <thread>

namespace cbx::test {

CUcontext primary_context(int device) {
  CUcontext context = nullptr;
  CUDA(cuDevicePrimaryCtxRetain, 7000, &context, device);
  return context;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  CUDA(cuCtxGetCurrent, 4000, &context);
  return context;
}

CUcontext ensure_context() {
  if (on_host()) {
    return nullptr;
  }
  if (current_context() == nullptr) {
    CUDA(cuCtxSetCurrent, 4000, primary_context());
  }
  return current_context();
}

cleanup enter(CUcontext context) {
  if (context == nullptr) {
    return {};
  }
  CUDA(cuCtxPushCurrent, 4000, context);
  return cleanup([] { CUDA(cuCtxPopCurrent, 4000, nullptr); });
}

void on_new_thread(const std::function<void()>& body) {
  std::exception_ptr thrown;
  std::thread([&] {
    try {
      body();
    } catch (...) {
      thrown = std::current_exception();
    }
  }).join();
  if (thrown) {
    std::rethrow_exception(thrown);
  }
}

own_context::own_context(int device) {
  CUDA(cuCtxCreate, 3020, &handle_, 0, device);
  cleanup_.add([this] { CUDA(cuCtxDestroy, 4000, handle_); });
  CUDA(cuCtxPopCurrent, 4000, nullptr);
}

bool green_context::available() { return CUDA_VERSION >= 12050 && driver_version() >= 12050; }

green_context::green_context() {
#if CUDA_VERSION >= 12050
  ensure_context();
  CUdevResourceDesc description = nullptr;
  if (on_gpu()) {
    CUdevResource whole{};
    CUdevResource part{};
    unsigned parts = 1;
    CUDA(cuDeviceGetDevResource, 12040, 0, &whole, CU_DEV_RESOURCE_TYPE_SM);
    CUDA(cuDevSmResourceSplitByCount, 12040, &part, &parts, &whole, nullptr, 0, 8);
    CUDA(cuDevResourceGenerateDesc, 12040, &description, &part, 1);
  }
  CUgreenCtx green = nullptr;
  CUDA(cuGreenCtxCreate, 12040, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  cleanup_.add([green] { CUDA(cuGreenCtxDestroy, 12040, green); });
  CUDA(cuCtxFromGreenCtx, 12040, &handle_, green);
  CUDA(cuGreenCtxStreamCreate, 12050, &stream_, green, CU_STREAM_NON_BLOCKING, 0);
  cleanup_.add([this] { CUDA(cuStreamDestroy, 4000, stream_); });
#endif
}

}  // namespace cbx::test

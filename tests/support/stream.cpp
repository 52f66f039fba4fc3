#include "support/stream.hpp"

#include <array>

namespace cbx::test {

std::vector<stream_kind> stream_kinds() {
  using enum stream_kind;
  if (on_host()) {
    return {non_blocking, null};
  }
  return {non_blocking, blocking, null, legacy, per_thread};
}

const char* name_of(stream_kind kind) {
  constexpr const char* names[] = {"non-blocking", "blocking", "null", "legacy", "per-thread"};
  return names[static_cast<int>(kind)];
}

stream::stream(stream_kind kind) : context_(ensure_context()) {
  if (kind == stream_kind::legacy || kind == stream_kind::per_thread) {
    handle_ = kind == stream_kind::legacy ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
  } else if (kind != stream_kind::null && on_host()) {
    cbx_stream made = nullptr;
    check_cbx(cbx_stream_create(&made));
    handle_ = static_cast<CUstream>(made);
    cleanup_.add([made] { check_cbx(cbx_stream_destroy(made)); });
  } else if (kind != stream_kind::null) {
    CUDA(cuStreamCreate, 2000, &handle_,
         kind == stream_kind::blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
    cleanup_.add([this] { CUDA(cuStreamDestroy, 4000, handle_); });
  }
  cleanup_.add([this] { sync(); });
}

void stream::sync() const {
  if (on_host()) {
    check_cbx(cbx_stream_sync(handle_));
  } else {
    const cleanup entered = enter(context_);
    CUDA(cuStreamSynchronize, 2000, handle_);
  }
}

// The stream waits on a word of host memory. A host function that blocked instead would hold up
// those of all other streams, and freeing a word of its own would wait for other gates.
gate::gate(const stream& held, std::chrono::milliseconds deadline) {
  alignas(4096) static std::array<cuuint32_t, 1024> words;
  static std::atomic<cuuint32_t> gates;
  const cuuint32_t ticket = ++gates;
  cuuint32_t* word = &words[ticket % words.size()];

  CUdeviceptr on_device = 0;
  if (TRY_CUDA(cuMemHostGetDevicePointer, 3020, &on_device, word, 0) != CUDA_SUCCESS) {
    // Another thread may get there first.
    TRY_CUDA(cuMemHostRegister, 6050, words.data(), sizeof words,
             CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
    CUDA(cuMemHostGetDevicePointer, 3020, &on_device, word, 0);
  }
  CUDA(cuStreamWaitValue32, 11070, held, on_device, ticket, CU_STREAM_WAIT_VALUE_GEQ);
  keeper_ = std::thread([this, word, ticket, deadline] {
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, deadline, [this] { return asked_to_open_; });
    closed_ = false;
    std::atomic_ref(*word).store(ticket);
  });
}

void gate::open() {
  if (keeper_.joinable()) {
    {
      const std::lock_guard lock(mutex_);
      asked_to_open_ = true;
    }
    wake_.notify_one();
    keeper_.join();
  }
}

}  // namespace cbx::test

// Picks and opens the back end.
#include "backend/backend.hpp"

#include <pthread.h>

#include <mutex>

#include "backend/cuda/cuda_backend.hpp"
#include "backend/host/host_backend.hpp"
#include "core/config.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/settings.hpp"

namespace cbx::impl {
namespace {

constinit std::atomic<backend*> opened{nullptr};
constinit std::atomic<bool> forked{false};
constinit std::mutex opening;

std::unique_ptr<backend> open_backend() {
  const backend_choice choice = current_config().backend;
  if (choice == backend_choice::host) {
    return make_host_backend();
  }
  std::string absent;
  if (const auto api = cuda::open_driver(absent)) {
    log(CBX_LOG_INFO, "using the CUDA {}.{} driver", api->version / 1000, api->version % 1000 / 10);
    return cuda::make_backend(*api);
  }
  if (choice == backend_choice::cuda) {
    fail(CBX_ERROR_NO_DEVICE, "CBX_BACKEND is cuda, but {}", absent);
  }
  log(CBX_LOG_INFO, "using the host back end, since {}", absent);
  return make_host_backend();
}

void watch_for_fork() {
  static constinit std::atomic<bool> watching{false};
  if (!watching.exchange(true)) {
    pthread_atfork(nullptr, nullptr, [] {
      forked = true;
      opened = nullptr;
    });
  }
}

backend& open_once() {
  refuse_if_forked();
  watch_for_fork();
  {
    const std::scoped_lock lock(opening);
    if (opened == nullptr) {
      opened = open_backend().release();
    }
  }
  note_device_count(opened.load()->device_count());
  return *opened;
}

}  // namespace

pinned_block context::allocate_pinned(std::size_t size) {
  void* const host = allocate(size, space::pinned);
  try {
    return {static_cast<std::byte*>(host), device_address_of(host), size};
  } catch (...) {
    release(host, space::pinned);
    throw;
  }
}

[[gnu::hot]] backend& active_backend() {
  backend* const ready = opened_backend();
  return ready != nullptr ? *ready : open_once();
}

backend* opened_backend() noexcept { return opened.load(std::memory_order_acquire); }

void refuse_if_forked() {
  if (forked) {
    fail(CBX_ERROR_UNSUPPORTED,
         "this process was forked after cbx was first used, and CUDA does not survive a fork; "
         "fork before the first call, or start the child with exec or spawn");
  }
}

int checked_device(int device) {
  const int count = active_backend().device_count();
  if (device < 0 || device >= count) {
    refuse("device is {}, but the devices are numbered 0 to {}", device, count - 1);
  }
  return device;
}

[[gnu::hot]] int& selected_device() noexcept {
  static constinit thread_local int device = -1;
  return device;
}

}  // namespace cbx::impl

#include "backend/cuda/cuda_backend.hpp"

#include <array>
#include <fstream>
#include <mutex>
#include <vector>

#include "backend/cuda/cuda_context.hpp"
#include "core/error.hpp"
#include "core/parse.hpp"

namespace cbx::impl::cuda {
namespace {

// Makes a context current for a few calls that have no `binding`.
class pushed_context {
 public:
  pushed_context(const driver& api, CUcontext handle) : api_(api) {
    api.check(api.ctx_push_current(handle), "cuCtxPushCurrent");
  }
  pushed_context(const pushed_context&) = delete;
  pushed_context& operator=(const pushed_context&) = delete;
  ~pushed_context() {
    CUcontext popped = nullptr;
    api_.ctx_pop_current(&popped);
  }

 private:
  const driver& api_;
};

class cuda_backend final : public backend {
 public:
  explicit cuda_backend(const driver& api) : api_(api) {
    int count = 0;
    api_.check(api_.device_get_count(&count), "cuDeviceGetCount");
    primaries_ = std::vector<std::atomic<CUcontext>>(static_cast<std::size_t>(count));
  }

  [[nodiscard]] std::uint32_t kind() const override { return CBX_BACKEND_CUDA; }
  [[nodiscard]] unsigned driver_version() const override {
    return static_cast<unsigned>(api_.version);
  }
  [[nodiscard]] int device_count() const override { return static_cast<int>(primaries_.size()); }

  device_description describe(int device) override {
    std::array<char, 128> name{};
    std::size_t memory = 0;
    api_.check(api_.device_get_name(name.data(), name.size() - 1, handle_of(device)),
               "cuDeviceGetName");
    api_.check(api_.device_total_mem(&memory, handle_of(device)), "cuDeviceTotalMem");
    return {name.data(),
            has_batch() ? ""
                        : formatted("the CUDA {}.{} driver lacks cuMemcpyBatchAsync, added in 12.8",
                                    api_.version / 1000, api_.version % 1000 / 10),
            memory};
  }

  bool can_access_peer(int device, int peer) override {
    int can = 0;
    api_.check(api_.device_can_access_peer(&can, handle_of(device), handle_of(peer)),
               "cuDeviceCanAccessPeer");
    return can != 0;
  }

  [[gnu::hot]] context& context_of(cbx_stream stream, int selected, chunk_span hints) override {
    CUcontext handle = nullptr;
    if (is_default(stream)) {
      api_.check(api_.ctx_get_current(&handle), "cuCtxGetCurrent");
      if (handle == nullptr) {
        return primary_context(selected >= 0 ? selected : device_of(hints));
      }
    } else {
      handle = owner_of(static_cast<CUstream>(stream));
    }
    unsigned long long id = 0;
    const CUresult result = api_.ctx_get_id(handle, &id);
    if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED && is_default(stream)) {
      // After cudaDeviceReset the primary context stays current, and needs starting again.
      for (const cuda_context* known = contexts_; known != nullptr; known = known->next) {
        if (known->handle() == handle && retain_primary(known->device()) == handle) {
          return primary_context(known->device());
        }
      }
    }
    api_.check(result, "cuCtxGetId");
    return context_for(handle, id);
  }

  context& primary_context(int device) override {
    CUcontext handle = primaries_.at(static_cast<std::size_t>(device));
    unsigned long long id = 0;
    if (handle == nullptr || api_.ctx_get_id(handle, &id) != CUDA_SUCCESS) {
      handle = retain_primary(device);
      api_.check(api_.ctx_get_id(handle, &id), "cuCtxGetId");
    }
    return context_for(handle, id);
  }

  context& any_context() override {
    CUcontext current = nullptr;
    api_.check(api_.ctx_get_current(&current), "cuCtxGetCurrent");
    // Starting a primary context costs hundreds of megabytes on a device that may not be ours.
    for (cuda_context* known = contexts_; current == nullptr && known != nullptr;
         known = known->next) {
      if (is_alive(*known)) {
        return *known;
      }
    }
    return context_of(default_stream, selected_device(), {});
  }

  bool is_alive(context& target) override {
    const auto& known = static_cast<cuda_context&>(target);
    unsigned long long id = 0;
    const CUresult result = api_.ctx_get_id(known.handle(), &id);
    if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT ||
        result == CUDA_ERROR_DEINITIALIZED) {
      return false;
    }
    api_.check(result, "cuCtxGetId");
    return id == known.id();
  }

  [[gnu::hot]] entry enter(context& target) override {
    CUcontext wanted = static_cast<cuda_context&>(target).handle();
    CUcontext current = nullptr;
    api_.check(api_.ctx_get_current(&current), "cuCtxGetCurrent");
    if (current != wanted) {
      api_.check(api_.ctx_push_current(wanted), "cuCtxPushCurrent");
    }
    return {&target, current != wanted};
  }

  void leave(const entry& entered) noexcept override {
    if (entered.switched) {
      CUcontext popped = nullptr;
      api_.ctx_pop_current(&popped);
    }
  }

 private:
  [[nodiscard]] bool has_batch() const {
    return api_.memcpy_batch_12_8 != nullptr || api_.memcpy_batch_13_0 != nullptr;
  }

  [[nodiscard]] CUdevice handle_of(int device) const {
    CUdevice handle = 0;
    api_.check(api_.device_get(&handle, device), "cuDeviceGet");
    return handle;
  }

  // Retains a primary context and never releases it, which keeps cbx's staging and modules alive.
  CUcontext retain_primary(int device) {
    CUcontext handle = nullptr;
    const relaxed_capture relaxed(api_);
    api_.check(api_.primary_ctx_retain(&handle, handle_of(device)), "cuDevicePrimaryCtxRetain");
    primaries_.at(static_cast<std::size_t>(device)) = handle;
    return handle;
  }

  [[nodiscard]] CUcontext owner_of(CUstream stream) const {
    CUcontext handle = nullptr;
    const CUresult result = api_.stream_get_ctx(stream, &handle);
    // Drivers 12.8 and 12.9 refuse cuStreamGetCtx for the stream of a green context.
    green_context green = nullptr;
    if (result != CUDA_SUCCESS && api_.stream_get_green_ctx != nullptr &&
        api_.stream_get_green_ctx(stream, &green) == CUDA_SUCCESS && green != nullptr) {
      api_.check(api_.ctx_from_green_ctx(&handle, green), "cuCtxFromGreenCtx");
      return handle;
    }
    api_.check(result, "cuStreamGetCtx");
    return handle;
  }

  [[nodiscard]] int device_of(chunk_span hints) const {
    if (device_count() > 1) {
      for (const chunk& hint : hints) {
        for (const void* pointer : {static_cast<const void*>(hint.dst), hint.src}) {
          const int device = hint.size != 0 ? ask_about(api_, address_of(pointer), -1).device : -1;
          if (device >= 0) {
            return device;
          }
        }
      }
    }
    return 0;
  }

  [[nodiscard]] capabilities capabilities_of(CUdevice device) const {
    const auto ask = [&](CUdevice_attribute attribute) {
      int value = 0;
      api_.check(api_.device_get_attribute(&value, attribute, device), "cuDeviceGetAttribute");
      return static_cast<unsigned>(value);
    };
    capabilities caps;
    caps.batch = has_batch();
    caps.compute_capability = 10 * ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                              ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    caps.multiprocessors = ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    caps.inline_arguments = caps.compute_capability >= 70;
    // The attribute for 32-bit operations is obsolete, and this one implies it.
    caps.stream_flags = ask(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS) != 0 &&
                        ask(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED) != 0;
    caps.memory_pools = ask(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0;
    caps.managed_memory = ask(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY) != 0;
    caps.concurrent_managed_access = ask(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0;
    caps.pageable_access = ask(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0;
    caps.driver_reads_pageable_at_once =
        ask(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES) == 0;
    std::array<char, 32> bus_id{};
    if (api_.device_get_pci_bus_id(bus_id.data(), bus_id.size() - 1, device) == CUDA_SUCCESS) {
      std::ifstream file("/sys/bus/pci/devices/" + lowered(bus_id.data()) + "/numa_node");
      int node = -1;
      caps.numa_node = file >> node ? node : -1;
    }
    return caps;
  }

  // The driver reuses a context's handle after a reset or a destroy, but never its id.
  [[nodiscard]] cuda_context* find(CUcontext handle, unsigned long long id) const {
    cuda_context* known = contexts_.load(std::memory_order_acquire);
    while (known != nullptr && (known->id() != id || known->handle() != handle)) {
      known = known->next;
    }
    return known;
  }

  [[gnu::hot]] cuda_context& context_for(CUcontext handle, unsigned long long id) {
    if (cuda_context* known = find(handle, id)) {
      return *known;
    }
    const std::scoped_lock lock(adding_);
    if (cuda_context* known = find(handle, id)) {
      return *known;
    }
    const pushed_context pushed(api_, handle);
    CUdevice device = 0;
    api_.check(api_.ctx_get_device(&device), "cuCtxGetDevice");
    auto* const added = new cuda_context(api_, handle, id, device, capabilities_of(device));
    added->next = contexts_;
    contexts_.store(added, std::memory_order_release);
    return *added;
  }

  driver api_;
  std::vector<std::atomic<CUcontext>> primaries_;
  std::mutex adding_;
  std::atomic<cuda_context*> contexts_{nullptr};  // only grows, so it is read without a lock
};

}  // namespace

std::unique_ptr<backend> make_backend(const driver& api) {
  return std::make_unique<cuda_backend>(api);
}

}  // namespace cbx::impl::cuda

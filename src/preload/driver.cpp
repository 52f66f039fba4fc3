// Nothing here takes a lock or guards a static. A library's constructor may copy while it holds the
// loader's lock, which another thread's first call here would be waiting for.
#include "preload/driver.hpp"

#include <dlfcn.h>

#include <atomic>
#include <memory>
#include <type_traits>

#include "core/text.hpp"
#include "preload/dlsym.hpp"
#include "preload/settings.hpp"

namespace cbx::impl::preload {
namespace {

constinit std::atomic<bool> given_up{false};

std::unique_ptr<driver_functions> resolve_functions(void* library) {
  const auto lookup =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(next_dlsym()(library, "cuGetProcAddress_v2"));
  const auto find = [&](auto& function, const char* name, int version) {
    void* found = nullptr;
    const bool works =
        lookup != nullptr &&
        lookup(name, &found, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr) == CUDA_SUCCESS;
    function =
        reinterpret_cast<std::remove_reference_t<decltype(function)>>(works ? found : nullptr);
    return function != nullptr;
  };
  auto api = std::make_unique<driver_functions>();
  bool complete = true;
#define CBX_FIND(member, symbol, version) complete &= find(api->member, #symbol, version);
  CBX_OWN_DRIVER_FUNCTIONS(CBX_FIND)
#undef CBX_FIND
  find(api->ctx_record_event, "cuCtxRecordEvent", 12050);
  find(api->stream_get_green_ctx, "cuStreamGetGreenCtx", 12040);
  return complete ? std::move(api) : nullptr;
}

}  // namespace

void* loaded_driver() {
  // Never closed, so that the functions found in it stay valid.
  static constinit std::atomic<void*> library{nullptr};
  if (library == nullptr) {
    library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  }
  return library;
}

const driver_functions* driver() {
  static constinit std::atomic<const driver_functions*> known{nullptr};
  static constinit std::atomic<bool> too_old{false};
  if (known == nullptr && !too_old && loaded_driver() != nullptr) {
    std::unique_ptr<driver_functions> api = resolve_functions(loaded_driver());
    if (api == nullptr) {
      too_old = true;
      give_up("it needs a driver for CUDA 12.0 or later");
    } else if (const driver_functions* none = nullptr;
               known.compare_exchange_strong(none, api.get())) {
      return api.release();
    }
  }
  return known;
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver() != nullptr && driver()->stream_is_capturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void give_up(std::string_view cause) {
  if (!given_up.exchange(true)) {
    warn(formatted("cbx cannot start, so the driver does all copies: {}", cause));
  }
}

bool has_given_up() { return given_up; }

}  // namespace cbx::impl::preload

#include "backend/cuda/driver.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include "core/error.hpp"

namespace cbx::impl::cuda {
namespace {

constexpr int oldest_driver = 12000;

using get_proc_address = CUresult (*)(const char*, void**, int, cuuint64_t,
                                      CUdriverProcAddressQueryResult*);

// Where this device file exists, a missing driver library means a broken installation, and not a
// machine without a GPU.
bool gpu_is_exposed() { return access("/dev/nvidiactl", F_OK) == 0; }

template <class Function>
bool resolve(get_proc_address lookup, const driver& api, Function& function, const char* symbol,
             int version) {
  void* found = nullptr;
  // cuGetProcAddress fails for a version above the driver's, and succeeds with null for a missing
  // symbol.
  if (version <= api.version) {
    const CUresult result =
        lookup(symbol, &found, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    found = result == CUDA_SUCCESS ? found : nullptr;
  }
  function = reinterpret_cast<Function>(found);
  return found != nullptr;
}

void resolve_all(get_proc_address lookup, driver& api) {
  const auto need = [&](auto& function, const char* symbol, int version) {
    if (!resolve(lookup, api, function, symbol, version)) {
      fail(CBX_ERROR_DRIVER, "the CUDA driver lacks {}; reinstall the NVIDIA driver", symbol);
    }
  };
#define CBX_RESOLVE(member, symbol, version) need(api.member, #symbol, version);
  CBX_DRIVER_FUNCTIONS(CBX_RESOLVE)
#undef CBX_RESOLVE
  if (!resolve(lookup, api, api.memcpy_batch_13_0, "cuMemcpyBatchAsync", 13000)) {
    resolve(lookup, api, api.memcpy_batch_12_8, "cuMemcpyBatchAsync", 12080);
  }
  if (resolve(lookup, api, api.ctx_from_green_ctx, "cuCtxFromGreenCtx", 12040)) {
    resolve(lookup, api, api.stream_get_green_ctx, "cuStreamGetGreenCtx", 12040);
  }
}

cbx_status status_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return CBX_ERROR_OUT_OF_MEMORY;
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
      return CBX_ERROR_UNSUPPORTED;
    case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
    case CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED:
      return CBX_ERROR_INVALID_ARGUMENT;
    default:
      return CBX_ERROR_DRIVER;
  }
}

}  // namespace

std::string driver::describe(CUresult result) const {
  // A driver that has shut down no longer gives the names of its errors.
  if (result == CUDA_ERROR_DEINITIALIZED) {
    return "CUDA_ERROR_DEINITIALIZED (the process is exiting, and the driver has shut down)";
  }
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (get_error_name(result, &name) != CUDA_SUCCESS ||
      get_error_string(result, &meaning) != CUDA_SUCCESS) {
    return formatted("CUDA error {}", static_cast<int>(result));
  }
  return formatted("{} ({})", name, meaning);
}

void driver::raise(CUresult result, const char* call) const {
  throw error(status_of(result), formatted("{} failed with {}", call, describe(result)), no_item,
              result);
}

std::optional<driver> open_driver(std::string& absent) {
  const auto no_gpu = [&](const std::string& why) {
    if (gpu_is_exposed()) {
      fail(CBX_ERROR_DRIVER,
           "this machine has an NVIDIA GPU, but {}; mend the driver's installation, or set "
           "CBX_BACKEND=host to run without the GPU",
           why);
    }
    absent = why;
    return std::nullopt;
  };

  // Never closed: the driver does not support being unloaded.
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return no_gpu(formatted("the CUDA driver cannot be loaded ({})", dlerror()));
  }
  driver api;
  const auto get_version =
      reinterpret_cast<PFN_cuDriverGetVersion_v2020>(dlsym(library, "cuDriverGetVersion"));
  const CUresult answer = get_version != nullptr ? get_version(&api.version) : CUDA_ERROR_NOT_FOUND;
  if (answer == CUDA_ERROR_STUB_LIBRARY) {
    return no_gpu("libcuda.so.1 is only the toolkit's stub");
  }
  if (answer != CUDA_SUCCESS) {
    fail(CBX_ERROR_DRIVER, "cuDriverGetVersion failed with CUDA error {}",
         static_cast<int>(answer));
  }
  const auto lookup = reinterpret_cast<get_proc_address>(dlsym(library, "cuGetProcAddress_v2"));
  if (api.version < oldest_driver || lookup == nullptr) {
    fail(CBX_ERROR_UNSUPPORTED,
         "the driver is for CUDA {}.{}, and cbx needs 12.0 or later; update the NVIDIA driver",
         api.version / 1000, api.version % 1000 / 10);
  }
  resolve_all(lookup, api);

  const CUresult started = api.init(0);
  if (started == CUDA_ERROR_STUB_LIBRARY) {
    return no_gpu("libcuda.so.1 is only the toolkit's stub");
  }
  // Also the answer when CUDA_VISIBLE_DEVICES hides every GPU, which is the user's own choice.
  if (started == CUDA_ERROR_NO_DEVICE) {
    absent = "the CUDA driver sees no GPU";
    return std::nullopt;
  }
  api.check(started, "cuInit");
  return api;
}

}  // namespace cbx::impl::cuda

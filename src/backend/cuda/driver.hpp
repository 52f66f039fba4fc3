// The table of the CUDA driver's entry points. cbx loads libcuda.so.1 at run time, so that it also
// works where there is none, and resolves each function at the version in its typedef's name.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>
#include <new>
#include <optional>
#include <string>

namespace cbx::impl::cuda {

// Each row is the member of `driver`, the driver's symbol, and the CUDA version of its signature.
#define CBX_DRIVER_FUNCTIONS(X)                                      \
  X(init, cuInit, 2000)                                              \
  X(get_error_name, cuGetErrorName, 6000)                            \
  X(get_error_string, cuGetErrorString, 6000)                        \
  X(device_get, cuDeviceGet, 2000)                                   \
  X(device_get_count, cuDeviceGetCount, 2000)                        \
  X(device_get_name, cuDeviceGetName, 2000)                          \
  X(device_get_attribute, cuDeviceGetAttribute, 2000)                \
  X(device_get_pci_bus_id, cuDeviceGetPCIBusId, 4010)                \
  X(device_total_mem, cuDeviceTotalMem, 3020)                        \
  X(device_can_access_peer, cuDeviceCanAccessPeer, 4000)             \
  X(primary_ctx_retain, cuDevicePrimaryCtxRetain, 7000)              \
  X(ctx_get_current, cuCtxGetCurrent, 4000)                          \
  X(ctx_get_device, cuCtxGetDevice, 2000)                            \
  X(ctx_get_id, cuCtxGetId, 12000)                                   \
  X(ctx_get_priority_range, cuCtxGetStreamPriorityRange, 5050)       \
  X(ctx_push_current, cuCtxPushCurrent, 4000)                        \
  X(ctx_pop_current, cuCtxPopCurrent, 4000)                          \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010) \
  X(pointer_get_attribute, cuPointerGetAttribute, 4000)              \
  X(pointer_get_attributes, cuPointerGetAttributes, 7000)            \
  X(mem_alloc, cuMemAlloc, 3020)                                     \
  X(mem_alloc_managed, cuMemAllocManaged, 6000)                      \
  X(mem_free, cuMemFree, 3020)                                       \
  X(mem_host_alloc, cuMemHostAlloc, 2020)                            \
  X(mem_free_host, cuMemFreeHost, 2000)                              \
  X(mem_host_get_device_pointer, cuMemHostGetDevicePointer, 3020)    \
  X(mem_host_register, cuMemHostRegister, 6050)                      \
  X(mem_host_unregister, cuMemHostUnregister, 4000)                  \
  X(mem_pool_create, cuMemPoolCreate, 11020)                         \
  X(mem_pool_set_attribute, cuMemPoolSetAttribute, 11020)            \
  X(mem_pool_trim_to, cuMemPoolTrimTo, 11020)                        \
  X(mem_pool_destroy, cuMemPoolDestroy, 11020)                       \
  X(mem_alloc_from_pool_async, cuMemAllocFromPoolAsync, 11020)       \
  X(mem_free_async, cuMemFreeAsync, 11020)                           \
  X(stream_create, cuStreamCreate, 2000)                             \
  X(stream_create_with_priority, cuStreamCreateWithPriority, 5050)   \
  X(stream_destroy, cuStreamDestroy, 4000)                           \
  X(stream_query, cuStreamQuery, 2000)                               \
  X(stream_synchronize, cuStreamSynchronize, 2000)                   \
  X(stream_get_ctx, cuStreamGetCtx, 9020)                            \
  X(stream_get_flags, cuStreamGetFlags, 5050)                        \
  X(stream_get_id, cuStreamGetId, 12000)                             \
  X(stream_wait_event, cuStreamWaitEvent, 3020)                      \
  X(stream_is_capturing, cuStreamIsCapturing, 10000)                 \
  X(user_object_create, cuUserObjectCreate, 11030)                   \
  X(user_object_release, cuUserObjectRelease, 11030)                 \
  X(graph_retain_user_object, cuGraphRetainUserObject, 11030)        \
  X(stream_get_capture_info, cuStreamGetCaptureInfo, 11030)          \
  X(event_create, cuEventCreate, 2000)                               \
  X(event_destroy, cuEventDestroy, 4000)                             \
  X(event_record, cuEventRecord, 2000)                               \
  X(event_query, cuEventQuery, 2000)                                 \
  X(event_synchronize, cuEventSynchronize, 2000)                     \
  X(memcpy_async, cuMemcpyAsync, 4000)                               \
  X(memcpy_2d_async, cuMemcpy2DAsync, 3020)                          \
  X(launch_host_func, cuLaunchHostFunc, 10000)                       \
  X(stream_batch_mem_op, cuStreamBatchMemOp, 11070)                  \
  X(module_load_data, cuModuleLoadData, 2000)                        \
  X(module_unload, cuModuleUnload, 2000)                             \
  X(module_get_function, cuModuleGetFunction, 2000)                  \
  X(func_get_attribute, cuFuncGetAttribute, 2020)                    \
  X(launch_kernel, cuLaunchKernelEx, 11060)

// What follows is newer than CUDA 12.0, so it is declared here: any 12.x toolkit then builds a
// library that uses it.
struct batch_attributes {
  int source_order = 1;  // stream order
  int source_hint[2] = {};
  int destination_hint[2] = {};
  unsigned flags = 0;
};
#if CUDA_VERSION >= 12080
static_assert(sizeof(batch_attributes) == sizeof(CUmemcpyAttributes));
static_assert(batch_attributes{}.source_order == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
#endif

using green_context = void*;

struct driver {
#define CBX_DECLARE(member, symbol, version) PFN_##symbol##_v##version member = nullptr;
  CBX_DRIVER_FUNCTIONS(CBX_DECLARE)
#undef CBX_DECLARE

  // Null where the driver lacks them.
  CUresult (*memcpy_batch_12_8)(CUdeviceptr*, CUdeviceptr*, std::size_t*, std::size_t,
                                batch_attributes*, std::size_t*, std::size_t, std::size_t*,
                                CUstream) = nullptr;
  CUresult (*memcpy_batch_13_0)(CUdeviceptr*, CUdeviceptr*, std::size_t*, std::size_t,
                                batch_attributes*, std::size_t*, std::size_t, CUstream) = nullptr;
  CUresult (*stream_get_green_ctx)(CUstream, green_context*) = nullptr;  // 12.4
  CUresult (*ctx_from_green_ctx)(CUcontext*, green_context) = nullptr;   // 12.4

  int version = 0;

  void check(CUresult result, const char* call) const {
    if (result != CUDA_SUCCESS) [[unlikely]] {
      raise(result, call);
    }
  }
  [[noreturn]] void raise(CUresult result, const char* call) const;
  [[nodiscard]] std::string describe(CUresult result) const;
};

// Puts this thread in the relaxed capture mode. It can then allocate, query and wait without
// invalidating another thread's capture in the global mode. Calls that only queue work do not need
// it, and are spared its cost.
class relaxed_capture {
 public:
  explicit relaxed_capture(const driver& api) : api_(api), relaxed_(true) {
    api.check(api.exchange_capture_mode(&mode_), "cuThreadExchangeStreamCaptureMode");
  }
  // This form never throws. It is for a free, which must go ahead even if the mode cannot be
  // changed, because its caller has already forgotten the handle.
  relaxed_capture(const driver& api, std::nothrow_t /*unused*/)
      : api_(api), relaxed_(api.exchange_capture_mode(&mode_) == CUDA_SUCCESS) {}
  relaxed_capture(const relaxed_capture&) = delete;
  relaxed_capture& operator=(const relaxed_capture&) = delete;
  ~relaxed_capture() {
    if (relaxed_) {
      api_.exchange_capture_mode(&mode_);
    }
  }

 private:
  const driver& api_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool relaxed_;
};

// Opens and initialises libcuda.so.1. With no GPU to use, returns nothing and says why in `absent`;
// a GPU that is present but cannot be used is an error.
std::optional<driver> open_driver(std::string& absent);

}  // namespace cbx::impl::cuda

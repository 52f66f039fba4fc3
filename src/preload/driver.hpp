// The driver's functions that the preload library calls itself. They are not wrapped.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string_view>

namespace cbx::impl::preload {

#define CBX_OWN_DRIVER_FUNCTIONS(X)                                  \
  X(device_get, cuDeviceGet, 2000)                                   \
  X(device_get_attribute, cuDeviceGetAttribute, 2000)                \
  X(ctx_get_current, cuCtxGetCurrent, 4000)                          \
  X(ctx_get_device, cuCtxGetDevice, 2000)                            \
  X(ctx_get_flags, cuCtxGetFlags, 7000)                              \
  X(ctx_get_id, cuCtxGetId, 12000)                                   \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, 10010) \
  X(pointer_get_attributes, cuPointerGetAttributes, 7000)            \
  X(stream_get_ctx, cuStreamGetCtx, 9020)                            \
  X(stream_is_capturing, cuStreamIsCapturing, 10000)                 \
  X(stream_query, cuStreamQuery, 2000)                               \
  X(stream_synchronize, cuStreamSynchronize, 2000)                   \
  X(event_create, cuEventCreate, 2000)                               \
  X(event_query, cuEventQuery, 2000)                                 \
  X(event_synchronize, cuEventSynchronize, 2000)                     \
  X(event_record, cuEventRecord, 2000)

struct driver_functions {
#define CBX_DECLARE(member, symbol, version) PFN_##symbol##_v##version member = nullptr;
  CBX_OWN_DRIVER_FUNCTIONS(CBX_DECLARE)
#undef CBX_DECLARE

  // Null where the driver lacks them. Every driver that has the batch call has both.
  CUresult (*ctx_record_event)(CUcontext, CUevent) = nullptr;
  CUresult (*stream_get_green_ctx)(CUstream, void**) = nullptr;
};

// The program's libcuda.so.1, or null if it has loaded none.
void* loaded_driver();

// Null if there is no driver, or one that is too old.
const driver_functions* driver();

// True also for a capture that has been invalidated.
bool is_capturing(CUstream stream);

// Leaves all later copies to the driver. The first call prints a warning with the cause.
void give_up(std::string_view cause);
bool has_given_up();

}  // namespace cbx::impl::preload

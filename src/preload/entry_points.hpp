// The driver's entry points that the preload library stands in front of.
#pragma once

#include <cudaTypedefs.h>

#include "preload/calls.hpp"

namespace cbx::impl::preload {

// Signatures that some supported toolkit's headers lack.
using begin_capture_1 = CUresult (*)(CUstream);
using begin_capture_to_graph = CUresult (*)(CUstream, CUgraph, const void*, const void*,
                                            std::size_t, CUstreamCaptureMode);
using context_wait = CUresult (*)(CUcontext);

}  // namespace cbx::impl::preload

// A row has the name and the version by which cuGetProcAddress knows an entry point, what its
// symbol adds to that name, the number of its parameters, and its handler. A BOTH row also has a
// form for per-thread default streams, whose symbol ends as the fourth column says.
//
// Calls other than copies go to the driver as they are. They tell what other threads are doing (see
// traffic.hpp), and where a loop of copies ends.
//
// The copy calls of version 2000 have 32-bit device addresses, which no 64-bit context accepts.
#define CBX_ENTRY_POINTS(ONE, BOTH)                                                              \
  ONE(cuGetProcAddress, 11030, , 4, get_proc_address<>)                                          \
  ONE(cuGetProcAddress, 12000, _v2, 5, get_proc_address<CUdriverProcAddressQueryResult*>)        \
                                                                                                 \
  BOTH(cuMemcpy, 4000, , _ptds, 3, copy_1d<CUdeviceptr, CUdeviceptr, unified, unified>)          \
  BOTH(cuMemcpyHtoD, 3020, _v2, _ptds, 3, copy_1d<CUdeviceptr, const void*, device, host>)       \
  BOTH(cuMemcpyDtoH, 3020, _v2, _ptds, 3, copy_1d<void*, CUdeviceptr, host, device>)             \
  BOTH(cuMemcpyDtoD, 3020, _v2, _ptds, 3, copy_1d<CUdeviceptr, CUdeviceptr, device, device>)     \
  BOTH(cuMemcpyPeer, 4000, , _ptds, 5, copy_peer<>)                                              \
  BOTH(cuMemcpy2D, 3020, _v2, _ptds, 1, copy_box<CUDA_MEMCPY2D>)                                 \
  BOTH(cuMemcpy2DUnaligned, 3020, _v2, _ptds, 1, copy_box<CUDA_MEMCPY2D>)                        \
  BOTH(cuMemcpy3D, 3020, _v2, _ptds, 1, copy_box<CUDA_MEMCPY3D>)                                 \
  BOTH(cuMemcpyAsync, 4000, , _ptsz, 4,                                                          \
       copy_1d<CUdeviceptr, CUdeviceptr, unified, unified, CUstream>)                            \
  BOTH(cuMemcpyHtoDAsync, 3020, _v2, _ptsz, 4,                                                   \
       copy_1d<CUdeviceptr, const void*, device, host, CUstream>)                                \
  BOTH(cuMemcpyDtoHAsync, 3020, _v2, _ptsz, 4,                                                   \
       copy_1d<void*, CUdeviceptr, host, device, CUstream>)                                      \
  BOTH(cuMemcpyDtoDAsync, 3020, _v2, _ptsz, 4,                                                   \
       copy_1d<CUdeviceptr, CUdeviceptr, device, device, CUstream>)                              \
  BOTH(cuMemcpyPeerAsync, 4000, , _ptsz, 6, copy_peer<CUstream>)                                 \
  BOTH(cuMemcpy2DAsync, 3020, _v2, _ptsz, 2, copy_box<CUDA_MEMCPY2D, CUstream>)                  \
  BOTH(cuMemcpy3DAsync, 3020, _v2, _ptsz, 2, copy_box<CUDA_MEMCPY3D, CUstream>)                  \
  BOTH(cuMemcpyBatchAsync, 12080, , _ptsz, 9, copy_batch_12_8)                                   \
  BOTH(cuMemcpyBatchAsync, 13000, _v2, _ptsz, 8, copy_batch)                                     \
  BOTH(cuMemcpy3DBatchAsync, 12080, , _ptsz, 5, copy_3d_batch_12_8)                              \
  BOTH(cuMemcpy3DBatchAsync, 13000, _v2, _ptsz, 4, copy_3d_batch)                                \
                                                                                                 \
  BOTH(cuLaunchKernel, 4000, , _ptsz, 11, as<PFN_cuLaunchKernel_v4000>::work)                    \
  BOTH(cuLaunchKernelEx, 11060, , _ptsz, 4, as<PFN_cuLaunchKernelEx_v11060>::work)               \
  BOTH(cuLaunchCooperativeKernel, 9000, , _ptsz, 10,                                             \
       as<PFN_cuLaunchCooperativeKernel_v9000>::work)                                            \
  BOTH(cuLaunchHostFunc, 10000, , _ptsz, 3, as<PFN_cuLaunchHostFunc_v10000>::work)               \
  BOTH(cuGraphLaunch, 10000, , _ptsz, 2, as<PFN_cuGraphLaunch_v10000>::work)                     \
  BOTH(cuStreamAddCallback, 5000, , _ptsz, 4, as<PFN_cuStreamAddCallback_v5000>::work)           \
  BOTH(cuStreamWaitEvent, 3020, , _ptsz, 3, as<PFN_cuStreamWaitEvent_v3020>::work)               \
  BOTH(cuStreamWaitValue32, 11070, _v2, _ptsz, 4, as<PFN_cuStreamWaitValue32_v11070>::work)      \
  BOTH(cuStreamWaitValue64, 11070, _v2, _ptsz, 4, as<PFN_cuStreamWaitValue64_v11070>::work)      \
  BOTH(cuStreamBatchMemOp, 11070, _v2, _ptsz, 4, as<PFN_cuStreamBatchMemOp_v11070>::work)        \
  BOTH(cuWaitExternalSemaphoresAsync, 10000, , _ptsz, 4,                                         \
       as<PFN_cuWaitExternalSemaphoresAsync_v10000>::work)                                       \
                                                                                                 \
  ONE(cuMemFree, 3020, _v2, 1, as<PFN_cuMemFree_v3020>::work)                                    \
  ONE(cuMemFreeHost, 2000, , 1, as<PFN_cuMemFreeHost_v2000>::work)                               \
  ONE(cuMemHostUnregister, 4000, , 1, as<PFN_cuMemHostUnregister_v4000>::work)                   \
                                                                                                 \
  BOTH(cuStreamBeginCapture, 10000, , _ptsz, 1, as<begin_capture_1>::capture)                    \
  BOTH(cuStreamBeginCapture, 10010, _v2, _ptsz, 2, as<PFN_cuStreamBeginCapture_v10010>::capture) \
  BOTH(cuStreamBeginCaptureToGraph, 12030, , _ptsz, 6, as<begin_capture_to_graph>::capture)      \
  BOTH(cuStreamEndCapture, 10000, , _ptsz, 2, end_capture)                                       \
                                                                                                 \
  BOTH(cuStreamSynchronize, 2000, , _ptsz, 1, as<PFN_cuStreamSynchronize_v2000>::wait)           \
  ONE(cuEventSynchronize, 2000, , 1, as<PFN_cuEventSynchronize_v2000>::wait)                     \
  ONE(cuCtxSynchronize, 2000, , 0, as<PFN_cuCtxSynchronize_v2000>::wait)                         \
  ONE(cuCtxSynchronize, 13000, _v2, 1, as<context_wait>::wait)

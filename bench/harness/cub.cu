// CUB alone in a file, because it is slow to compile.
#include <cub/device/device_memcpy.cuh>

#include "harness/kernels.hpp"

namespace bench {

cudaError_t launch_cub_copy(void* scratch, size_t& scratch_size, const void* const* srcs,
                            void* const* dsts, const uint32_t* sizes, uint32_t count,
                            cudaStream_t stream) {
  // Before CUDA 12.3 CUB takes no pointers to const.
  return cub::DeviceMemcpy::Batched(scratch, scratch_size, const_cast<void* const*>(srcs), dsts,
                                    sizes, count, stream);
}

}  // namespace bench

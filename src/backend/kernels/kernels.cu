// The GPU's entry points.
#include "backend/kernels/catalogue.hpp"

// Without this the compiler copies the argument to local memory when its address is taken.
#if __CUDA_ARCH__ >= 700
#define CBX_IN_PLACE __grid_constant__
#else
#define CBX_IN_PLACE
#endif

namespace cbx::impl::kernels {

#define CBX_DEFINE(name, argument_type)                                                    \
  extern "C" __global__ void cbx_##name(const CBX_IN_PLACE argument_type arguments) {      \
    run(thread{blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x}, arguments); \
  }
CBX_COPY_KERNELS(CBX_DEFINE)

}  // namespace cbx::impl::kernels

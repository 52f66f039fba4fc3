// Older GPUs have no system-scope acquire and release; cbx_ring_create refuses them.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#include <cbx/ring.cuh>

extern "C" __global__ void __launch_bounds__(1024) cbx_ring_builtin(void* port) {
  cbx::serve_ring(port, cbx::ring_builtins{});
}
#endif

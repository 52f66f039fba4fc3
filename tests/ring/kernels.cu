#include "kernels.hpp"

namespace cbx::test {
namespace {

__global__ void __launch_bounds__(1024) serve(void* port, handler commands) {
  serve_ring(port, commands);
}

__global__ void not_yet_loaded() {}

}  // namespace

int launch_handler(void* port, unsigned blocks, unsigned threads, void* stream, handler commands) {
  serve<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(port, commands);
  return cudaGetLastError();
}

int runtime_malloc_and_free() {
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, 4 << 20);
  return status != cudaSuccess ? status : cudaFree(memory);
}

int runtime_synchronize() { return cudaDeviceSynchronize(); }

int runtime_launch_new_kernel() {
  not_yet_loaded<<<1, 1>>>();
  const cudaError_t status = cudaGetLastError();
  return status != cudaSuccess ? status : cudaStreamSynchronize(nullptr);
}

int runtime_reset() {
  const cudaError_t status = cudaSetDevice(0);
  return status != cudaSuccess ? status : cudaDeviceReset();
}

}  // namespace cbx::test

// A program with its own static CUDA runtime, which it starts after cbx and resets beneath it.
#include <cuda_runtime_api.h>

#include "guest.hpp"

using namespace cbx::guest;

namespace {

void check_runtime(cudaError_t status) {
  if (status != cudaSuccess) {
    leave(status == cudaErrorInsufficientDriver ? skipped : 1, "the runtime works",
          cudaGetErrorString(status));
  }
}

void copy_with_the_runtimes_memory() {
  void* block = nullptr;
  cudaStream_t own = nullptr;
  check_runtime(cudaMalloc(&block, large));
  check_runtime(cudaStreamCreate(&own));
  round_trip trip(block, large);
  for (cudaStream_t stream : {own, cudaStreamLegacy, cudaStreamPerThread}) {
    check_runtime(cudaMemsetAsync(block, 0xFF, large, stream));
    check(trip.queue(stream, CBX_ORDER_STREAM));
    check_runtime(cudaStreamSynchronize(stream));
    trip.expect_arrived();
    trip.complete(stream);
  }
  expect(cbx_copy_bytes(block, &own, SIZE_MAX / 2, own) != CBX_OK, "a chunk too long is refused");
  check_runtime(cudaGetLastError());  // None of cbx's failures shows here.
  check_runtime(cudaStreamDestroy(own));
  check_runtime(cudaFree(block));
}

}  // namespace

int main() {
  copy_and_check();
  copy_with_the_runtimes_memory();
  check_runtime(cudaDeviceReset());
  copy_with_the_runtimes_memory();
  copy_and_check();
  return 0;
}

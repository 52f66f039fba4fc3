// The manual's blocks on pointer modes, over cuBLAS.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <cbx/cbx.hpp>
#include <cmath>

#include "plain.h"

namespace {

cudaStream_t stream;
cublasHandle_t handle;

#include "pointer-modes_1.inc"

void norm(const double* x, int n, double* result, cbx::pointer_mode mode) {
  cbx::mapping scalars({cbx::map_from(result, 1, mode)}, stream);
  cublasDnrm2(handle, n, x, 1, scalars.address<double>(0));
  scalars.unmap();
}

void invert(void* scalar) { *static_cast<double*>(scalar) = 1 / *static_cast<double*>(scalar); }

}  // namespace

int main() try {
  need_device();
  EXPECT(cudaStreamCreate(&stream) == cudaSuccess);
  EXPECT(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
  cublasSetStream(handle, stream);
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
  const int n = 2;
  double sides[n] = {3, 4};
  auto* const x = static_cast<double*>(allocated(sizeof sides, CBX_SPACE_DEVICE));
  EXPECT(cbx_copy_bytes(x, sides, sizeof sides, stream) == CBX_OK);
#include "pointer-modes_2.inc"
  EXPECT(cbx_copy_bytes(sides, x, sizeof sides, stream) == CBX_OK);
  EXPECT(std::abs(sides[0] - 0.6) < 1e-12 && std::abs(sides[1] - 0.8) < 1e-12);
} catch (const cbx::error& failure) {
  expect(0, failure.what());
}

// The peers of the rows in layouts.cpp.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace bench {

// A dense destination, and where its elements lie in the source. The first axis runs fastest.
struct permutation {
  static constexpr size_t rank = 3;
  uint32_t extents[rank];
  uint32_t src_strides[rank];  // in elements
};

// Works as torch's copy_ does between layouts: each thread takes a few elements of the destination,
// in order, and finds both offsets of each in a loop over the axes, by the extents' reciprocals.
cudaError_t launch_permute(void* dst, const void* src, size_t element_size, const permutation& axes,
                           cudaStream_t stream);

// dst[i] = src[indices[i]], with a thread for each.
cudaError_t launch_gather(double* dst, const double* src, const int32_t* indices, uint32_t count,
                          cudaStream_t stream);

}  // namespace bench

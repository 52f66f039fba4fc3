#include "rows/gather_kernels.hpp"

namespace bench {
namespace {

constexpr unsigned threads = 128;

// For dividends below 2^31.
struct reciprocal {
  uint32_t shift = 0;
  uint32_t factor = 0;

  explicit reciprocal(uint64_t divisor = 1) {
    while (uint64_t{1} << shift < divisor) {
      ++shift;
    }
    factor = static_cast<uint32_t>((((uint64_t{1} << shift) - divisor) << 32) / divisor + 1);
  }
  __device__ uint32_t quotient(uint32_t value) const {
    return (__umulhi(value, factor) + value) >> shift;
  }
};

// The axes that are longer than 1, with their strides in bytes.
struct offset_finder {
  uint32_t rank = 0;
  uint32_t extents[permutation::rank]{};
  reciprocal reciprocals[permutation::rank]{reciprocal(), reciprocal(), reciprocal()};
  uint2 strides[permutation::rank]{};

  __device__ uint2 offsets(uint32_t element) const {
    uint2 found{0, 0};
#pragma unroll
    for (uint32_t axis = 0; axis < permutation::rank && axis != rank; ++axis) {
      const uint32_t above = reciprocals[axis].quotient(element);
      found.x += (element - above * extents[axis]) * strides[axis].x;
      found.y += (element - above * extents[axis]) * strides[axis].y;
      element = above;
    }
    return found;
  }
};

template <class Element, unsigned Each>
__global__ void permute(char* dst, const char* src, uint32_t count, offset_finder finder) {
#pragma unroll
  for (unsigned turn = 0; turn < Each; ++turn) {
    if (const uint32_t at = (blockIdx.x * Each + turn) * threads + threadIdx.x; at < count) {
      const uint2 offsets = finder.offsets(at);
      *reinterpret_cast<Element*>(dst + offsets.x) =
          *reinterpret_cast<const Element*>(src + offsets.y);
    }
  }
}

template <class Element, unsigned Each>
cudaError_t launch(void* dst, const void* src, const permutation& axes, cudaStream_t stream) {
  constexpr uint32_t size = sizeof(Element);
  offset_finder finder;
  uint32_t count = 1;
  for (size_t axis = 0; axis < permutation::rank; count *= axes.extents[axis++]) {
    if (axes.extents[axis] > 1) {
      finder.extents[finder.rank] = axes.extents[axis];
      finder.reciprocals[finder.rank] = reciprocal(axes.extents[axis]);
      finder.strides[finder.rank++] = {count * size, axes.src_strides[axis] * size};
    }
  }
  permute<Element, Each><<<(count - 1) / (Each * threads) + 1, threads, 0, stream>>>(
      static_cast<char*>(dst), static_cast<const char*>(src), count, finder);
  return cudaGetLastError();
}

__global__ void gather(double* dst, const double* src, const int32_t* indices, uint32_t count) {
  if (const uint32_t at = blockIdx.x * threads + threadIdx.x; at < count) {
    dst[at] = src[indices[at]];
  }
}

}  // namespace

cudaError_t launch_permute(void* dst, const void* src, size_t element_size, const permutation& axes,
                           cudaStream_t stream) {
  return (element_size == 1   ? launch<uint8_t, 4>
          : element_size == 2 ? launch<uint16_t, 4>
                              : launch<uint32_t, 2>)(dst, src, axes, stream);
}

cudaError_t launch_gather(double* dst, const double* src, const int32_t* indices, uint32_t count,
                          cudaStream_t stream) {
  gather<<<(count - 1) / threads + 1, threads, 0, stream>>>(dst, src, indices, count);
  return cudaGetLastError();
}

}  // namespace bench

#include "harness/kernels.hpp"

namespace bench {
namespace {

constexpr unsigned block_threads = 256;
constexpr unsigned checking_blocks = 1024;

__global__ void empty() {}

__global__ void plain_copy(const cbx_chunk* chunks) {
  const cbx_chunk chunk = chunks[blockIdx.x];
  auto* __restrict__ dst = static_cast<uint4*>(chunk.dst);
  const auto* __restrict__ src = static_cast<const uint4*>(chunk.src);
  for (size_t word = threadIdx.x; word < chunk.size / sizeof(uint4); word += blockDim.x) {
    dst[word] = src[word];
  }
}

__global__ void compute(float* sink) {
  float a = static_cast<float>(threadIdx.x);
  float b = a + 1;
#pragma unroll 16
  for (int step = 0; step < 4096; ++step) {
    a = fmaf(a, 0.999F, 0.5F);
    b = fmaf(b, 0.998F, 0.25F);
  }
  if (a + b < 0) {  // Never, but the compiler cannot know.
    *sink = a;
  }
}

__global__ void compare_and_blank(const cbx_chunk* pieces, size_t count, unsigned char blank,
                                  unsigned long long* wrong) {
  const size_t thread = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  unsigned long long found = 0;
  for (size_t index = thread / 32; index < count; index += size_t{gridDim.x} * blockDim.x / 32) {
    const cbx_chunk piece = pieces[index];
    auto* dst = static_cast<unsigned char*>(piece.dst);
    for (size_t at = thread % 32; at < piece.size; at += 32) {
      found += dst[at] != static_cast<const unsigned char*>(piece.src)[at];
      dst[at] = blank;
    }
  }
  if (found != 0) {
    atomicAdd(wrong, found);
  }
}

__global__ void count_other_words(const uint64_t* words, size_t count, uint64_t blank,
                                  unsigned long long* wrong) {
  unsigned long long found = 0;
  for (size_t at = size_t{blockIdx.x} * blockDim.x + threadIdx.x; at < count;
       at += size_t{gridDim.x} * blockDim.x) {
    found += words[at] != blank;
  }
  if (found != 0) {
    atomicAdd(wrong, found);
  }
}

}  // namespace

cudaError_t launch_empty(cudaStream_t stream) {
  empty<<<1, 1, 0, stream>>>();
  return cudaGetLastError();
}

cudaError_t launch_plain_copy(const cbx_chunk* chunks, size_t count, cudaStream_t stream) {
  plain_copy<<<static_cast<unsigned>(count), block_threads, 0, stream>>>(chunks);
  return cudaGetLastError();
}

cudaError_t launch_compute(unsigned multiprocessors, float* sink, cudaStream_t stream) {
  compute<<<multiprocessors * 32, block_threads, 0, stream>>>(sink);
  return cudaGetLastError();
}

cudaError_t launch_compare_and_blank(const cbx_chunk* pieces, size_t count, unsigned char blank,
                                     unsigned long long* wrong, cudaStream_t stream) {
  compare_and_blank<<<checking_blocks, block_threads, 0, stream>>>(pieces, count, blank, wrong);
  return cudaGetLastError();
}

cudaError_t launch_count_other_words(const uint64_t* words, size_t count, uint64_t blank,
                                     unsigned long long* wrong, cudaStream_t stream) {
  count_other_words<<<checking_blocks, block_threads, 0, stream>>>(words, count, blank, wrong);
  return cudaGetLastError();
}

}  // namespace bench

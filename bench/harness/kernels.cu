#include "harness/kernels.hpp"

namespace bench {
namespace {

constexpr unsigned block_threads = 256;
constexpr unsigned checking_blocks = 1024;
constexpr unsigned server_blocks = 2;
constexpr unsigned server_threads = 1024;
constexpr long long short_block_cycles = 200'000;  // 100 us at 2 GHz

__global__ void empty() {}

__global__ void plain_copy(const cbx_chunk* chunks) {
  const cbx_chunk chunk = chunks[blockIdx.x];
  auto* __restrict__ dst = static_cast<uint4*>(chunk.dst);
  const auto* __restrict__ src = static_cast<const uint4*>(chunk.src);
  for (size_t word = threadIdx.x; word < chunk.size / sizeof(uint4); word += blockDim.x) {
    dst[word] = src[word];
  }
}

__global__ void __launch_bounds__(server_threads)
    server_copy(const cbx_chunk* chunks, size_t count) {
  const unsigned thread = blockIdx.x * server_threads + threadIdx.x;
  for (size_t index = thread / 32; index < count; index += server_blocks * server_threads / 32) {
    const cbx_chunk chunk = chunks[index];
    auto* __restrict__ dst = static_cast<uint4*>(chunk.dst);
    const auto* __restrict__ src = static_cast<const uint4*>(chunk.src);
#pragma unroll 4
    for (size_t word = thread % 32; word < chunk.size / sizeof(uint4); word += 32) {
      __stcg(dst + word, __ldg(src + word));
    }
  }
}

__global__ void short_block() {
  for (const long long deadline = clock64() + short_block_cycles; clock64() < deadline;) {
  }
}

__global__ void fill_random(uint16_t* values, size_t count) {
  for (size_t at = size_t{blockIdx.x} * blockDim.x + threadIdx.x; at < count;
       at += size_t{gridDim.x} * blockDim.x) {
    uint64_t bits = (at + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 31) * 0xD1B54A32D192ED03;
    const float value = static_cast<float>(bits >> 40) / (1 << 23) - 1;
    values[at] = static_cast<uint16_t>(__float_as_uint(value) >> 16);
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

cudaError_t launch_server_copy(const cbx_chunk* chunks, size_t count, cudaStream_t stream) {
  server_copy<<<server_blocks, server_threads, 0, stream>>>(chunks, count);
  return cudaGetLastError();
}

cudaError_t launch_short_blocks(unsigned multiprocessors, cudaStream_t stream) {
  constexpr unsigned waves = 200;
  constexpr unsigned blocks_in_a_multiprocessor = 2048 / block_threads;
  short_block<<<waves * blocks_in_a_multiprocessor * multiprocessors, block_threads, 0, stream>>>();
  return cudaGetLastError();
}

cudaError_t launch_fill_random(uint16_t* values, size_t count, cudaStream_t stream) {
  fill_random<<<checking_blocks, block_threads, 0, stream>>>(values, count);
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

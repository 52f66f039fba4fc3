// The benchmark's own device code. Lists are in device memory.
#pragma once

#include <cbx/cbx.h>
#include <cuda_runtime_api.h>

namespace bench {

cudaError_t launch_empty(cudaStream_t stream);

// The kernel that inference servers write for themselves: one block a chunk, 16-byte words.
cudaError_t launch_plain_copy(const cbx_chunk* chunks, size_t count, cudaStream_t stream);

// cub::DeviceMemcpy::Batched. With no `scratch` it only says how much it needs.
cudaError_t launch_cub_copy(void* scratch, size_t& scratch_size, const void* const* srcs,
                            void* const* dsts, const uint32_t* sizes, uint32_t count,
                            cudaStream_t stream);

// Arithmetic alone, in several waves over all multiprocessors.
cudaError_t launch_compute(unsigned multiprocessors, float* sink, cudaStream_t stream);

// Adds to `wrong` the bytes of each dst that differ from its src, and sets them all to `blank`.
cudaError_t launch_compare_and_blank(const cbx_chunk* pieces, size_t count, unsigned char blank,
                                     unsigned long long* wrong, cudaStream_t stream);

// Adds to `wrong` the words that are not `blank`.
cudaError_t launch_count_other_words(const uint64_t* words, size_t count, uint64_t blank,
                                     unsigned long long* wrong, cudaStream_t stream);

}  // namespace bench

// The benchmark's own device code. Lists are in device memory.
#pragma once

#include <cbx/cbx.h>
#include <cuda_runtime_api.h>

namespace bench {

cudaError_t launch_empty(cudaStream_t stream);

// The simplest copy kernel: one block for each chunk, in aligned 16-byte words.
cudaError_t launch_plain_copy(const cbx_chunk* chunks, size_t count, cudaStream_t stream);

// The kind of kernel that inference servers use to offload a KV cache: two blocks of 1,024 threads,
// so that most of the GPU stays free, and one warp for each chunk, in aligned 16-byte words.
cudaError_t launch_server_copy(const cbx_chunk* chunks, size_t count, cudaStream_t stream);

// cub::DeviceMemcpy::Batched. With no `scratch` it only says how much it needs.
cudaError_t launch_cub_copy(void* scratch, size_t& scratch_size, const void* const* srcs,
                            void* const* dsts, const uint32_t* sizes, uint32_t count,
                            cudaStream_t stream);

// Fills every multiprocessor for about 20 ms, with 200 waves of blocks that each end after a fixed
// number of clock cycles.
cudaError_t launch_short_blocks(unsigned multiprocessors, cudaStream_t stream);

// Fills `values` with random bfloat16 numbers between -1 and 1.
cudaError_t launch_fill_random(uint16_t* values, size_t count, cudaStream_t stream);

// Adds to `wrong` the bytes of each dst that differ from its src, and sets them all to `blank`.
cudaError_t launch_compare_and_blank(const cbx_chunk* pieces, size_t count, unsigned char blank,
                                     unsigned long long* wrong, cudaStream_t stream);

// Adds to `wrong` the words that are not `blank`.
cudaError_t launch_count_other_words(const uint64_t* words, size_t count, uint64_t blank,
                                     unsigned long long* wrong, cudaStream_t stream);

}  // namespace bench

// A thread block, as kernels see it. They are written against `each_thread`, so that the CPU runs
// the very same code with a loop in place of the threads.
#pragma once

#include "backend/kernels/word.hpp"

namespace cbx::impl::kernels {

inline constexpr u32 block_threads = 512;

struct no_shared {};

// Hides that something lies in the arguments: the constant cache would serve a warp's reads one at
// a time.
template <class T>
CBX_ANYWHERE const T* in_plain_memory(const T* argument) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(argument));
#endif
  return argument;
}

struct block {
  u32 index;
  u32 count;

  // Runs `phase(thread)` on every thread, then waits for all of them.
  template <class Phase>
  CBX_ANYWHERE void each_thread(Phase phase) const {
#ifdef __CUDA_ARCH__
    phase(threadIdx.x);
    __syncthreads();
#else
    for (u32 thread = 0; thread < block_threads; ++thread) {
      phase(thread);
    }
#endif
  }

  // Copies a description into shared memory with full-width reads. Both are 8-byte aligned.
  CBX_ANYWHERE void fetch(void* shared, u64 from, u32 bytes) const {
    each_thread([&](u32 thread) {
      constexpr u32 step = block_threads * 8;
      constexpr u32 at_once = 3;
      for (u32 base = thread * 8; base < bytes; base += at_once * step) {
        u64 cells[at_once];
        CBX_UNROLL
        for (u32 i = 0; i < at_once; ++i) {
          cells[i] = base + i * step < bytes ? load<u64>(from + base + i * step) : 0;
        }
        CBX_UNROLL
        for (u32 i = 0; i < at_once; ++i) {
          if (base + i * step < bytes) {
            store(reinterpret_cast<u64>(shared) + base + i * step, cells[i]);
          }
        }
      }
    });
  }
};

}  // namespace cbx::impl::kernels

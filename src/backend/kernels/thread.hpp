// What every copy kernel is written with. The same code is compiled for the GPU and for the CPU,
// where a loop over the threads runs it for the host back end and the tests.
//
// The kernels are light, so that they fit on a GPU that is full of other work: at most 32 registers
// (which the build checks), no shared memory and no barriers between warps. They work with any size
// of block.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define CBX_ANYWHERE __host__ __device__ __forceinline__
#define CBX_UNROLL _Pragma("unroll")
#define CBX_NO_UNROLL _Pragma("unroll 1")
#else
#define CBX_ANYWHERE inline
#define CBX_UNROLL
#define CBX_NO_UNROLL
#endif

namespace cbx::impl::kernels {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

inline constexpr u32 warp_shift = 5;
inline constexpr u32 warp_size = 1U << warp_shift;

#ifndef __CUDA_ARCH__
// On the CPU a warp's lanes run in turn, and all ask the same questions of the warp. Lane 0 keeps
// its first answers here, which spares the others working them out again.
struct warp_answers {
  static constexpr u32 capacity = 64;
  u32 asker;
  u32 asked;
  u32 kept[capacity];
};
inline thread_local warp_answers answers{~0U, 0, {}};
#endif

// One thread of a launch, which has a whole number of warps.
struct thread {
  u32 index;
  u32 count;

  [[nodiscard]] CBX_ANYWHERE u32 warp() const { return index >> warp_shift; }
  [[nodiscard]] CBX_ANYWHERE u32 warps() const { return count >> warp_shift; }
  [[nodiscard]] CBX_ANYWHERE u32 lane() const { return index & (warp_size - 1); }

  // The bitwise or of `value_of(lane)` over the warp, all of which must make this call.
  template <class ValueOf>
  CBX_ANYWHERE u32 or_of_warp(ValueOf value_of) const {
    u32 all = 0;
#ifdef __CUDA_ARCH__
    all = value_of(lane());
    CBX_UNROLL
    for (u32 distance = 1; distance < warp_size; distance *= 2) {
      all |= __shfl_xor_sync(~0U, all, distance);
    }
#else
    const u32 question = answers.asker == index ? answers.asked : 0;
    answers.asker = index;
    answers.asked = question + 1;
    if (lane() != 0 && question < warp_answers::capacity) {
      return answers.kept[question];
    }
    for (u32 other = 0; other < warp_size; ++other) {
      all |= value_of(other);
    }
    if (question < warp_answers::capacity) {
      answers.kept[question] = all;
    }
#endif
    return all;
  }

  // The same for a bit from each lane.
  template <class IsSet>
  CBX_ANYWHERE u32 bits_of_warp(IsSet is_set) const {
#ifdef __CUDA_ARCH__
    return __ballot_sync(~0U, is_set(lane()));
#else
    return or_of_warp([&](u32 other) { return is_set(other) ? 1U << other : 0; });
#endif
  }
};

template <class T>
CBX_ANYWHERE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
CBX_ANYWHERE T greater(T a, T b) {
  return b > a ? b : a;
}

// `bits` is not zero.
CBX_ANYWHERE u32 first_bit(u32 bits) {
#ifdef __CUDA_ARCH__
  return __ffs(bits) - 1;
#else
  return static_cast<u32>(__builtin_ctz(bits));
#endif
}

CBX_ANYWHERE u32 count_bits(u32 bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return static_cast<u32>(__builtin_popcount(bits));
#endif
}

// The GPU faults on a misaligned access, and on the CPU the same mistake must not pass unseen.
template <class T>
CBX_ANYWHERE T* aligned_pointer(u64 at) {
#ifndef __CUDA_ARCH__
  if (at % alignof(T) != 0) {
    __builtin_trap();
  }
#endif
  return reinterpret_cast<T*>(at);
}

template <class T>
CBX_ANYWHERE T load(u64 at) {
#ifdef __CUDA_ARCH__
  return *aligned_pointer<T>(at);
#else
  T value;
  std::memcpy(&value, aligned_pointer<T>(at), sizeof value);
  return value;
#endif
}

template <class T>
CBX_ANYWHERE void store(u64 at, const T& value) {
#ifdef __CUDA_ARCH__
  *aligned_pointer<T>(at) = value;
#else
  std::memcpy(aligned_pointer<T>(at), &value, sizeof value);
#endif
}

// Reads one byte, which brings its 32-byte sector into the L1 cache. The prefetch instructions do
// nothing for host memory. Pass the result, or a sum of several, to `await_touches`.
CBX_ANYWHERE u32 touch(u64 at) {
#ifdef __CUDA_ARCH__
  return load<u8>(at);
#else
  return *reinterpret_cast<const volatile u8*>(at);
#endif
}

// The compiler moves no instruction across this. Left alone, it sometimes adds up the first touches
// before it makes the last, which costs a second trip across the bus: 30% of a copy's time.
CBX_ANYWHERE void keep_order() {
#ifdef __CUDA_ARCH__
  __syncwarp(__activemask());
#endif
}

// Waits for touches. It gives their sum a harmless use, or the compiler would delete them.
CBX_ANYWHERE void await_touches([[maybe_unused]] u32 sum) {
#ifdef __CUDA_ARCH__
  asm volatile("{ .reg .pred rare; setp.eq.u32 rare, %0, 251; @rare membar.cta; }" ::"r"(sum)
               : "memory");
#endif
}

// Adds to a counter once the whole system can see all that this warp has stored. The whole warp
// must make this call.
CBX_ANYWHERE void count_after_stores(thread self, u64 counter, u32 amount) {
#ifdef __CUDA_ARCH__
  __syncwarp();
#endif
  // On the CPU the last lane runs last.
  if (self.lane() == warp_size - 1) {
#if !defined(__CUDA_ARCH__)
    __atomic_fetch_add(aligned_pointer<u32>(counter), amount, __ATOMIC_RELEASE);
#elif __CUDA_ARCH__ >= 700
    // Unlike a full fence, this leaves the L1 cache as it is.
    asm volatile("red.release.sys.add.u32 [%0], %1;" ::"l"(counter), "r"(amount) : "memory");
#else
    __threadfence_system();
    atomicAdd(aligned_pointer<u32>(counter), amount);
#endif
  }
}

// The address of something in the kernel's arguments, as plain memory. Read as a constant, it would
// serve a warp's threads one at a time.
template <class T>
CBX_ANYWHERE u64 plain_address(const T* argument) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(argument));
#endif
  return reinterpret_cast<u64>(argument);
}

}  // namespace cbx::impl::kernels

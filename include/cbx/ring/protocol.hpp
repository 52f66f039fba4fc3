// The memory that a ring's two sides share, and how they touch it. Not an interface: include
// <cbx/ring.cuh>. It is compiled into users' kernels, so the layout is as fixed as the C ABI.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define CBX_RING_ANYWHERE __host__ __device__ __forceinline__
#else
#define CBX_RING_ANYWHERE inline
#endif

namespace cbx::ring_detail {

// The most that crosses the bus atomically. Every shared word has one writer.
using word = std::uint64_t;

// ---- Ordering -----------------------------------------------------------------------------------

CBX_RING_ANYWHERE word load_acquire(const word& from) {
#ifdef __CUDA_ARCH__
  word value;
  asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(&from) : "memory");
  return value;
#else
  return __atomic_load_n(&from, __ATOMIC_ACQUIRE);
#endif
}

// A release is `begin_release`, then any number of `store_released`. A GPU pays for one fence
// instead of one for each word; a CPU puts the order in the stores, where sanitizers can see it.
CBX_RING_ANYWHERE void begin_release() {
#ifdef __CUDA_ARCH__
  asm volatile("fence.acq_rel.sys;" ::: "memory");
#endif
}

CBX_RING_ANYWHERE void store_released(word& to, word value) {
#ifdef __CUDA_ARCH__
  asm volatile("st.relaxed.sys.u64 [%0], %1;" ::"l"(&to), "l"(value) : "memory");
#else
  __atomic_store_n(&to, value, __ATOMIC_RELEASE);
#endif
}

// GCC warns that its thread sanitizer does not follow fences. No data is handed over by this one.
#if defined(__SANITIZE_THREAD__) && !defined(__clang__) && __GNUC__ >= 11
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wtsan"
#endif
// Keeps a later load behind an earlier store, which acquire and release do not.
CBX_RING_ANYWHERE void full_fence() {
#ifdef __CUDA_ARCH__
  asm volatile("fence.sc.sys;" ::: "memory");
#else
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}
#if defined(__SANITIZE_THREAD__) && !defined(__clang__) && __GNUC__ >= 11
#pragma GCC diagnostic pop
#endif

// ---- Messages -----------------------------------------------------------------------------------

inline constexpr std::size_t short_words = 3;
inline constexpr std::size_t short_size = short_words * sizeof(word);
// Payloads and results are aligned to this, and long ones are padded to it.
inline constexpr std::size_t granule = 16;

// A command or a result. The top four bits of `head` are left to `seal`.
struct alignas(granule) message {
  word data[short_words];
  word head;
};

template <unsigned Shift, unsigned Bits>
struct field {
  static_assert(Shift + Bits <= 60);
  static constexpr word largest = (word{1} << Bits) - 1;
  static CBX_RING_ANYWHERE word with(word value) { return (value & largest) << Shift; }
  static CBX_RING_ANYWHERE std::uint32_t of(const message& m) {
    return static_cast<std::uint32_t>(m.head >> Shift & largest);
  }
};

// A short command's data is its payload. A long one's is the offset of its payload from the port,
// that of the room for its result, and their sizes as `payload | room << 32`.
namespace command_head {
using opcode = field<0, 16>;
using threads_less_one = field<16, 10>;
using size = field<26, 5>;  // of a short payload
using is_long = field<31, 1>;
using result_number = field<32, 21>;  // enough to tell its slot and lap
using wants_result = field<53, 1>;
using independent = field<54, 1>;
using cancelled = field<55, 1>;
}  // namespace command_head

// A short result's data is here; a longer one's is in the room that its command named.
namespace result_head {
using outcome = field<0, 32>;
using size = field<32, 28>;
}  // namespace result_head

// ---- Slots --------------------------------------------------------------------------------------

// A message on its way. The top bit of every word says which lap of the ring wrote it, so a reader
// tells a whole message from an old or half-written one by the very load that fetches it. The three
// data bits that this displaces ride in the head.
struct alignas(32) slot {
  word words[short_words + 1];
};

inline constexpr word lap_bit = word{1} << 63;

// `capacity` is a power of two, so both of these run on smoothly when a number wraps.
CBX_RING_ANYWHERE word lap_of(word number, word capacity) {
  return (number & capacity) != 0 ? lap_bit : 0;
}
CBX_RING_ANYWHERE word index_of(word number, word capacity) { return number & (capacity - 1); }

CBX_RING_ANYWHERE slot seal(const message& m, word lap) {
  const word displaced = m.data[0] >> 63 << 60 | m.data[1] >> 63 << 61 | m.data[2] >> 63 << 62;
  return {{(m.data[0] & ~lap_bit) | lap, (m.data[1] & ~lap_bit) | lap, (m.data[2] & ~lap_bit) | lap,
           m.head | displaced | lap}};
}

CBX_RING_ANYWHERE bool is_of_lap(word value, word lap) { return (value & lap_bit) == lap; }

CBX_RING_ANYWHERE bool is_whole(const slot& s, word lap) {
  return is_of_lap(s.words[0] & s.words[1] & s.words[2] & s.words[3], lap) &&
         is_of_lap(s.words[0] | s.words[1] | s.words[2] | s.words[3], lap);
}

CBX_RING_ANYWHERE message unseal(const slot& s) {
  const word head = s.words[3];
  return {{(s.words[0] & ~lap_bit) | head >> 60 << 63, (s.words[1] & ~lap_bit) | head >> 61 << 63,
           (s.words[2] & ~lap_bit) | head >> 62 << 63},
          head << 4 >> 4};
}

// Releases what came before the last `begin_release`.
CBX_RING_ANYWHERE void send(slot* ring, word capacity, word number, const message& m) {
  const slot sealed = seal(m, lap_of(number, capacity));
  word* const to = ring[index_of(number, capacity)].words;
#ifdef __CUDA_ARCH__
  asm volatile(
      "st.relaxed.sys.v2.u64 [%0], {%1, %2};"
      "st.relaxed.sys.v2.u64 [%0+16], {%3, %4};" ::"l"(to),
      "l"(sealed.words[0]), "l"(sealed.words[1]), "l"(sealed.words[2]), "l"(sealed.words[3])
      : "memory");
#else
  store_released(to[0], sealed.words[0]);
  store_released(to[1], sealed.words[1]);
  store_released(to[2], sealed.words[2]);
  store_released(to[3], sealed.words[3]);
#endif
}

// ---- The port -----------------------------------------------------------------------------------

// The largest cache line on either side.
inline constexpr std::size_t line = 128;

// The start of a ring's memory. The command slots follow, then as many result slots. Launches are
// numbered from 1 and run one after another.
struct port {
  // Constant.
  alignas(line) word capacity;
  word threads;
  word idle_ns;
  word settle_cycles;  // how long to hold off polling after an answer

  // Written by the CPU: the one launch that may run commands, or 0.
  alignas(line) word turn;

  // Written by the kernel: the last launch to say that it is leaving. Every push reads it, so it
  // keeps away from what changes often.
  alignas(line) word retired;

  // Written by the kernel.
  alignas(line) word done;  // every ticket before this one has run
  word silent_failures;
};

CBX_RING_ANYWHERE slot* command_slots(port* base) { return reinterpret_cast<slot*>(base + 1); }
CBX_RING_ANYWHERE slot* result_slots(port* base, word capacity) {
  return command_slots(base) + capacity;
}
CBX_RING_ANYWHERE unsigned char* bytes_at(port* base, word offset) {
  return reinterpret_cast<unsigned char*>(base) + offset;
}

}  // namespace cbx::ring_detail

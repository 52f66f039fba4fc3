// What one GPU thread moves at a time: up to 16 bytes. Compiled for the GPU and for the CPU.
//
// Work is cut at the 16-byte boundaries of one side, the anchor, which is the side that crosses the
// bus. There each thread makes one aligned access; the other side takes whatever alignment results.
// No byte outside a chunk is read or written, so users' runs under compute-sanitizer stay clean.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define CBX_ANYWHERE __host__ __device__ __forceinline__
#define CBX_OUT_OF_LINE __host__ __device__ __noinline__ inline
#define CBX_UNROLL _Pragma("unroll")
#else
#define CBX_ANYWHERE inline
#define CBX_OUT_OF_LINE inline
#define CBX_UNROLL
#endif

namespace cbx::impl::kernels {

using u8 = std::uint8_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

inline constexpr u32 word_size = 16;
// Tiles are 2^shift bytes: words, or the 128-byte lines that the bus carries best.
inline constexpr u32 word_shift = 4;
inline constexpr u32 line_shift = 7;

struct alignas(word_size) word {
  u32 cell[4];
};

struct word_move {
  u64 dst;
  u64 src;
  u32 size;  // 0 to 16
};

template <class T>
CBX_ANYWHERE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
CBX_ANYWHERE T greater(T a, T b) {
  return b > a ? b : a;
}

// The aligned tiles that a range touches. `size` is not zero.
CBX_ANYWHERE u64 tiles_touched(u64 anchor, u64 size, u32 shift) {
  return ((anchor + size - 1) >> shift) - (anchor >> shift) + 1;
}

// The part of a chunk in the `index`th word of its tiles; empty in the padding around the chunk.
CBX_ANYWHERE word_move word_of(u64 dst, u64 src, u64 size, u64 index, bool anchor_on_src,
                               u32 shift) {
  const u64 lead = (anchor_on_src ? src : dst) & ((1U << shift) - 1);
  const u64 begin = greater(index * word_size, lead);
  const u64 end = lesser((index + 1) * word_size, lead + size);
  return {dst + begin - lead, src + begin - lead, end > begin ? static_cast<u32>(end - begin) : 0};
}

// The GPU faults on a misaligned access; on the CPU the same mistake must not pass unseen.
template <class T>
CBX_ANYWHERE T* aligned_pointer(u64 at) {
#ifndef __CUDA_ARCH__
  if (at % sizeof(T) != 0) {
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

// Bits [shift, shift + 32) of high:low.
CBX_ANYWHERE u32 funnel(u32 low, u32 high, u32 shift) {
  return static_cast<u32>(((static_cast<u64>(high) << 32) | low) >> shift);
}

// A range of at most 16 bytes as single bytes, then aligned cells, then single bytes.
struct cut {
  u32 head;
  u32 cells;
  u32 tail;
};

CBX_ANYWHERE cut cut_of(u64 at, u32 size) {
  const u32 head = lesser(static_cast<u32>(0 - at) & 3U, size);
  return {head, (size - head) / 4, (size - head) % 4};
}

CBX_ANYWHERE u32 load_bytes(u64 at, u32 count) {
  u32 bytes = 0;
  CBX_UNROLL
  for (u32 i = 0; i < 3; ++i) {
    bytes |= i < count ? static_cast<u32>(load<u8>(at + i)) << (8 * i) : 0;
  }
  return bytes;
}

CBX_ANYWHERE void store_bytes(u64 at, u32 count, u32 bytes) {
  CBX_UNROLL
  for (u32 i = 0; i < 3; ++i) {
    if (i < count) {
      store(at + i, static_cast<u8>(bytes >> (8 * i)));
    }
  }
}

CBX_ANYWHERE bool is_whole_word(u64 at, u32 size) {
  return size == word_size && at % word_size == 0;
}

// The loops below have constant indices so that the cells stay in registers.
CBX_ANYWHERE word load_part(u64 at, u32 size) {
  if ((at | size) % 8 == 0) {
    const u64 low = load<u64>(at);
    const u64 high = size > 8 ? load<u64>(at + 8) : 0;
    return {{static_cast<u32>(low), static_cast<u32>(low >> 32), static_cast<u32>(high),
             static_cast<u32>(high >> 32)}};
  }
  const cut parts = cut_of(at, size);
  const u64 body = at + parts.head;
  const u32 head = load_bytes(at, parts.head);
  const u32 tail = load_bytes(body + 4 * parts.cells, parts.tail);
  word value{};
  u32 before = funnel(0, head, 8 * parts.head);
  CBX_UNROLL
  for (u32 i = 0; i < 4; ++i) {
    const u32 cell = i < parts.cells ? load<u32>(body + 4 * i) : tail;
    value.cell[i] = funnel(before, cell, 32 - 8 * parts.head);
    before = cell;
  }
  return value;
}

CBX_ANYWHERE void store_part(u64 at, u32 size, const word& value) {
  if ((at | size) % 8 == 0) {
    store(at, (static_cast<u64>(value.cell[1]) << 32) | value.cell[0]);
    if (size > 8) {
      store(at + 8, (static_cast<u64>(value.cell[3]) << 32) | value.cell[2]);
    }
    return;
  }
  const cut parts = cut_of(at, size);
  const u64 body = at + parts.head;
  store_bytes(at, parts.head, value.cell[0]);
  u32 tail = 0;
  CBX_UNROLL
  for (u32 i = 0; i < 4; ++i) {
    const u32 cell = funnel(value.cell[i], i < 3 ? value.cell[(i + 1) % 4] : 0, 8 * parts.head);
    if (i < parts.cells) {
      store(body + 4 * i, cell);
    } else if (i == parts.cells) {
      tail = cell;
    }
  }
  store_bytes(body + 4 * parts.cells, parts.tail, tail);
}

// `value` is already loaded if the source is a whole word. Out of line, since a short kernel spends
// much of its time fetching its own instructions.
CBX_OUT_OF_LINE void finish_ragged(word_move move, word value) {
  if (!is_whole_word(move.src, move.size)) {
    value = load_part(move.src, move.size);
  }
  if (is_whole_word(move.dst, move.size)) {
    store(move.dst, value);
  } else {
    store_part(move.dst, move.size, value);
  }
}

// Reads that one thread has in flight. The bus needs about 150 KB under way to stay full.
inline constexpr u32 words_in_flight = 4;

// Moves the words `first`, `first + stride`, ... below `end`, which it locates in rising order.
template <u32 InFlight = words_in_flight, class Index, class Locate>
CBX_ANYWHERE void move_words(Index first, Index end, Index stride, Locate locate) {
  for (Index base = first; base < end; base += InFlight * stride) {
    word_move moves[InFlight];
    word values[InFlight];
    CBX_UNROLL
    for (u32 i = 0; i < InFlight; ++i) {
      const Index index = base + i * stride;
      moves[i] = index < end ? locate(index) : word_move{};
      values[i] = is_whole_word(moves[i].src, moves[i].size) ? load<word>(moves[i].src) : word{};
    }
    CBX_UNROLL
    for (u32 i = 0; i < InFlight; ++i) {
      if (is_whole_word(moves[i].src | moves[i].dst, moves[i].size)) {
        store(moves[i].dst, values[i]);
      } else if (moves[i].size != 0) {
        finish_ragged(moves[i], values[i]);
      }
    }
  }
}

// The last index in [from, count) whose start is at most `key`. Tries `from` itself first, since a
// thread's next word often lies in the same chunk.
template <class Key, class StartOf>
CBX_ANYWHERE u32 find_owner(u32 from, u32 count, Key key, StartOf start_of) {
  if (from + 1 == count || start_of(from + 1) > key) {
    return from;
  }
  u32 low = from + 1;
  for (u32 left = count - low; left > 1;) {
    const u32 half = left / 2;
    low += start_of(low + half) <= key ? half : 0;
    left -= half;
  }
  return low;
}

}  // namespace cbx::impl::kernels

// The kernel for chunks of one size that are whole, aligned words, as cache blocks and embedding
// rows are. Its table is a third of the list kernel's, and its code a small part: a short kernel
// spends microseconds fetching its own instructions.
#pragma once

#include <cstddef>

#include "backend/kernels/block.hpp"

namespace cbx::impl::kernels {

// Where a chunk lies, in words from the bases.
struct alignas(8) word_offsets {
  u32 dst;
  u32 src;
};

// Chunks on such a side lie end to end from its base, whatever their offsets say.
enum class dense_side : u8 { neither, dst, src };

struct uniform_header {
  u64 dst_base;
  u64 src_base;
  u32 words_per_piece;
  u32 words;
  u32 words_per_block;
  dense_side dense;
};

struct uniform_arguments {
  uniform_header header;
  u64 table;
};

template <std::size_t Size>
struct inline_uniform_arguments {
  uniform_header header;
  word_offsets table[(Size - sizeof(uniform_header)) / sizeof(word_offsets)];
};
using small_uniform_arguments = inline_uniform_arguments<1024>;
using large_uniform_arguments = inline_uniform_arguments<4096>;

// As many as one round of `block::fetch` brings.
inline constexpr u32 uniform_batch = 3 * block_threads;

struct uniform_shared {
  word_offsets offsets[uniform_batch];
};

// Moves the words from `begin` to `end`. The table starts at piece `first`.
CBX_ANYWHERE void copy_uniform(const uniform_header& header, u32 thread, u32 begin, u32 end,
                               const word_offsets* table, u32 first) {
  // Starting at a whole warp keeps each warp's reads on whole lines.
  for (u32 base = (begin & ~31U) + thread; base < end; base += words_in_flight * block_threads) {
    u64 dsts[words_in_flight];
    word values[words_in_flight];
    CBX_UNROLL
    for (u32 i = 0; i < words_in_flight; ++i) {
      const u32 index = base + i * block_threads;
      dsts[i] = 0;
      if (index >= begin && index < end) {
        const u32 owner = index / header.words_per_piece;
        const u32 along = index - owner * header.words_per_piece;
        const word_offsets at = table[owner - first];
        const u64 dst = header.dense == dense_side::dst ? index : u64{at.dst} + along;
        const u64 src = header.dense == dense_side::src ? index : u64{at.src} + along;
        dsts[i] = header.dst_base + dst * word_size;
        values[i] = load<word>(header.src_base + src * word_size);
      }
    }
    CBX_UNROLL
    for (u32 i = 0; i < words_in_flight; ++i) {
      if (dsts[i] != 0) {
        store(dsts[i], values[i]);
      }
    }
  }
}

CBX_ANYWHERE void run(const block& self, uniform_shared& shared,
                      const uniform_arguments& arguments) {
  const uniform_header& header = arguments.header;
  const u32 each = header.words_per_piece;
  const u32 begin = self.index * header.words_per_block;
  const u32 end = lesser(begin + header.words_per_block, header.words);
  const u32 past = (end - 1) / each + 1;
  for (u32 first = begin / each; first < past; first += uniform_batch) {
    const u32 count = lesser(uniform_batch, past - first);
    self.fetch(&shared, arguments.table + u64{first} * sizeof(word_offsets),
               count * static_cast<u32>(sizeof(word_offsets)));
    self.each_thread([&](u32 thread) {
      copy_uniform(header, thread, greater(begin, first * each),
                   lesser(end, (first + count) * each), shared.offsets, first);
    });
  }
}

template <std::size_t Size>
CBX_ANYWHERE void run(const block& self, no_shared& /*shared*/,
                      const inline_uniform_arguments<Size>& arguments) {
  const uniform_header& header = arguments.header;

  const u32 begin = self.index * header.words_per_block;
  self.each_thread([&](u32 thread) {
    copy_uniform(header, thread, begin, lesser(begin + header.words_per_block, header.words),
                 in_plain_memory(arguments.table), 0);
  });
}

}  // namespace cbx::impl::kernels

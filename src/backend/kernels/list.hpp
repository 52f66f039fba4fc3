// The scatter/gather kernel. The host lays the tiles of all pieces end to end and gives each block
// an equal share of them, so that any mix of sizes balances.
#pragma once

#include <cstddef>

#include "backend/kernels/block.hpp"

namespace cbx::impl::kernels {

struct piece {
  u64 dst;
  u64 src;
  u32 size;        // not zero
  u32 first_word;  // where its tiles start, in words
};

CBX_ANYWHERE u32 words_of(u64 anchor, u64 size, u32 tile_shift) {
  return static_cast<u32>(tiles_touched(anchor, size, tile_shift) << (tile_shift - word_shift));
}

// Two blocks for each multiprocessor of the largest GPUs.
inline constexpr u32 most_blocks = 296;

struct list_header {
  u32 pieces;
  u32 words;
  u32 words_per_block;
  u8 tile_shift;
  u8 anchor_on_src;
  u8 payload_follows;  // each `src` is an offset from the start of the table
  u8 reserved;
};

// A table in memory.
struct list_arguments {
  list_header header;
  u64 table;
  u32 first_piece[most_blocks + 1];  // the piece that holds each block's first word
};

// A table, and perhaps its payload, in the arguments themselves: no staging, and no read across the
// bus. A launch costs more as they grow, hence two sizes; 4 KiB is the limit of CUDA 12.0.
template <std::size_t Size>
struct alignas(word_size) inline_arguments {
  list_header header;
  unsigned char table[Size - sizeof(list_header)];
};
using small_arguments = inline_arguments<1024>;
using large_arguments = inline_arguments<4096>;

struct alignas(word_size) list_shared {
  piece pieces[block_threads];
};

// Moves this block's share of the `count` pieces in shared memory.
CBX_ANYWHERE void copy_pieces(const block& self, const list_shared& shared, u32 count,
                              const list_header header) {
  self.each_thread([&](u32 thread) {
    const u64 src_base = header.payload_follows != 0 ? reinterpret_cast<u64>(&shared) : 0;
    const bool on_src = header.anchor_on_src != 0;
    const piece& last = shared.pieces[count - 1];
    const u32 last_words = words_of(on_src ? last.src : last.dst, last.size, header.tile_shift);
    const u32 share = self.index * header.words_per_block;
    const u32 from = greater(share, shared.pieces[0].first_word);
    const u32 to = lesser(share + header.words_per_block, last.first_word + last_words);
    u32 owner = 0;
    // Starting at a whole warp keeps each warp's reads on whole lines.
    move_words((from & ~31U) + thread, to, block_threads, [&](u32 index) {
      if (index < from) {
        return word_move{};
      }
      owner = find_owner(owner, count, index, [&](u32 i) { return shared.pieces[i].first_word; });
      const piece& one = shared.pieces[owner];
      return word_of(one.dst, one.src + src_base, one.size, index - one.first_word, on_src,
                     header.tile_shift);
    });
  });
}

CBX_ANYWHERE void run(const block& self, list_shared& shared, const list_arguments& arguments) {
  const u32 end = arguments.first_piece[self.index + 1] + 1;
  for (u32 first = arguments.first_piece[self.index]; first < end; first += block_threads) {
    const u32 count = lesser(block_threads, end - first);
    self.fetch(&shared, arguments.table + u64{first} * sizeof(piece),
               count * static_cast<u32>(sizeof(piece)));
    copy_pieces(self, shared, count, arguments.header);
  }
}

template <std::size_t Size>
CBX_ANYWHERE void run(const block& self, list_shared& shared,
                      const inline_arguments<Size>& arguments) {
  self.fetch(&shared, reinterpret_cast<u64>(arguments.table), sizeof arguments.table);
  copy_pieces(self, shared, arguments.header.pieces, arguments.header);
}

}  // namespace cbx::impl::kernels

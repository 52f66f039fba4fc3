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
};

// A table in memory.
struct list_arguments {
  list_header header;
  u64 table;
  u32 first_piece[most_blocks + 1];  // the piece that holds each block's first word
};

// Chunks of about one size each get the same number of words. Then `first_word` is not needed, and
// the table is the caller's own list, which the host copies at memory speed.
struct even_arguments {
  list_header header;
  u64 table;
  u64 slots;  // if not zero, the anchor side of every piece is here instead, at its first word
  u32 words_per_piece;
};

// A table in the arguments themselves: no staging, and no read across the
// bus. A launch costs more as they grow, hence two sizes; 4 KiB is the limit of CUDA 12.0.
template <std::size_t Size>
struct inline_arguments {
  list_header header;
  piece table[(Size - sizeof(list_header)) / sizeof(piece)];
};
using small_arguments = inline_arguments<1024>;
using large_arguments = inline_arguments<4096>;

struct alignas(word_size) list_shared {
  piece pieces[block_threads];
};

// Moves what lies in this block's share of the words from `begin` to `end`.
template <u32 InFlight, class Locate>
CBX_ANYWHERE void move_share(const block& self, u32 thread, u32 words_per_block, u32 begin, u32 end,
                             Locate locate) {
  const u32 share = self.index * words_per_block;
  const u32 from = greater(share, begin);
  // Starting at a whole warp keeps each warp's reads on whole lines.
  move_words<InFlight>((from & ~31U) + thread, lesser(share + words_per_block, end), block_threads,
                       [&](u32 index) { return index < from ? word_move{} : locate(index); });
}

// Moves this block's share of the `count` pieces in shared memory.
template <u32 InFlight>
CBX_ANYWHERE void copy_pieces(const block& self, const list_shared& shared, u32 count,
                              const list_header header) {
  self.each_thread([&](u32 thread) {
    const bool on_src = header.anchor_on_src != 0;
    const piece& last = shared.pieces[count - 1];
    const u32 end =
        last.first_word + words_of(on_src ? last.src : last.dst, last.size, header.tile_shift);
    u32 owner = 0;
    move_share<InFlight>(
        self, thread, header.words_per_block, shared.pieces[0].first_word, end, [&](u32 index) {
          owner =
              find_owner(owner, count, index, [&](u32 i) { return shared.pieces[i].first_word; });
          const piece& one = shared.pieces[owner];
          return word_of(one.dst, one.src, one.size, index - one.first_word, on_src,
                         header.tile_shift);
        });
  });
}

// Runs `work(first, count)` on each batch of the pieces from `begin` to `end`, in shared memory.
template <class Work>
CBX_ANYWHERE void for_batches(const block& self, list_shared& shared, u64 table, u32 begin, u32 end,
                              Work work) {
  for (u32 first = begin; first < end; first += block_threads) {
    const u32 count = lesser(block_threads, end - first);
    self.fetch(&shared, table + u64{first} * sizeof(piece),
               count * static_cast<u32>(sizeof(piece)));
    work(first, count);
  }
}

CBX_ANYWHERE void run(const block& self, list_shared& shared, const list_arguments& arguments) {
  for_batches(self, shared, arguments.table, arguments.first_piece[self.index],
              arguments.first_piece[self.index + 1] + 1, [&](u32 /*first*/, u32 count) {
                copy_pieces<words_in_flight>(self, shared, count, arguments.header);
              });
}

// Moves this block's share of `count` even pieces from `first`; `piece_at(i)` gives each.
template <class PieceAt>
CBX_ANYWHERE void copy_even(const block& self, const list_header header, u32 each, u32 first,
                            u32 count, PieceAt piece_at) {
  self.each_thread([&](u32 thread) {
    move_share<words_in_flight>(self, thread, header.words_per_block, first * each,
                                (first + count) * each, [&](u32 index) {
                                  const u32 owner = index / each;
                                  const piece one = piece_at(owner);
                                  return word_of(one.dst, one.src, one.size, index - owner * each,
                                                 header.anchor_on_src != 0, header.tile_shift);
                                });
  });
}

CBX_ANYWHERE void run(const block& self, list_shared& shared, const even_arguments& arguments) {
  const list_header header = arguments.header;
  const u32 each = arguments.words_per_piece;
  const u32 share = self.index * header.words_per_block;
  const u32 end = (lesser(share + header.words_per_block, header.words) - 1) / each + 1;
  for_batches(self, shared, arguments.table, share / each, end, [&](u32 first, u32 count) {
    copy_even(self, header, each, first, count, [&](u32 owner) {
      piece one = shared.pieces[owner - first];
      if (arguments.slots != 0) {
        const u64 slot = arguments.slots + u64{owner} * each * word_size;
        one.src = header.anchor_on_src != 0 ? slot : one.src;
        one.dst = header.anchor_on_src != 0 ? one.dst : slot;
      }
      return one;
    });
  });
}

template <std::size_t Size>
CBX_ANYWHERE void run(const block& self, list_shared& shared,
                      const inline_arguments<Size>& arguments) {
  self.fetch(&shared, reinterpret_cast<u64>(arguments.table),
             arguments.header.pieces * static_cast<u32>(sizeof(piece)));
  // With at most a word for each thread, the shorter code is the faster.
  if (arguments.header.words_per_block <= block_threads) {
    copy_pieces<1>(self, shared, arguments.header.pieces, arguments.header);
  } else {
    copy_pieces<words_in_flight>(self, shared, arguments.header.pieces, arguments.header);
  }
}

}  // namespace cbx::impl::kernels

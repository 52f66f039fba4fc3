// The kernel for tiny uploads, whose bytes are in its arguments. The host has cut them into words
// already, so each thread makes one read and one write: 0.7 microseconds less than with a table.
#pragma once

#include "backend/kernels/tile.hpp"

namespace cbx::impl::kernels {

template <u32 Capacity>
struct payload_arguments {
  word words[Capacity];
  u64 dsts[Capacity];
  u8 sizes[Capacity];
  u32 count;
};
// About 1 KiB and 4 KiB.
using few_words_arguments = payload_arguments<40>;
using more_words_arguments = payload_arguments<160>;

template <u32 Capacity>
CBX_ANYWHERE void run(thread self, const payload_arguments<Capacity>& arguments) {
  if (self.index >= arguments.count) {
    return;
  }
  const auto* const table =
      aligned_pointer<const payload_arguments<Capacity>>(plain_address(&arguments));
  const u64 dst = table->dsts[self.index];
  const u32 size = table->sizes[self.index];
  const word value = table->words[self.index];
  // The host cuts at the destination's word boundaries, so a whole word is aligned.
  if (size == word_size) {
    store(dst, value);
    return;
  }
  CBX_UNROLL
  for (u32 at = 0; at < word_size - 1; ++at) {
    if (at < size) {
      store(dst + at, static_cast<u8>(value.cell[at / 4] >> (8 * (at % 4))));
    }
  }
}

}  // namespace cbx::impl::kernels

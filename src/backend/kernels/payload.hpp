// The kernel for tiny uploads, whose bytes ride in its arguments. The host has cut them into words
// already, so each thread makes one read and one write: 0.7 microseconds less than with a table.
#pragma once

#include "backend/kernels/block.hpp"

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
CBX_ANYWHERE void run(const block& self, no_shared& /*shared*/,
                      const payload_arguments<Capacity>& arguments) {
  const payload_arguments<Capacity>* const table = in_plain_memory(&arguments);
  self.each_thread([&](u32 thread) {
    if (thread < arguments.count) {
      const u64 dst = table->dsts[thread];
      const u32 size = table->sizes[thread];
      const word value = table->words[thread];
      if (is_whole_word(dst, size)) {
        store(dst, value);
      } else {
        store_part(dst, size, value);
      }
    }
  });
}

}  // namespace cbx::impl::kernels

// The kernel for a list that the host never sees. Each block lays a batch of chunks end to end
// itself; where there are more blocks than batches, several share the words of one.
#pragma once

#include "backend/kernels/block.hpp"

namespace cbx::impl::kernels {

struct device_list_arguments {
  u64 chunks;
  u64 count;  // where the count is, or zero
  u64 capacity;
  u64 anchor_on_src;
};

struct listed_chunk {
  u64 dst;
  u64 src;
  u64 size;
};

struct device_list_shared {
  static constexpr u32 group = 32;

  listed_chunk chunks[block_threads];
  u64 words[block_threads];
  u64 group_words[block_threads / group];
  u64 first_word[block_threads + 1];
};

CBX_ANYWHERE void lay_end_to_end(const block& self, device_list_shared& shared, u32 count,
                                 bool on_src) {
  constexpr u32 group = device_list_shared::group;
  self.each_thread([&](u32 thread) {
    const listed_chunk& one = shared.chunks[thread];
    shared.words[thread] = thread < count && one.size != 0
                               ? tiles_touched(on_src ? one.src : one.dst, one.size, word_shift)
                               : 0;
  });
  self.each_thread([&](u32 thread) {
    u64 before = 0;
    for (u32 i = thread - thread % group; i < thread; ++i) {
      before += shared.words[i];
    }
    shared.first_word[thread] = before;
    if (thread % group == group - 1) {
      shared.group_words[thread / group] = before + shared.words[thread];
    }
  });
  self.each_thread([&](u32 thread) {
    for (u32 i = 0; i < thread / group; ++i) {
      shared.first_word[thread] += shared.group_words[i];
    }
    if (thread == block_threads - 1) {
      shared.first_word[block_threads] = shared.first_word[thread] + shared.words[thread];
    }
  });
}

CBX_ANYWHERE void run(const block& self, device_list_shared& shared,
                      const device_list_arguments& arguments) {
  const u64 total = arguments.count != 0 ? lesser(load<u64>(arguments.count), arguments.capacity)
                                         : arguments.capacity;
  const auto batches = static_cast<u32>((total + block_threads - 1) / block_threads);
  const u32 sharers = batches != 0 ? greater(self.count / batches, 1U) : 1;
  const bool on_src = arguments.anchor_on_src != 0;
  for (u32 batch = self.index / sharers; batch < batches; batch += self.count) {
    const u64 first = u64{batch} * block_threads;
    const auto count = static_cast<u32>(lesser<u64>(block_threads, total - first));
    self.fetch(shared.chunks, arguments.chunks + first * sizeof(listed_chunk),
               count * static_cast<u32>(sizeof(listed_chunk)));
    lay_end_to_end(self, shared, count, on_src);
    self.each_thread([&](u32 thread) {
      u32 owner = 0;
      move_words(u64{self.index % sharers} * block_threads + thread,
                 shared.first_word[block_threads], u64{sharers} * block_threads, [&](u64 index) {
                   owner =
                       find_owner(owner, count, index, [&](u32 i) { return shared.first_word[i]; });
                   const listed_chunk& one = shared.chunks[owner];
                   return word_of(one.dst, one.src, one.size, index - shared.first_word[owner],
                                  on_src, word_shift);
                 });
    });
  }
}

}  // namespace cbx::impl::kernels

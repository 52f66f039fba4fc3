#include "execute/inline_launch.hpp"

#include <cstring>

namespace cbx::impl {
namespace {

using kernels::u32;
using kernels::word_size;

// A second launch takes 5 microseconds of the CPU. It pays once the table takes as long, and the
// head keeps the bus busy for both.
constexpr std::size_t head_from_chunks = 2048;
constexpr std::size_t head_from_bytes = 512 * kib;

template <class Arguments>
bool try_offsets(call& self, const step& work, const offset_writer& writer, chunk_span chunks,
                 bool is_head = false) {
  Arguments arguments;
  if (chunks.size() > std::size(arguments.table) || chunks.size() * work.largest > gib ||
      !writer.write(chunks, arguments.table, stores::cached)) {
    return false;
  }
  arguments.header = writer.header(chunks.size());
  arguments.header.lets_next_start = is_head;
  launch_shared(self, work, arguments);
  return true;
}

template <class Arguments>
bool try_inline(call& self, const step& work) {
  Arguments arguments;
  if (work.chunks.size() > std::size(arguments.table) || work.bytes > gib) {
    return false;
  }
  arguments.header = wave_cutter(work).cut_table(arguments.table, work.chunks.size());
  launch_shared(self, work, arguments);
  return true;
}

bool try_compact(call& self, const step& work) {
  kernels::compact_arguments arguments;
  const std::size_t count = work.chunks.size();
  const auto even = count <= std::size(arguments.table) ? even_layout_of(work) : std::nullopt;
  if (!even || count > even->most_pieces) {
    return false;
  }
  // The first chunk lies in the middle of what an offset can reach.
  arguments.dst_base = address_of(work.chunks.front().dst) - 2 * gib;
  arguments.src_base = address_of(work.chunks.front().src) - 2 * gib;
  for (std::size_t i = 0; i < count; ++i) {
    const address dst = address_of(work.chunks[i].dst) - arguments.dst_base;
    const address src = address_of(work.chunks[i].src) - arguments.src_base;
    if ((dst | src) > UINT32_MAX) {
      return false;
    }
    arguments.table[i] = {static_cast<u32>(dst), static_cast<u32>(src),
                          static_cast<u32>(work.chunks[i].size)};
  }
  arguments.header = even->arguments(count, 0, 0).header;
  arguments.words_per_piece = even->words_per_piece;
  launch_shared(self, work, arguments);
  return true;
}

// Launches with the sources' bytes in the arguments.
template <class Arguments>
bool try_payload(call& self, const step& work) {
  Arguments arguments;
  constexpr std::size_t capacity = sizeof arguments.sizes;
  if (work.chunks.size() > capacity || work.bytes > capacity * word_size) {
    return false;
  }
  u32 count = 0;
  for (const chunk& one : work.chunks) {
    for (std::size_t done = 0; done < one.size; ++count) {
      if (count == capacity) {
        return false;
      }
      const address dst = address_of(one.dst) + done;
      const std::size_t size = std::min(one.size - done, word_size - dst % word_size);
      const std::byte* const src = pointer_to(address_of(one.src) + done);
      size == word_size ? std::memcpy(&arguments.words[count], src, word_size)
                        : std::memcpy(&arguments.words[count], src, size);
      arguments.dsts[count] = dst;
      arguments.sizes[count] = static_cast<kernels::u8>(size);
      done += size;
    }
  }
  arguments.count = count;
  self.launch(kernel_for<Arguments>(), &arguments, 1, count);
  self.result().report.staged_bytes += work.bytes;
  return true;
}

}  // namespace

[[gnu::hot]] bool try_arguments(call& self, const step& work) {
  if (!self.target().caps().inline_arguments || is_staged(work.dst) ||
      work.src == access_mode::in_stream) {
    return false;
  }
  if (work.src == access_mode::during_call) {
    return try_payload<kernels::few_words_arguments>(self, work) ||
           try_payload<kernels::more_words_arguments>(self, work);
  }
  const auto writer = offset_writer::of(work);
  return (writer &&
          (try_offsets<kernels::small_uniform_arguments>(self, work, *writer, work.chunks) ||
           try_offsets<kernels::large_uniform_arguments>(self, work, *writer, work.chunks))) ||
         try_inline<kernels::small_arguments>(self, work) ||
         try_inline<kernels::large_arguments>(self, work) || try_compact(self, work);
}

[[gnu::hot]] std::size_t launch_head(call& self, const step& work, const offset_writer& writer) {
  using arguments = kernels::large_uniform_arguments;
  constexpr std::size_t count = std::extent_v<decltype(arguments::table)>;
  const bool pays = work.chunks.size() >= head_from_chunks &&
                    count * work.largest >= head_from_bytes &&
                    on_device(work.dst) != on_device(work.src);
  return pays && self.can_launch_beside() &&
                 try_offsets<arguments>(self, work, writer, work.chunks.first(count), true)
             ? count
             : 0;
}

}  // namespace cbx::impl

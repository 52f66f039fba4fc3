#include "cpu/host_copy.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/tuning.hpp"
#include "cpu/streaming_stores.hpp"

#ifdef CBX_STREAMING_STORES
#include <immintrin.h>
#endif

namespace cbx::impl {
namespace {

// Copies whole cache lines, to a `dst` that is aligned to one. `next` is the source of the
// following copy, which it prefetches.
using line_copier = void (*)(std::byte* dst, const std::byte* src, std::size_t lines, address next);

#ifdef CBX_STREAMING_STORES
template <void (*CopyLine)(std::byte*, const std::byte*)>
void copy_lines_by(std::byte* dst, const std::byte* src, std::size_t lines, address next) {
  const std::size_t size = lines * cache_line;
  std::size_t at = 0;
  // The processor's prefetcher follows each page on its own, so copying eight pages at once is
  // about 5% faster.
  for (constexpr std::size_t pages = 8 * page_size; size - at >= pages; at += pages) {
    for (std::size_t along = at; along < at + page_size; along += 2 * cache_line) {
      for (std::size_t two = along; two < along + pages; two += page_size) {
        for (const std::size_t line : {two, two + cache_line}) {
          __builtin_prefetch(pointer_to(address_of(src) + line + 4 * cache_line));
          CopyLine(dst + line, src + line);
        }
      }
    }
  }
  for (; size - at > page_size; at += cache_line) {
    __builtin_prefetch(src + at + page_size, 0, 2);
    CopyLine(dst + at, src + at);
  }
  for (; at < size; at += cache_line, next += cache_line) {
    __builtin_prefetch(pointer_to(next), 0, 2);
    CopyLine(dst + at, src + at);
  }
}

[[gnu::target("avx512f")]] inline void line_avx512(std::byte* dst, const std::byte* src) {
  _mm512_stream_si512(reinterpret_cast<__m512i*>(dst), _mm512_loadu_si512(src));
}

[[gnu::target("avx512f,prfchw")]] inline void line_kept(std::byte* dst, const std::byte* src) {
  __builtin_prefetch(pointer_to(address_of(dst) + 4 * cache_line), 1);
  _mm512_store_si512(dst, _mm512_loadu_si512(src));
}

// A processor that lacks the instruction takes it for a no-op.
[[gnu::target("avx512f,cldemote")]] inline void line_drained(std::byte* dst, const std::byte* src) {
  line_avx512(dst, src);
  _cldemote(const_cast<std::byte*>(src));
}

[[gnu::target("avx2")]] inline void line_avx2(std::byte* dst, const std::byte* src) {
  const auto* from = reinterpret_cast<const __m256i*>(src);
  auto* to = reinterpret_cast<__m256i*>(dst);
  _mm256_stream_si256(to, _mm256_loadu_si256(from));
  _mm256_stream_si256(to + 1, _mm256_loadu_si256(from + 1));
}

[[gnu::target("avx512f"), gnu::flatten]] void stream_avx512(std::byte* dst, const std::byte* src,
                                                            std::size_t lines, address next) {
  copy_lines_by<line_avx512>(dst, src, lines, next);
}

[[gnu::target("avx2"), gnu::flatten]] void stream_avx2(std::byte* dst, const std::byte* src,
                                                       std::size_t lines, address next) {
  copy_lines_by<line_avx2>(dst, src, lines, next);
}

[[gnu::target("avx512f,prfchw"), gnu::flatten]] void keep_avx512(std::byte* dst,
                                                                 const std::byte* src,
                                                                 std::size_t lines, address next) {
  copy_lines_by<line_kept>(dst, src, lines, next);
}

[[gnu::target("avx512f,cldemote"), gnu::flatten]] void drain_avx512(std::byte* dst,
                                                                    const std::byte* src,
                                                                    std::size_t lines,
                                                                    address next) {
  copy_lines_by<line_drained>(dst, src, lines, next);
}

// Intel's server processors answer a device's reads from a cache that all cores share.
bool has_room_for_staging() {
  return __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f") &&
         sysconf(_SC_LEVEL3_CACHE_SIZE) >= tuning::last_level_cache_bytes;
}

line_copier line_copier_for(stores how) {
  static const line_copier streaming = __builtin_cpu_supports("avx512f") ? stream_avx512
                                       : __builtin_cpu_supports("avx2")  ? stream_avx2
                                                                         : nullptr;
  if (how == stores::last_level) {
    static const line_copier keeping = has_room_for_staging() ? keep_avx512 : streaming;
    return keeping;
  }
  if (how == stores::draining && streaming == stream_avx512) {
    return drain_avx512;
  }
  return how != stores::cached ? streaming : nullptr;
}
#else
line_copier line_copier_for(stores /*how*/) { return nullptr; }
#endif

void copy_streaming(line_copier copy_lines, std::byte* dst, const std::byte* src, std::size_t size,
                    address next) {
  const std::size_t lead = (0 - address_of(dst)) % cache_line;
  const std::size_t lines = (size - lead) / cache_line;
  const std::size_t tail = lead + lines * cache_line;
  copy_cached(dst, src, lead);
  copy_lines(dst + lead, src + lead, lines, next);
  copy_cached(dst + tail, src + tail, size - tail);
}

template <int Write>
void prefetch(const void* at, std::size_t size) {
  __builtin_prefetch(at, Write);
  for (std::size_t done = cache_line; done < std::min(size, tuning::prefetch_bytes);
       done += cache_line) {
    __builtin_prefetch(pointer_to(address_of(at) + done), Write);
  }
}

// How many chunks ahead to prefetch: as many of this size as make about a kilobyte.
std::size_t lookahead(std::size_t size) { return size <= 128 ? 12 : size <= 512 ? 3 : 1; }

// Makes the copies `copy_at(first)` to `copy_at(last - 1)`.
template <class CopyAt>
void copy_each(std::size_t first, std::size_t last, stores how, CopyAt copy_at) {
  const line_copier copy_lines = line_copier_for(how);
  for (std::size_t i = first; i < last; ++i) {
    const chunk one = copy_at(i);
    const chunk later = copy_at(std::min(i + lookahead(one.size), last - 1));
    auto* const dst = static_cast<std::byte*>(one.dst);
    const auto* const src = static_cast<const std::byte*>(one.src);
    if (src == nullptr) {
      std::memset(dst, 0, one.size);
    } else if (copy_lines != nullptr && one.size >= tuning::streaming_chunk_bytes) {
      __builtin_prefetch(copy_at(std::min(i + tuning::page_prefetch_chunks, last - 1)).src, 0, 2);
      copy_streaming(copy_lines, dst, src, one.size, address_of(later.src));
    } else {
      prefetch<0>(later.src, later.size);
      prefetch<1>(later.dst, later.size);
      copy_cached(dst, src, one.size);
    }
  }
  if (copy_lines != nullptr) {
    drain_stores();
  }
}

// Gathers small chunks in the cache, and streams them out in whole lines.
void fill_small_slots(const slotted_chunks all, std::size_t first, std::size_t last,
                      line_copier copy_lines) {
  alignas(cache_line) std::array<std::byte, 4 * tuning::streaming_chunk_bytes> gathered;
  const std::size_t at_once = gathered.size() / all.slot_size / 4 * 4;  // a whole number of lines
  const std::size_t ahead = lookahead(all.slot_size);
  for (std::size_t begin = first; begin < last; begin += at_once) {
    const std::size_t end = std::min(begin + at_once, last);
    std::byte* slot = gathered.data();
    for (std::size_t i = begin; i < end; ++i, slot += all.slot_size) {
      prefetch<0>(all.chunks[std::min(i + ahead, last - 1)].src, all.slot_size);
      copy_cached(slot, static_cast<const std::byte*>(all.chunks[i].src), all.chunks[i].size);
    }
    std::byte* const dst = all.slots + begin * all.slot_size;
    const auto size = static_cast<std::size_t>(slot - gathered.data());
    if (size >= cache_line) {
      copy_streaming(copy_lines, dst, gathered.data(), size, address_of(gathered.data()));
    } else {
      copy_cached(dst, gathered.data(), size);
    }
  }
  drain_stores();
}

}  // namespace

void copy_on_host(chunk_span copies, stores how) noexcept {
  copy_each(0, copies.size(), how, [copies](std::size_t i) { return copies[i]; });
}

void fill_slots(const slotted_chunks& all, std::size_t first, std::size_t last,
                stores how) noexcept {
  if (const line_copier copy_lines = line_copier_for(stores::streaming);
      copy_lines != nullptr && all.slot_size < tuning::streaming_chunk_bytes) {
    fill_small_slots(all, first, last, copy_lines);
    return;
  }
  copy_each(first, last, how, [all](std::size_t i) {
    return chunk{all.slots + i * all.slot_size, all.chunks[i].src, all.chunks[i].size};
  });
}

void drain_slots(const slotted_chunks& all, std::size_t first, std::size_t last,
                 stores how) noexcept {
  copy_each(first, last, how, [all](std::size_t i) {
    return chunk{all.chunks[i].dst, all.slots + i * all.slot_size, all.chunks[i].size};
  });
}

}  // namespace cbx::impl

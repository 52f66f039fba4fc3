#include "engine/packing.hpp"

#include <algorithm>
#include <cstring>

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#include <immintrin.h>
#define CBX_STREAMING_STORES 1
#endif

namespace cbx::impl {
namespace {

// Below this the ragged ends of a chunk cost more than streaming its middle saves.
constexpr std::size_t streaming_from = kib;

// The processor's own prefetcher needs a few misses to follow a jump, and stops at each page.
constexpr std::size_t prefetch_bytes = kib;

template <std::size_t Size>
void copy_ends(std::byte* dst, const std::byte* src, std::size_t size) {
  std::memcpy(dst, src, Size);
  std::memcpy(dst + size - Size, src + size - Size, Size);
}

// Small sizes are worth sparing the call into libc.
inline void copy_cached(std::byte* dst, const std::byte* src, std::size_t size) {
  if (size > 64 || size < 4) {
    std::memcpy(dst, src, size);
  } else if (size >= 32) {
    copy_ends<32>(dst, src, size);
  } else if (size >= 16) {
    copy_ends<16>(dst, src, size);
  } else if (size >= 8) {
    copy_ends<8>(dst, src, size);
  } else {
    copy_ends<4>(dst, src, size);
  }
}

// `dst` is aligned to a line. While it copies, it prefetches as many lines of `ahead`.
using line_copier = void (*)(std::byte* dst, const std::byte* src, std::size_t lines, address ahead);

#ifdef CBX_STREAMING_STORES
[[gnu::target("avx512f")]] void stream_avx512(std::byte* dst, const std::byte* src, std::size_t lines,
                                              address ahead) {
  for (std::size_t at = 0; at < lines * cache_line; at += cache_line) {
    __builtin_prefetch(pointer_to(ahead + at), 0, 2);
    _mm512_stream_si512(reinterpret_cast<__m512i*>(dst + at), _mm512_loadu_si512(src + at));
  }
}

[[gnu::target("avx2")]] void stream_avx2(std::byte* dst, const std::byte* src, std::size_t lines,
                                         address ahead) {
  for (std::size_t at = 0; at < lines * cache_line; at += cache_line) {
    __builtin_prefetch(pointer_to(ahead + at), 0, 2);
    const auto* from = reinterpret_cast<const __m256i*>(src + at);
    auto* to = reinterpret_cast<__m256i*>(dst + at);
    _mm256_stream_si256(to, _mm256_loadu_si256(from));
    _mm256_stream_si256(to + 1, _mm256_loadu_si256(from + 1));
  }
}

line_copier best_line_copier() {
  static const line_copier best = __builtin_cpu_supports("avx512f") ? stream_avx512
                                  : __builtin_cpu_supports("avx2")  ? stream_avx2
                                                                    : nullptr;
  return best;
}

void drain_stores() { _mm_sfence(); }
#else
line_copier best_line_copier() { return nullptr; }
void drain_stores() {}
#endif

// `next` is the source of the copy that follows.
void copy_streaming(line_copier copy_lines, std::byte* dst, const std::byte* src, std::size_t size,
                    address next) {
  constexpr std::size_t lead = 4 * kib / cache_line;
  const std::size_t head = (0 - address_of(dst)) % cache_line;
  const std::size_t lines = (size - head) / cache_line;
  const std::size_t early = lines > lead ? lines - lead : 0;
  const std::size_t middle = head + early * cache_line;
  const std::size_t tail = head + lines * cache_line;
  copy_cached(dst, src, head);
  copy_lines(dst + head, src + head, early, address_of(src) + head + lead * cache_line);
  copy_lines(dst + middle, src + middle, lines - early, next);
  copy_cached(dst + tail, src + tail, size - tail);
}

void prefetch(const chunk& one) {
  for (std::size_t at = 0; at < std::min(one.size, prefetch_bytes); at += cache_line) {
    __builtin_prefetch(pointer_to(address_of(one.src) + at), 0);
    __builtin_prefetch(pointer_to(address_of(one.dst) + at), 1);
  }
}

}  // namespace

void copy_on_host(chunk_span copies, stores how) noexcept {
  const line_copier copy_lines = how == stores::streaming ? best_line_copier() : nullptr;
  const std::size_t last = copies.size() - 1;
  for (std::size_t i = 0; i < copies.size(); ++i) {
    const std::size_t size = copies[i].size;
    auto* const dst = static_cast<std::byte*>(copies[i].dst);
    const auto* const src = static_cast<const std::byte*>(copies[i].src);
    if (src == nullptr) {
      std::memset(dst, 0, size);
    } else if (copy_lines != nullptr && size >= streaming_from) {
      copy_streaming(copy_lines, dst, src, size, address_of(copies[std::min(i + 1, last)].src));
    } else {
      // About a kilobyte ahead.
      prefetch(copies[std::min(i + (size <= 128 ? 12 : size <= 512 ? 3 : 1), last)]);
      copy_cached(dst, src, size);
    }
  }
  if (copy_lines != nullptr) {
    drain_stores();
  }
}

}  // namespace cbx::impl

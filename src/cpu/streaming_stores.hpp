// Non-temporal stores, which bypass the cache. They become ordinary stores on processors other than
// x86-64, and under ThreadSanitizer, which cannot see them.
#pragma once

#include <cstring>

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#include <emmintrin.h>
#define CBX_STREAMING_STORES 1
#endif

namespace cbx::impl {

#ifdef CBX_STREAMING_STORES
// Copies 16 bytes. Both pointers are aligned to 16.
inline void stream_word(void* dst, const void* src) {
  _mm_stream_si128(static_cast<__m128i*>(dst), *static_cast<const __m128i*>(src));
}

// Makes such stores visible to other threads and to devices.
inline void drain_stores() { _mm_sfence(); }
#else
inline void stream_word(void* dst, const void* src) { std::memcpy(dst, src, 16); }
inline void drain_stores() {}
#endif

}  // namespace cbx::impl

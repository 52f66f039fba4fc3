// The handler of the built-in kernel. Part of <cbx/ring.cuh>.
#pragma once

#include <cbx/ring/call.hpp>

namespace cbx {
namespace ring_detail {

// One thread's part of a range: every `stride`th element from `first` on.
struct share {
  std::uint32_t first;
  std::uint32_t stride;
};

CBX_RING_ANYWHERE share share_of(const ring_call& call) { return {call.thread(), call.threads()}; }

CBX_RING_ANYWHERE void fill_range(share part, char* dst, word pattern, std::size_t begin,
                                  std::size_t end) {
  for (std::size_t at = begin + part.first; at < end; at += part.stride) {
    dst[at] = static_cast<char>(pattern >> at % sizeof pattern * 8);
  }
}

#ifdef __CUDA_ARCH__
// Both sides are aligned for a Unit.
template <class Unit>
__device__ void copy_units(share part, char* dst, const char* src, std::size_t count) {
  constexpr unsigned in_flight = 4;  // a read across the bus takes over a microsecond
  auto* const to = reinterpret_cast<Unit*>(dst);
  const auto* const from = reinterpret_cast<const Unit*>(src);
#pragma unroll 1
  for (std::size_t at = part.first; at < count; at += in_flight * part.stride) {
    Unit held[in_flight] = {};
    for (unsigned k = 0; k < in_flight; ++k) {
      if (at + k * part.stride < count) {
        held[k] = from[at + k * part.stride];
      }
    }
    for (unsigned k = 0; k < in_flight; ++k) {
      if (at + k * part.stride < count) {
        to[at + k * part.stride] = held[k];
      }
    }
  }
}

// Splits a range into whole aligned units and the bytes on either side of them.
struct split {
  std::size_t begin;
  std::size_t units;
  std::size_t end;

  __device__ split(const void* start, std::size_t size, std::size_t unit) {
    const std::size_t misfit = (0 - reinterpret_cast<std::uintptr_t>(start)) % unit;
    begin = misfit < size ? misfit : size;
    units = (size - begin) / unit;
    end = begin + units * unit;
  }
};

// The two sides are equally far from a Unit's alignment.
template <class Unit>
__device__ void copy_as(share part, char* dst, const char* src, std::size_t size) {
  const split parts(dst, size, sizeof(Unit));
  copy_units<char>(part, dst, src, parts.begin);
  copy_units<Unit>(part, dst + parts.begin, src + parts.begin, parts.units);
  copy_units<char>(part, dst + parts.end, src + parts.end, size - parts.end);
}

// These two are out of line, since a handler is compiled into its kernel three times.
inline __device__ __noinline__ void copy_bytes(share part, char* dst, const char* src,
                                               std::size_t size) {
  const auto skew = reinterpret_cast<std::uintptr_t>(dst) - reinterpret_cast<std::uintptr_t>(src);
  if (skew % sizeof(uint4) == 0) {
    copy_as<uint4>(part, dst, src, size);
  } else if (skew % sizeof(unsigned) == 0) {
    copy_as<unsigned>(part, dst, src, size);
  } else {
    copy_units<char>(part, dst, src, size);
  }
}

inline __device__ __noinline__ void fill_bytes(share part, char* dst, word pattern,
                                               std::size_t size) {
  const split parts(dst, size, sizeof(ulonglong2));
  const unsigned turn = parts.begin % sizeof pattern * 8;
  const word turned = pattern >> turn | pattern << (64 - turn) % 64;
  auto* const units = reinterpret_cast<ulonglong2*>(dst + parts.begin);
  for (std::size_t at = part.first; at < parts.units; at += part.stride) {
    units[at] = {turned, turned};
  }
  fill_range(part, dst, pattern, 0, parts.begin);
  fill_range(part, dst, pattern, parts.end, size);
}
#else
inline void copy_bytes(share /*whole*/, char* dst, const char* src, std::size_t size) {
  if (size != 0) {
    std::memcpy(dst, src, size);
  }
}

inline void fill_bytes(share whole, char* dst, word pattern, std::size_t size) {
  fill_range(whole, dst, pattern, 0, size);
}
#endif

CBX_RING_ANYWHERE std::uint32_t echo(ring_call& call) {
  if (!call.wants_result()) {
    return ring_outcome::done;
  }
  call.mark_reply_only();
  void* const to = call.reply(call.size());
  if (to == nullptr) {
    return ring_outcome::result_too_long;
  }
  if (call.size() > short_size) {
    // Both sides are padded, so no odd bytes need a trip of their own.
    copy_bytes(share_of(call), static_cast<char*>(to), static_cast<const char*>(call.payload()),
               (call.size() + granule - 1) / granule * granule);
  } else if (call.thread() == 0) {
    const auto* const from = static_cast<const word*>(call.payload());
    // Past a payload's last granule lies the next command's.
    const word held[] = {call.size() > 0 ? from[0] : 0, call.size() > 0 ? from[1] : 0,
                         call.size() > granule ? from[2] : 0};
    for (unsigned k = 0; k < short_words; ++k) {
      static_cast<word*>(to)[k] = held[k];
    }
  }
  return ring_outcome::done;
}

// The layouts of cbx_chunk and cbx_ring_fill.
struct copy_order {
  char* dst;
  const char* src;
  std::size_t size;
};

struct fill_order {
  char* dst;
  word pattern;
  std::size_t size;
};

CBX_RING_ANYWHERE bool is_range(const void* start, std::size_t size) {
  return size == 0 || (start != nullptr && size <= ~reinterpret_cast<std::uintptr_t>(start));
}

}  // namespace ring_detail

// Runs CBX_RING_ECHO, CBX_RING_COPY and CBX_RING_FILL. A handler can pass it the opcodes that it
// does not know itself; those below 256 are kept for cbx.
struct ring_builtins {
  static constexpr std::uint32_t echo = 1;
  static constexpr std::uint32_t copy = 2;
  static constexpr std::uint32_t fill = 3;

  CBX_RING_ANYWHERE std::uint32_t operator()(ring_call& call) const {
    using ring_detail::is_range;
    if (call.opcode() == echo) {
      return ring_detail::echo(call);
    }
    if (call.opcode() == copy) {
      ring_detail::copy_order order{};
      if (!call.read(order) || !is_range(order.dst, order.size) ||
          !is_range(order.src, order.size)) {
        return ring_outcome::bad_payload;
      }
      copy_bytes(ring_detail::share_of(call), order.dst, order.src, order.size);
      return ring_outcome::done;
    }
    if (call.opcode() == fill) {
      ring_detail::fill_order order{};
      if (!call.read(order) || !is_range(order.dst, order.size)) {
        return ring_outcome::bad_payload;
      }
      fill_bytes(ring_detail::share_of(call), order.dst, order.pattern, order.size);
      return ring_outcome::done;
    }
    return ring_outcome::unknown_opcode;
  }
};

}  // namespace cbx

#include "classify/scan.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

// Bounds on a chunk's three fields, each from `low` to `high`, all below 2^63.
struct bounds {
  std::array<std::uint64_t, 3> low;
  std::array<std::uint64_t, 3> high;
};

// Accepts `scan_group_chunks` chunks at a time, while all of them are in bounds. The list is read
// as plain 64-bit words, so three vectors hold a whole number of chunks, and each lane always meets
// the same field.
template <class Vector>
[[gnu::always_inline]] inline void take_groups(stretch& taken, const chunk* end,
                                               const bounds& allowed) {
  constexpr std::size_t lanes = sizeof(Vector) / sizeof(std::uint64_t);
  Vector low[3]{};
  Vector high[3]{};
  Vector total[3]{};
  for (std::size_t i = 0; i < 3 * lanes; ++i) {
    low[i / lanes][i % lanes] = allowed.low[i % 3];
    high[i / lanes][i % lanes] = allowed.high[i % 3];
  }
  const chunk* at = taken.end;
  for (; end - at >= tuning::scan_group_chunks; at += tuning::scan_group_chunks) {
    Vector outside{};
    Vector sum[3]{};
    for (std::size_t first = 0; first < tuning::scan_group_chunks; first += lanes) {
      for (std::size_t i = 0; i < 3; ++i) {
        const address words = address_of(at + first) + i * sizeof(Vector);
        __builtin_prefetch(pointer_to(words + 4 * kib), 0, 2);
        Vector fields;
        std::memcpy(&fields, pointer_to(words), sizeof fields);
        outside |= (fields - low[i]) | (high[i] - fields);
        sum[i] += fields;
      }
    }
    std::uint64_t signs = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      signs |= outside[lane];
    }
    if (signs >> 63 != 0) {
      break;
    }
    for (std::size_t i = 0; i < 3; ++i) {
      total[i] += sum[i];
    }
  }
  taken.end = at;
  for (std::size_t i = 2; i < 3 * lanes; i += 3) {
    taken.bytes += total[i / lanes][i % lanes];
  }
}

using group_taker = void (*)(stretch&, const chunk*, const bounds&);

void take_portably(stretch& taken, const chunk* end, const bounds& allowed) {
  take_groups<std::uint64_t __attribute__((vector_size(16)))>(taken, end, allowed);
}

#ifdef __x86_64__
[[gnu::hot]] [[gnu::target("avx2")]] void take_avx2(stretch& taken, const chunk* end,
                                                    const bounds& allowed) {
  take_groups<std::uint64_t __attribute__((vector_size(32)))>(taken, end, allowed);
}

// AVX-512 is no faster here.
group_taker best_taker() { return __builtin_cpu_supports("avx2") ? take_avx2 : take_portably; }
#else
group_taker best_taker() { return take_portably; }
#endif

// Sets the bounds of a pointer field to where a chunk of at most `largest` bytes may start. Returns
// false if there is no such place.
bool bound_field(bounds& allowed, std::size_t field, const window& known, std::size_t largest) {
  constexpr std::uint64_t ceiling = INT64_MAX;
  const address begin = std::max(known.paged ? known.solid_begin : 0, known.begin);
  const address end = std::min(known.paged ? known.solid_end : known.begin + known.size, ceiling);
  const std::size_t needed = known.paged ? 1 : largest;
  allowed.low[field] = begin;
  allowed.high[field] = end - needed;
  return largest < ceiling && begin < end && end - begin >= needed;
}

template <bool DstPaged, bool SrcPaged>
void take_each(stretch& taken, const chunk* end, const window& to_window,
               const window& from_window) {
  // Copies, which the compiler keeps in registers.
  const window dst = to_window;
  const window src = from_window;
  stretch mine = taken;
  for (; mine.end != end; ++mine.end) {
    const address to = address_of(mine.end->dst);
    const address from = address_of(mine.end->src);
    const std::size_t size = mine.end->size;
    if (!dst.holds(to, size) || !src.holds(from, size) || (DstPaged && !dst.pages(to)) ||
        (SrcPaged && !src.pages(from))) {
      break;
    }
    mine.bytes += size;
    mine.largest = std::max(mine.largest, size);
  }
  taken = mine;
}

}  // namespace

[[gnu::hot]] stretch scan(const chunk* at, const chunk* end, const window& dst, const window& src) {
  stretch taken{at, 0, 0};
  // Vector code tests each chunk as if it were the largest so far, so it can reject a good one.
  // Scalar code then tests the next `careful` chunks exactly. That number doubles each time that
  // the vector code gets nowhere.
  for (std::ptrdiff_t careful = tuning::scan_group_chunks; taken.end != end;) {
    const chunk* const stop = taken.end + std::min(careful, end - taken.end);
    if (dst.paged) {
      src.paged ? take_each<true, true>(taken, stop, dst, src)
                : take_each<true, false>(taken, stop, dst, src);
    } else {
      src.paged ? take_each<false, true>(taken, stop, dst, src)
                : take_each<false, false>(taken, stop, dst, src);
    }
    if (taken.end != stop) {
      break;
    }
    bounds allowed{{0, 0, 1}, {0, 0, taken.largest}};
    if (end - stop >= tuning::scan_group_chunks && bound_field(allowed, 0, dst, taken.largest) &&
        bound_field(allowed, 1, src, taken.largest)) {
      best_taker()(taken, end, allowed);
    }
    careful = taken.end == stop ? 2 * careful : tuning::scan_group_chunks;
  }
  return taken;
}

void shared_scan::scan(chunk_span chunks, const window& dst, const window& src,
                       const worker_team& workers) {
  chunks_ = chunks;
  dst_ = dst;
  src_ = src;
  const std::size_t count = divide_up(chunks.size(), tuning::scan_part_chunks);
  parts_.clear();
  parts_.settle(parts_.room(count) + count);
  const auto scan_parts = [](const void* data, std::size_t first, std::size_t last) noexcept {
    const auto& self = *static_cast<const shared_scan*>(data);
    const chunk* const end = self.chunks_.data() + self.chunks_.size();
    for (std::size_t part = first; part < last; ++part) {
      const chunk* const at = &self.chunks_[part * tuning::scan_part_chunks];
      self.parts_.data()[part] =
          impl::scan(at, at + std::min(tuning::scan_part_chunks, end - at), self.dst_, self.src_);
    }
  };
  workers.run({scan_parts, this, count, chunks.size_bytes()},
              count > 1 ? workers.count_for(chunks.size(), 0) : 0);
}

}  // namespace cbx::impl

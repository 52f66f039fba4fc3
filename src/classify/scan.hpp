// The loop that most chunks of most lists go through: how far a list stays inside known memory.
#pragma once

#include "classify/pointer_cache.hpp"
#include "core/tuning.hpp"
#include "cpu/thread_pool.hpp"
#include "describe/access.hpp"

namespace cbx::impl {

// Addresses that are known to be reached in one way.
struct window {
  address begin = 0;
  std::size_t size = 0;
  access_mode how = access_mode::device;
  // Pageable memory has no range: a chunk must start on a page that `pages` knows. All pages from
  // `solid_begin` to `solid_end` are such.
  bool paged = false;
  pointer_cache::page_test pages{};
  address solid_begin = 0;
  address solid_end = 0;

  // False for an empty range.
  [[nodiscard]] bool holds(address at, std::size_t bytes) const {
    const std::size_t offset = at - begin;
    return offset < size && bytes - 1 < size - offset;
  }
};

struct stretch {
  const chunk* end;
  std::size_t bytes;
  std::size_t largest;
};

stretch scan(const chunk* at, const chunk* end, const window& dst, const window& src);

// Scans each part of a list on its own, with the workers: one core reads a list that its cache
// does not hold at a third of the speed.
class shared_scan {
 public:
  void scan(chunk_span chunks, const window& dst, const window& src, const worker_team& workers);

  // How far a part stayed inside the windows, and how those are reached.
  [[nodiscard]] stretch of_part(std::size_t part) const { return parts_.data()[part]; }
  [[nodiscard]] access_mode dst() const { return dst_.how; }
  [[nodiscard]] access_mode src() const { return src_.how; }

 private:
  chunk_span chunks_;
  window dst_;
  window src_;
  buffer<stretch> parts_;
};

}  // namespace cbx::impl

// The classifier's fast path, which most chunks of most lists take. It finds how far a list stays
// inside memory that has already been looked up, without asking the driver.
#pragma once

#include "classify/pointer_cache.hpp"
#include "core/tuning.hpp"
#include "cpu/thread_pool.hpp"
#include "describe/access.hpp"

namespace cbx::impl {

// A range of addresses that are known to have one access mode.
struct window {
  address begin = 0;
  std::size_t size = 0;
  access_mode how = access_mode::device;
  // Set for pageable memory, which has no range. A chunk must then start on a page that `pages`
  // accepts. It accepts every page from `solid_begin` to `solid_end`.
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

// The chunks that a scan accepted: where they end, their total size, and the largest size.
struct stretch {
  const chunk* end;
  std::size_t bytes;
  std::size_t largest;
};

// Accepts chunks from `at` on, until one does not lie inside the two windows.
stretch scan(const chunk* at, const chunk* end, const window& dst, const window& src);

// Shares the scan of a long list among the workers, a part each. One core alone reads a list that
// is not in its cache at a third of the speed.
class shared_scan {
 public:
  void scan(chunk_span chunks, const window& dst, const window& src, const worker_team& workers);

  // How far a part stayed inside the windows, and the access modes of those windows.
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

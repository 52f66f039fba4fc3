// The slow checks behind CBX_FLAG_CHECK.
#pragma once

#include <vector>

#include "classify/pointer_cache.hpp"
#include "core/error.hpp"
#include "describe/request.hpp"

namespace cbx::impl {

// Refuses a range that is not wholly of the promised space, or runs past its device allocation.
void check_promise(address begin, std::size_t size, role which, space promise, int device,
                   pointer_cache& map, const item& owner);

// Collects ranges, none empty or wrapping, and refuses overlapping destinations, a destination that
// overlaps a source, and a source inside `fresh`.
class overlap_check {
 public:
  explicit overlap_check(const char* noun) : noun_(noun) {}

  void add(role which, address begin, std::size_t size, std::size_t owner);
  void finish(const request& asked);

 private:
  struct range {
    address begin;
    address end;
    std::uint32_t owner;
    role which;
  };

  const char* noun_;
  std::vector<range> ranges_;
};

void check_chunks(chunk_span chunks, const request& asked, int device, pointer_cache& map);

}  // namespace cbx::impl

// A *group* is the chunks of a call whose destinations have one access mode, and whose sources have
// one too. The classifier makes groups, and the planner turns them into steps.
#pragma once

#include <algorithm>

#include "describe/access.hpp"

namespace cbx::impl {

// A group has no empty chunk.
struct group {
  access_mode dst;
  access_mode src;
  chunk_span chunks;
  std::size_t bytes;
  std::size_t largest;  // no chunk is larger
};

inline group group_of(access_mode dst, access_mode src, chunk_span chunks) {
  group result{dst, src, chunks, 0, 0};
  for (const chunk& one : chunks) {
    result.bytes += one.size;
    result.largest = std::max(result.largest, one.size);
  }
  return result;
}

// Says where allocations and registrations end. No driver copy may cross such an end.
class boundaries {
 public:
  // `last_address` for memory that has no end.
  virtual address end_of(address at) = 0;

 protected:
  ~boundaries() = default;
};

// How many bytes from the start of a chunk one driver copy can take. Staging has no boundaries.
inline std::size_t unbroken_size(boundaries& limits, access_mode dst, access_mode src,
                                 const chunk& one) {
  const auto room = [&](access_mode how, const void* at) {
    return is_staged(how) ? SIZE_MAX : limits.end_of(address_of(at)) - address_of(at);
  };
  return std::min(room(dst, one.dst), room(src, one.src));
}

}  // namespace cbx::impl

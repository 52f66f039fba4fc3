// What the memory of a copy is. The engine would accept far more, but not as the driver does.
#pragma once

#include <map>

#include "preload/copies.hpp"

namespace cbx::impl::preload {

// The space of a side's first byte, by the cheapest question. Unknown for an array.
space space_at(const side& of);

enum class pageable_side : std::uint8_t { neither, dst, src };

// Which side of a copy looks pageable, of those that are of interest, by the fewest questions. The
// other side is not checked.
pageable_side find_pageable_side(const box& copy, bool ask_src, bool ask_dst);

// Finds the memory that cbx may take in one context. Answers are remembered, so it lasts one call.
class plain_memory {
 public:
  plain_memory(CUcontext context, CUdevice ordinal) : context_(context), ordinal_(ordinal) {}

  // Pageable, pinned or device, if all of the side is plainly that and what the call says it is.
  // Otherwise unknown: an array, managed memory, that of another device or context, memory marked
  // for synchronous operations, or a range that runs past its allocation.
  space space_of(const box& copy, const side& of);

  // Whether a copy lies in the same two allocations as the last one that was asked about.
  [[nodiscard]] bool is_as_before(address dst, address src, std::size_t size) const {
    const auto holds = [&](const region& known, address at) {
      return at >= known.begin && at < known.end && size <= known.end - at;
    };
    return size != 0 && holds(last_dst_, dst) && holds(last_src_, src);
  }

 private:
  region ask(address at) const;
  const region& region_of(address at, region& last);

  CUcontext context_;
  CUdevice ordinal_;
  std::map<address, region> by_end_;
  region last_dst_;
  region last_src_;
};

}  // namespace cbx::impl::preload

// Checks each chunk's pointers and bounds, and sorts the chunks into groups for the planner.
#pragma once

#include <array>

#include "engine/side_finder.hpp"

namespace cbx::impl {

class classifier {
 public:
  // The groups refer to the caller's list where they can, and else to this object. `stream` is
  // given if the list is about to be queued there, outside a capture.
  std::span<const group> classify(chunk_span chunks, const request& asked,
                                  const access_rules& rules, const capabilities& caps,
                                  address_map& map, std::optional<cbx_stream> stream,
                                  const helping_hands& help);

  // The driver itself called each source that is read during the call pageable.
  [[nodiscard]] bool sources_proved_pageable() const { return proved_pageable_; }
  [[nodiscard]] std::size_t memory() const;

 private:
  static constexpr std::size_t most_groups = side_count * side_count;

  void add(side dst, side src, chunk_span chunks, std::size_t bytes, std::size_t largest,
           bool borrowed);
  void add_slowly(const chunk& whole, std::size_t index, side_finder& dst, side_finder& src);

  std::array<group, most_groups> groups_{};
  std::array<buffer<chunk>, most_groups> copies_;  // a group's chunks, unless they are borrowed
  allocation_survey survey_;
  shared_scan ahead_;
  std::size_t count_ = 0;
  bool proved_pageable_ = false;
};

}  // namespace cbx::impl

// Checks each chunk's pointers and bounds, and sorts the chunks into groups for the planner.
#pragma once

#include <array>

#include "core/error.hpp"
#include "engine/address_map.hpp"
#include "engine/request.hpp"
#include "engine/scan.hpp"
#include "engine/survey.hpp"

namespace cbx::impl {

// Finds out how one side of a list's items is reached, from the promise or from the driver.
class side_finder {
 public:
  side_finder(address_map& map, role which, const request& asked, const access_rules& rules,
              const capabilities& caps, page_trust trust)
      : map_(map),
        which_(which),
        promise_(asked.promise(which)),
        rules_(rules),
        caps_(caps),
        trust_(trust) {}

  // Refuses a null pointer, a range that wraps or runs past its device allocation, and what a graph
  // cannot hold. Returns how many of the bytes from `done` on are reached in the way of `current`.
  std::size_t find(address begin, std::size_t size, std::size_t done, const item& owner);

  // A long list is taken in parts. Where a part's chunks keep jumping between allocations, the
  // `rest` of it is checked in one go, and `current` then holds all of it.
  void start_part(std::size_t chunks);
  void consider_survey(chunk_span rest, allocation_survey& survey);

  [[nodiscard]] const window& current() const { return window_; }
  [[nodiscard]] page_trust trust() const { return trust_; }
  [[nodiscard]] bool staged_pinned_memory() const { return staged_pinned_; }

 private:
  void look_up(address at, std::size_t size, const item& owner);
  void note_pageable(address at);

  address_map& map_;
  role which_;
  space promise_;
  const access_rules& rules_;
  const capabilities& caps_;
  page_trust trust_;
  window window_;
  std::size_t look_ups_ = 0;
  std::size_t left_at_count_ = 0;  // chunks of the part, when `look_ups_` was last zero
  bool surveyed_ = false;
  bool continues_ = false;
  bool staged_pinned_ = false;
};

class classifier {
 public:
  // The groups refer to the caller's list where they can, and else to this object.
  std::span<const group> classify(chunk_span chunks, const request& asked,
                                  const access_rules& rules, const capabilities& caps,
                                  address_map& map);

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
  std::size_t count_ = 0;
  bool proved_pageable_ = false;
};

}  // namespace cbx::impl

#pragma once

#include <array>
#include <optional>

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

  // Lets one pageable address stand for its whole mapping, registrations included. For sources that
  // are read in stream order if pinned, that needs a stream with nothing before them.
  void trust_mappings(std::optional<cbx_stream> must_be_idle) {
    by_mappings_ = true;
    must_be_idle_ = must_be_idle;
  }

  // A long list is taken in parts. Where a part's chunks keep jumping between allocations, the
  // `rest` of it is checked in one go, and `current` then holds all of it.
  void start_part(std::size_t chunks);
  void consider_survey(chunk_span rest, allocation_survey& survey);

  [[nodiscard]] const window& current() const { return window_; }
  [[nodiscard]] page_trust trust() const { return trust_; }
  [[nodiscard]] bool staged_pinned_memory() const { return staged_pinned_; }

 private:
  region region_at(address at);
  void look_up(address at, std::size_t size, const item& owner);
  void note_pageable(address at);

  address_map& map_;
  role which_;
  space promise_;
  const access_rules& rules_;
  const capabilities& caps_;
  page_trust trust_;
  window window_;
  bool by_mappings_ = false;
  std::optional<cbx_stream> must_be_idle_;
  std::size_t pageable_look_ups_ = 0;
  std::size_t mappings_asked_ = 0;
  std::array<region, 8> mappings_;
  std::size_t look_ups_ = 0;
  std::size_t left_at_count_ = 0;  // chunks of the part, when `look_ups_` was last zero
  bool surveyed_ = false;
  bool continues_ = false;
  bool staged_pinned_ = false;
};

}  // namespace cbx::impl

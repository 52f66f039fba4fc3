// Finds the access mode of each range on one side of a list, from the caller's promise or from the
// driver, and checks its bounds.
#pragma once

#include <array>
#include <optional>

#include "classify/bulk_bounds.hpp"
#include "classify/pointer_cache.hpp"
#include "classify/scan.hpp"
#include "core/error.hpp"
#include "describe/request.hpp"

namespace cbx::impl {

class access_resolver {
 public:
  access_resolver(pointer_cache& map, role which, const request& asked, const access_rules& rules,
                  page_trust trust)
      : map_(map),
        which_(which),
        promise_(asked.promise(which)),
        rules_(rules),

        trust_(trust) {}

  // Refuses a null pointer, a range that wraps or runs past its device allocation, and what a graph
  // cannot hold. Returns how many of the bytes from `done` on are reached in the way of `current`.
  std::size_t find(address begin, std::size_t size, std::size_t done, const item& owner);

  // Lets one pageable address stand for its whole mapping, registrations included. For sources that
  // are read in stream order if pinned, that needs a stream with nothing before them.
  void trust_vmas(std::optional<cbx_stream> must_be_idle) {
    by_vmas_ = true;
    must_be_idle_ = must_be_idle;
  }

  // A long list is taken in parts. Where a part's chunks keep jumping between allocations, the
  // `rest` of it is checked in one go, and `current` then holds all of it.
  void start_part(std::size_t chunks);
  void consider_bulk_check(chunk_span rest, bulk_bounds& bulk);

  [[nodiscard]] const window& current() const { return window_; }
  [[nodiscard]] page_trust trust() const { return trust_; }
  [[nodiscard]] bool staged_pinned_memory() const { return staged_pinned_; }

 private:
  region region_at(address at);
  void look_up(address at, std::size_t size, const item& owner);
  void note_pageable(address at);

  pointer_cache& map_;
  role which_;
  space promise_;
  const access_rules& rules_;

  page_trust trust_;
  window window_;
  region found_;  // by the last look-up
  bool by_vmas_ = false;
  std::optional<cbx_stream> must_be_idle_;
  std::size_t pageable_look_ups_ = 0;
  std::size_t vmas_asked_ = 0;
  std::array<region, 8> vmas_;
  std::size_t look_ups_ = 0;
  std::size_t left_at_count_ = 0;  // chunks of the part, when `look_ups_` was last zero
  bool bulk_checked_ = false;

  bool staged_pinned_ = false;
};

}  // namespace cbx::impl

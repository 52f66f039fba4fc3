// Finds the access mode (see describe/access.hpp) of a list's destinations, or of its sources, and
// checks their bounds. It believes the caller's promise of a memory space, and otherwise asks the
// driver.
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

  // Looks up the range from byte `done` on, and makes `current` describe it. Returns how many of
  // the remaining bytes have that access mode. Refuses a null pointer, a range that wraps or runs
  // past its device allocation, and an access that a graph cannot capture.
  std::size_t find(address begin, std::size_t size, std::size_t done, const item& owner);

  // From now on one pageable address stands for its whole virtual memory area (see vma.hpp). Pinned
  // memory that is registered inside that area is then taken for pageable, and read during the
  // call. If it should be read in stream order, that is right only in an idle stream: pass the
  // stream as `must_be_idle`.
  void trust_vmas(std::optional<cbx_stream> must_be_idle) {
    by_vmas_ = true;
    must_be_idle_ = must_be_idle;
  }

  // A long list is classified in parts. If the chunks of a part keep jumping between allocations,
  // `consider_bulk_check` checks the `rest` of the part at once. If that passes, `current` accepts
  // every address until the next part starts.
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
  region found_;  // the result of the last look-up
  bool by_vmas_ = false;
  std::optional<cbx_stream> must_be_idle_;
  std::size_t pageable_look_ups_ = 0;
  std::size_t vmas_asked_ = 0;
  std::array<region, 8> vmas_;
  std::size_t look_ups_ = 0;
  std::size_t left_at_count_ = 0;  // chunks left in the part when `look_ups_` was last zero
  bool bulk_checked_ = false;

  bool staged_pinned_ = false;
};

}  // namespace cbx::impl

// Classifies a list: it checks each chunk's pointers and bounds, and sorts the chunks into groups
// (see describe/group.hpp) for the planner.
#pragma once

#include <array>

#include "classify/access_resolver.hpp"

namespace cbx::impl {

class classifier {
 public:
  // The groups refer to the caller's list where they can, and else to this object. `stream` is
  // given if the list is about to be queued there, outside a capture.
  std::span<const group> classify(chunk_span chunks, const item_names& names, const request& asked,
                                  const access_rules& rules, pointer_cache& map,
                                  std::optional<cbx_stream> stream, const worker_team& workers);

  // Whether the driver was asked about every source that is read during the call, and called each
  // one pageable. Only such a source may be handed to the driver as it is.
  [[nodiscard]] bool sources_proved_pageable() const { return proved_pageable_; }
  // The total size of the last list.
  [[nodiscard]] std::size_t bytes() const {
    std::size_t total = 0;
    for (const group& one : std::span(groups_).first(count_)) {
      total += one.bytes;
    }
    return total;
  }
  [[nodiscard]] std::size_t memory() const;

 private:
  static constexpr std::size_t most_groups = access_mode_count * access_mode_count;

  void add(access_mode dst, access_mode src, chunk_span chunks, std::size_t bytes,
           std::size_t largest, bool borrowed);
  void add_slowly(const chunk& whole, const item& owner, access_resolver& dst,
                  access_resolver& src);

  std::array<group, most_groups> groups_{};
  std::array<buffer<chunk>, most_groups> copies_;  // for groups that cannot use the caller's list
  bulk_bounds bulk_;
  shared_scan ahead_;
  std::size_t count_ = 0;
  std::size_t most_used_ = 0;  // of `copies_`
  bool proved_pageable_ = false;
};

}  // namespace cbx::impl

// A *request* is a call's cbx_options, checked and combined with the settings.
#pragma once

#include <cstdint>

#include "core/config.hpp"
#include "describe/access.hpp"

namespace cbx::impl {

inline constexpr std::size_t most_items = std::size_t{1} << 28;

struct request {
  order when = order::automatic;
  space dst_promise = space::unknown;  // the spaces that the caller vouches for, if any
  space src_promise = space::unknown;
  route preferred = route::automatic;
  bool check = false;
  bool kernel = true;
  address fresh_begin = 0;
  address fresh_end = 0;

  bool operator==(const request&) const = default;

  [[nodiscard]] space promise(role which) const {
    return which == role::dst ? dst_promise : src_promise;
  }

  // Views and indexed tensors ignore `fresh`. Their rows are planned in several steps, and a gap in
  // one step may be a row of another.
  [[nodiscard]] request without_fresh() const {
    request rest = *this;
    rest.fresh_begin = rest.fresh_end = 0;
    return rest;
  }

  // This request with the settings applied.
  [[nodiscard]] request under(const config& settings) const {
    request joined = *this;
    joined.check = check || settings.check;
    joined.kernel = kernel && settings.kernel;
    joined.preferred = preferred == route::automatic ? settings.preferred_route : preferred;
    return joined;
  }
};

// Refuses an unknown enum or flag, and a `fresh` that is no range.
request make_request(const cbx_options& options);

// Refuses a list that is null or too long.
void check_list(const void* items, std::size_t count, const char* name);

}  // namespace cbx::impl

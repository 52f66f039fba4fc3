#pragma once

#include <cbx/cbx.h>

#include "support/catch.hpp"
#include "support/copy_list.hpp"
#include "support/graph.hpp"

namespace cbx::test {

using sizes = std::vector<std::size_t>;

inline constexpr std::uint64_t no_chunk = UINT64_MAX;

inline bool has_route(std::uint32_t route) { return (capabilities().routes & bit(route)) != 0; }

// Has the next call find no staging that earlier tests left, and its kernels loaded.
inline void start_afresh(const stream& in) {
  check_cbx(cbx_trim());
  check_cbx(cbx_warm_up(in));
}

}  // namespace cbx::test

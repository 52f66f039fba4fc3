#pragma once

#include <cbx/cbx.h>

#include "support/catch.hpp"
#include "support/copy_list.hpp"
#include "support/graph.hpp"

namespace cbx::test {

using sizes = std::vector<std::size_t>;

inline constexpr std::uint64_t no_chunk = UINT64_MAX;

// Has the next call find no staging that earlier tests left, and its kernels loaded.
inline void start_afresh(const stream& in) {
  check_cbx(cbx_trim());
  check_cbx(cbx_warm_up(in));
}

}  // namespace cbx::test

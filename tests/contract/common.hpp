#pragma once

#include <cbx/cbx.h>

#include "support/catch.hpp"
#include "support/copy_list.hpp"
#include "support/graph.hpp"

namespace cbx::test {

using sizes = std::vector<std::size_t>;

inline constexpr std::uint64_t no_chunk = UINT64_MAX;

// The contract's table of access orders.
inline bool is_read_before_return(memory source, std::uint32_t order) {
  return (space_of(source) == CBX_SPACE_PAGEABLE && order == CBX_ORDER_AUTO) ||
         (is_host(source) && order == CBX_ORDER_DURING_CALL);
}

inline bool is_filled_before_return(memory destination, std::uint32_t order) {
  return space_of(destination) == CBX_SPACE_PAGEABLE &&
         (order == CBX_ORDER_AUTO || order == CBX_ORDER_DURING_CALL);
}

inline bool has_route(std::uint32_t route) { return (capabilities().routes & bit(route)) != 0; }

// Has the next call find no staging that earlier tests left, and its kernels loaded.
inline void start_afresh(const stream& in) {
  check_cbx(cbx_trim());
  check_cbx(cbx_warm_up(in));
}

}  // namespace cbx::test

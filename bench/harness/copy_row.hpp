// Rows that race one list through cbx and every peer that can move it.
#pragma once

#include "harness/row.hpp"
#include "harness/workload.hpp"

namespace bench {

// A way to call cbx.
struct call {
  const char* name = "cbx";
  bool promised = false;      // gives both spaces
  bool legacy = false;        // on the legacy default stream
  bool single_range = false;  // through cbx_copy_bytes
  uint32_t route = CBX_ROUTE_AUTO;
  uint32_t flags = 0;
};

constexpr call plain_call{};
constexpr call promised_call{.name = "promised", .promised = true};
constexpr call legacy_call{.name = "legacy", .legacy = true};

contender cbx_entry(session& bench, workload& load, const call& how);

// "kernel 1, staged 256 KiB": what a report says, in few words.
std::string routes_text(const cbx_report& report);

// A row with a `judge` also holds each call to at most 5% behind the plain kernel.
row copy_row(const shape& form, std::vector<call> calls, std::function<void(result&)> judge = {});

// At most 1.1 x driver + 1 us, and 1.5 x CUB.
void expect_never_slower(result& out);

// Loads every peer's code, so that a peer that is timed once does not pay for that.
void warm_up_peers(session& bench);

}  // namespace bench

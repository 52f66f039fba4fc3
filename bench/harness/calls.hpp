// The ways to hand a workload to cbx, as contenders: directly, through a plan or as a graph.
#pragma once

#include "harness/workload.hpp"

namespace bench {

struct call {
  const char* name = "cbx";
  bool promised = false;          // gives both spaces
  bool single_range = false;      // through cbx_copy_bytes
  bool device_described = false;  // the list or the indices are in device memory
  bool plan = false;              // the plan is made beforehand, and only its launch is timed
  bool graph = false;             // likewise for a captured graph
  uint32_t route = CBX_ROUTE_AUTO;
  // These are for indexed blocks, and are timed in the linked build alone.
  size_t events = 0;
  bool paired = false;  // each two tensors are one, of shape [2, blocks]
  bool fixed = false;   // the plan has the indices
};

constexpr call plain_call{};
constexpr call promised_call{.name = "promised", .promised = true};
constexpr call plan_call{.name = "plan", .plan = true};
constexpr call graph_call{.name = "graph", .graph = true};
constexpr call device_list_call{.name = "device list", .promised = true, .device_described = true};
constexpr call device_indices_call{.name = "device indices", .device_described = true};
constexpr call with_events(size_t count) { return {.name = "events", .events = count}; }

// The call through one build, on the session's present stream.
contender cbx_entry(session& bench, const library& build, workload& load, const call& how);

// Each call through each build. Graphs are left out where there is no CUDA runtime.
std::vector<contender> cbx_entries(session& bench, workload& load, const std::vector<call>& calls);

// Captures what `queue` puts in `captured`, and gives a function that replays it in `replayed`.
std::function<void()> capture(cbx_stream captured, const std::function<void()>& queue,
                              cbx_stream replayed);

}  // namespace bench

// Coalescing: which chunks form runs. The rule, and its two thresholds, are those of GCC's libgomp.
#pragma once

#include <optional>

#include "planner/chunks.hpp"

namespace cbx::impl {

inline address device_address(const chunk& one, bool upload) {
  return address_of(upload ? one.dst : one.src);
}

struct coalesced {
  chunk_span joined;  // in device-address order
  std::span<const run> runs;
  std::size_t run_bytes = 0;
  chunk_span alone;
};

inline bool can_coalesce(const group& chunks) {
  return (on_device(chunks.dst) && chunks.src == access_mode::during_call) ||
         (on_device(chunks.src) && chunks.dst == access_mode::during_call);
}

// Gives up once the runs and the chunks outside them number more than `most_transfers`. With such a
// limit it also gives up on chunks that are not in device-address order: sorting a chunk costs more
// than a kernel takes to move it. `all` is every group of the call, whose destinations no bridged
// gap may cover.
std::optional<coalesced> coalesce(const group& chunks, std::span<const group> all,
                                  const plan_rules& rules, boundaries& limits,
                                  std::size_t most_transfers, plan& storage);

}  // namespace cbx::impl

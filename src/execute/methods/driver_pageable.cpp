// Small pageable sources go to the driver as they are. It stages them itself, and reads them before
// it returns. This is the only pageable memory of the caller's that the driver is given.
#include "execute/methods.hpp"
#include "execute/stream_queue.hpp"
#include "planner/prices.hpp"

namespace cbx::impl::methods {
namespace {

[[gnu::hot]] bool is_small_and_pageable(const step& work, const plan_rules& rules) {
  return rules.driver_reads_pageable && rules.sources_are_pageable &&
         work.src == access_mode::during_call && work.dst == access_mode::device &&
         work.largest <= tuning::driver_pageable_bytes;
}

[[gnu::hot]] void copy_pageable(stream_queue& out, const step& work) {
  for (std::size_t i = 0; i < work.chunks.size(); ++i) {
    // The driver refuses a source that runs from pageable memory into a registration.
    if (!out.transfer_pageable(work.chunks[i])) {
      out.fall_back(work, work.chunks.subspan(i));
      return;
    }
  }
}

[[gnu::hot]] double pageable_cost(const step& work, const plan_rules& rules) {
  return driver_cost<false>(work, rules) - tuning::staging_us;
}

}  // namespace

constinit const method driver_pageable{
    .summary = "a driver copy for each, straight from pageable memory",
    .reported = route::async,
    .takes = payload::chunks,
    .applies = is_small_and_pageable,
    .cost = pageable_cost,
    .run = copy_pageable,
    .fallback = &driver_copies};

}  // namespace cbx::impl::methods

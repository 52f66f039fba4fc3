// What a call has done so far. It outlives the call's other objects, so that a failure can be
// reported.
#pragma once

#include "core/error.hpp"
#include "core/log.hpp"
#include "planner/explain.hpp"
#include "planner/method.hpp"

namespace cbx::impl {

struct outcome {
  cbx_report report{.struct_size = sizeof(cbx_report),
                    .routes = 0,
                    .transfers = 0,
                    .batch_calls = 0,
                    .kernel_launches = 0,
                    .runs = 0,
                    .coalesced_chunks = 0,
                    .staged_bytes = 0,
                    .failed_chunk = no_item};
  std::uint64_t chunks = 0;  // these two are for the counters
  std::uint64_t bytes = 0;
  bool queued = false;               // or a destination was written
  route current = route::automatic;  // of the step that is running

  // Every step that runs passes through here, so the log and the report cannot disagree.
  void begin(const step& work) {
    current = work.how->reported;
    if (is_logged(CBX_LOG_DEBUG)) [[unlikely]] {
      log(CBX_LOG_DEBUG, "{}", describe(work));
    }
  }

  void note_queued() {
    queued = true;
    report.routes |= bit_of(current);
  }
};

}  // namespace cbx::impl

// The buffers that a call works in.
#pragma once

#include <array>

#include "backend/kernels/uniform.hpp"
#include "classify/chunks.hpp"
#include "classify/pointer_cache.hpp"
#include "core/thread_loan.hpp"
#include "planner/plan.hpp"
#include "planner/waves.hpp"

namespace cbx::impl {

// Half of them are with the workers. A download keeps the others queued for the bus, which two do
// not keep busy: the caller queues only between its own shares of the draining.
inline constexpr std::size_t waves_in_flight = 6;

struct workspace {
  pointer_cache map;
  classifier chunk_classifier;
  plan steps;
  std::array<wave, waves_in_flight> waves;
  buffer<kernels::word_offsets> offsets;  // a table on its way to staging that is still in use

  [[nodiscard]] std::size_t memory() const {
    return map.memory() + chunk_classifier.memory() + steps.memory() +
           waves[0].packs.capacity() * sizeof(chunk);
  }
};

using workspace_loan = thread_loan<workspace>;

}  // namespace cbx::impl

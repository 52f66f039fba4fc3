// The totals behind cbx_counters_get.
#pragma once

#include <cbx/cbx.h>

#include <cstdint>

namespace cbx::impl {

// Adds to one field. The two gauges go down by adding a negated amount.
void count(std::uint64_t cbx_counters::*field, std::uint64_t amount = 1) noexcept;

void count_call(const cbx_report& report, bool failed, std::uint64_t chunks,
                std::uint64_t bytes) noexcept;

cbx_counters read_counters() noexcept;

}  // namespace cbx::impl

// Keeps the process's totals, which cbx_counters_get returns.
#pragma once

#include <cbx/cbx.h>

#include <cstdint>

namespace cbx::impl {

// Adds to one counter. Those that count memory held now go down by adding a negated amount.
void count(std::uint64_t cbx_counters::*field, std::uint64_t amount = 1) noexcept;

void count_call(const cbx_report& report, bool failed, std::uint64_t chunks,
                std::uint64_t bytes) noexcept;

cbx_counters read_counters() noexcept;

}  // namespace cbx::impl

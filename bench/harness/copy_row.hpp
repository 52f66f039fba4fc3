// Rows that race one workload through cbx and its peers on an idle GPU.
#pragma once

#include "harness/calls.hpp"
#include "harness/row.hpp"

namespace bench {

// Races the calls, the given peers, the limit and, beside a small copy, an empty launch.
void race_copy(session& bench, workload& load, const std::vector<call>& calls,
               const std::vector<contender>& peers, result& out);

// With every peer that can move the workload as a list.
row copy_row(const shape& form, const std::vector<call>& calls, judge targets = {});

// With the limit alone, for long lists over which the other peers would take most of the time.
row limit_row(const shape& form, const std::vector<call>& calls, judge targets = {});

}  // namespace bench

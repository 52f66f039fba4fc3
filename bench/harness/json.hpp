// Results as JSON, for bench/plot.py and other programs.
#pragma once

#include "harness/row.hpp"

namespace bench {

std::string json_of(const session& bench, const std::vector<result>& results);

}  // namespace bench

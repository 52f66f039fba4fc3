// A call's cbx_report in words, and where the reports of two builds differ.
#pragma once

#include "harness/row.hpp"

namespace bench {

// "kernel 1, staged 256 KiB": the routes that ran, each with its number of steps.
std::string routes_text(const cbx_report& report);

// The report's numbers, by the names of their fields.
std::vector<std::pair<const char*, uint64_t>> report_fields(const cbx_report& report);

// "routes kernel -> batch, transfers 0 -> 128": from the other build's report of the same call to
// this one's. Empty if they agree, or if there are not two.
std::string report_difference(const result& done, const timing& time);

}  // namespace bench

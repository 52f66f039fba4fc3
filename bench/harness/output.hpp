// Results as text.
#pragma once

#include <cstdio>

#include "harness/row.hpp"

namespace bench {

std::string cpu_name();
std::string driver_name(const session& bench);

void print_machine(std::FILE* to, const session& bench);
void print_result(std::FILE* to, const result& done);

// What was missed, failed or skipped, where the two builds' reports differ, and the totals.
void print_summary(std::FILE* to, const session& bench, const std::vector<result>& results);

// One line on stderr that each call replaces, if stderr is a terminal. "" clears it.
void show_progress(const std::string& line);

}  // namespace bench

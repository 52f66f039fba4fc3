// Results as text and as JSON.
#pragma once

#include <cstdio>

#include "harness/row.hpp"

namespace bench {

void print_machine(std::FILE* to, const session& bench);
void print_result(std::FILE* to, const result& done);
void print_summary(std::FILE* to, const std::vector<result>& results);

std::string json_of(const session& bench, const std::vector<result>& results);

// One line on stderr that each call replaces, if stderr is a terminal. "" clears it.
void show_progress(const std::string& line);

}  // namespace bench

// Runs other programs, for rows that cannot be measured in this one.
#pragma once

#include <string>
#include <vector>

namespace bench {

// The exit status of a program that is not there.
constexpr int program_not_found = 127;

// Runs a program with this one's library and settings, and gives its exit status.
int run_program(const std::vector<std::string>& words, std::string& output);

}  // namespace bench

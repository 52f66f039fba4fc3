// Runs other programs, for rows that cannot be measured in this one.
#pragma once

#include <string>
#include <vector>

namespace bench {

// The exit status of a program that is not there.
constexpr int program_not_found = 127;

struct program_run {
  int status = 0;
  std::string output;
};

// Runs a program with this one's library and settings. One program times the workloads of several
// rows, so it runs only once for the same words and settings.
const program_run& run_program_once(const std::vector<std::string>& words);

}  // namespace bench

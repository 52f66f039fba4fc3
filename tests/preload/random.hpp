#pragma once

#include <cstdint>
#include <set>

namespace program {

// Makes random copy calls, and prints a line for each with all that a program can tell of it. A
// call counts as waiting if it outlasts a short time, or a long one in the `patient` steps.
void run_random(std::uint64_t seed, int steps, const std::set<int>& patient);

}  // namespace program

// A user's kernels, for the tests that need a real GPU. Each runs as one thread.
#include <cstdint>

// The table holds: a value, a factor by reference, a number to scale, and a result.
extern "C" __global__ void use_table(void* const* table) {
  const auto value = reinterpret_cast<std::uint64_t>(table[0]);
  const auto* const factor = static_cast<const std::uint64_t*>(table[1]);
  auto* const number = static_cast<std::uint64_t*>(table[2]);
  *number *= *factor;
  *static_cast<std::uint64_t*>(table[3]) = *number + value;
}

extern "C" __global__ void increment(std::uint64_t* word) { ++*word; }

// An exhaustive search of the parking handshake, on a machine with store buffers.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "actors.hpp"

namespace cbx::test::model {

struct machine {
  bool store_buffers = true;
  std::vector<thread> unfenced;  // whose fences do nothing
};

struct findings {
  std::string violation;  // the first, or ""
  std::size_t states = 0;
  unsigned most_launches = 0;
};

// Tries every order of the CPU's calls, every interleaving of their memory operations with the
// kernel's, and every moment at which a buffered store can become visible.
findings search(const machine& rules);

}  // namespace cbx::test::model

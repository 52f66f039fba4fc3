// The settings, parsed into a struct that each call reads. Their names, defaults and help are in
// settings_table.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/types.hpp"

namespace cbx::impl {

// The costs that the planner compares. Times are in microseconds, from the call until the stream is
// synchronised. The last two are rates in GB/s.
struct costs {
  double copy = 0;         // one small driver copy
  double copy_next = 0;    // each further one
  double batch = 0;        // a batch call of one entry
  double batch_next = 0;   // each further entry
  double device_next = 0;  // each further copy within the device, by either call
  double launch = 0;       // a small kernel copy
  double link = 0;         // a large driver copy across the bus
  double kernel_link = 0;  // the kernel across the bus
};

enum class backend_choice : std::uint8_t { automatic, cuda, host };

inline constexpr int automatic_threads = -1;
inline constexpr unsigned most_threads = 64;

struct config {
  backend_choice backend = backend_choice::automatic;
  std::uint32_t log_level = 0;
  bool check = false;
  bool kernel = false;
  route preferred_route = route::automatic;
  std::size_t coalesce_max_chunk = 0;
  std::size_t coalesce_max_gap = 0;
  std::size_t staging_limit = 0;
  std::size_t scratch_limit = 0;
  int threads = 0;
  unsigned kernel_blocks = 0;  // 0 is auto
  costs cost;
};

inline constexpr int all_devices = -1;

config default_config();

// The settings in force. Reads the environment on first use; after that it takes no lock until a
// setting changes.
config current_config(int device = all_devices);

}  // namespace cbx::impl

// The two settings of the preload library. cbx-run sets them from its options.
#pragma once

#include <string>
#include <string_view>

namespace cbx::impl::preload {

struct run_settings {
  bool observe = false;
  bool report = false;
  std::string file;  // absolute; empty for a table on stderr
};

// Read from the environment at the first call. A bad value gives a warning and keeps the default.
const run_settings& settings();

// Prints one line on stderr.
void warn(std::string_view message);

}  // namespace cbx::impl::preload

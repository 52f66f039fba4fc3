#include "support/cleanup.hpp"

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "support/cuda.hpp"

namespace cbx::test {

cleanup::~cleanup() {
  for (; !steps_.empty(); steps_.pop_back()) {
    try {
      steps_.back()();
    } catch (const std::exception& failure) {
      std::printf("cleaning up failed: %s\n", failure.what());
      std::fflush(stdout);
      // The failure that is already on its way is the one to report.
      if (std::uncaught_exceptions() == 0) {
        std::abort();
      }
    }
  }
}

cleanup set_setting(const char* name, const char* value) {
  check_cbx(cbx_setting_set(name, value));
  return cleanup([name] { check_cbx(cbx_setting_set(name, nullptr)); });
}

}  // namespace cbx::test

#include "preload/settings.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "core/error.hpp"
#include "core/parse.hpp"

namespace cbx::impl::preload {
namespace {

template <class Apply>
void read_setting(const char* name, const Apply& apply) {
  const char* const value = std::getenv(name);
  try {
    if (value != nullptr && !trimmed(value).empty()) {
      apply(value);
    }
  } catch (const error& problem) {
    warn(formatted("{}={}: {}; it is ignored", name, shown(value), problem.what()));
  }
}

run_settings from_environment() {
  run_settings found;
  read_setting("CBX_RUN_OBSERVE",
               [&](const char* value) { found.report = found.observe = parse_switch(value); });
  read_setting("CBX_RUN_REPORT", [&](const char* value) {
    const std::string text = parse_switch_or_file(value);
    found.report = found.report || text != "off";
    found.file = text != "on" && text != "off" ? text : "";
  });
  // The program may change its directory before it ends.
  if (std::array<char, PATH_MAX> here{}; !found.file.empty() && !found.file.starts_with('/') &&
                                         getcwd(here.data(), here.size()) != nullptr) {
    found.file = formatted("{}/{}", here.data(), found.file);
  }
  return found;
}

}  // namespace

const run_settings& settings() {
  // Never destroyed, since a program may copy from its own static destructors.
  static const run_settings* const only = new run_settings(from_environment());
  return *only;
}

void warn(std::string_view message) {
  std::fprintf(stderr, "cbx-run: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace cbx::impl::preload

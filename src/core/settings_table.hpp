// The one table of settings. It drives parsing, cbx-info and the manual's page.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/config.hpp"

namespace cbx::impl {

struct setting {
  const char* name;
  const char* default_value;
  bool per_device;
  const char* help;
  // Stores a value in `target` and returns its clean spelling. Refuses a bad one.
  std::string (*apply)(std::string_view text, config& target);
  // Says why a value that `apply` accepted cannot be what was meant, or returns "".
  std::string (*doubt)(const config& applied) = nullptr;
};

std::span<const setting> settings_table();

}  // namespace cbx::impl

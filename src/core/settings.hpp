// Sets and gets the process's settings by name. Copies read them through `current_config`, in
// config.hpp.
#pragma once

#include <optional>
#include <string_view>

#include "core/settings_store.hpp"

namespace cbx::impl {

void set_setting(std::string_view name, std::optional<std::string_view> text);
settings_store::value get_setting(std::string_view name);

// Warns, once each, of settings for devices that do not exist: those set so far, and any set later.
void note_device_count(int count);

}  // namespace cbx::impl

// Settings, counters and the log.
#include "core/settings.hpp"

#include "backend/backend.hpp"
#include "boundary.hpp"
#include "core/counters.hpp"
#include "core/log.hpp"
#include "cpu/thread_pool.hpp"

using namespace cbx::impl;

cbx_status cbx_setting_set(const char* name, const char* value) {
  return guarded(__func__, [&] {
    refuse_if_forked();
    const std::string_view key = &required(name, "name");
    if (key == "CBX_BACKEND" && opened_backend() != nullptr) {
      fail(CBX_ERROR_UNSUPPORTED, "CBX_BACKEND cannot change once a device has been used");
    }
    set_setting(key, value != nullptr ? std::optional<std::string_view>(value) : std::nullopt);
    if (key == "CBX_WORKER_CPUS") {
      thread_pool::place_all_again();
    }
  });
}

cbx_status cbx_setting_get(const char* name, cbx_setting* setting) {
  return guarded(__func__, [&] {
    refuse_if_forked();
    const auto [entry, text, origin] = get_setting(&required(name, "name"));
    cbx_setting found{};
    found.origin = origin;
    found.per_device = entry->per_device ? 1 : 0;
    found.name = entry->name;
    found.default_value = entry->default_value;
    found.help = entry->help;
    write_text(found.value, sizeof found.value, text);
    write_output(setting, found, "setting");
  });
}

const char* cbx_setting_name(size_t index) {
  return index < settings_table().size() ? settings_table()[index].name : nullptr;
}

cbx_status cbx_counters_get(cbx_counters* counters) {
  return guarded(__func__, [&] { write_output(counters, read_counters(), "counters"); });
}

cbx_status cbx_log_set_callback(cbx_log_callback callback, void* user_data) {
  return guarded(__func__, [&] {
    refuse_if_forked();
    set_log_callback(callback, user_data);
  });
}

#include "core/settings_store.hpp"

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "core/parse.hpp"

namespace cbx::impl {
namespace {

constexpr std::string_view device_marker = "_DEV_";

struct target {
  const setting* entry;
  int device;
};

target find_target(std::string_view name) {
  std::string_view base = name;
  int device = all_devices;
  if (const std::size_t marker = name.rfind(device_marker); marker != std::string_view::npos) {
    const char* const end = name.data() + name.size();
    int number = 0;
    const auto [stop, problem] =
        std::from_chars(name.data() + marker + device_marker.size(), end, number);
    if (problem == std::errc{} && stop == end && number >= 0) {
      base = name.substr(0, marker);
      device = number;
    }
  }
  const auto table = settings_table();
  const auto found = std::find_if(table.begin(), table.end(),
                                  [&](const setting& entry) { return base == entry.name; });
  if (found == table.end()) {
    const std::string typed = lowered(base.substr(0, 64));
    const setting& nearest =
        *std::min_element(table.begin(), table.end(), [&](const setting& a, const setting& b) {
          return edit_distance(typed, lowered(a.name)) < edit_distance(typed, lowered(b.name));
        });
    const bool meant_a_device = nearest.per_device && typed.find("_dev") != std::string::npos;
    refuse("{} is not a setting; the nearest is {}{}", shown(name), nearest.name,
           device != all_devices && nearest.per_device ? formatted("{}{}", device_marker, device)
           : meant_a_device                            ? formatted("{}<n>", device_marker)
                                                       : "");
  }
  if (device != all_devices && !found->per_device) {
    refuse("{} is not a setting; {} is for the whole process", shown(name), found->name);
  }
  return {&*found, device};
}

}  // namespace

void settings_store::put(std::string_view name, std::string_view text, std::uint32_t origin) {
  const auto [entry, device] = find_target(name);
  const key where{entry, device, origin};
  if (trimmed(text).empty()) {
    values_.erase(where);
    return;
  }
  try {
    config scratch;
    values_.insert_or_assign(where, entry->apply(text, scratch));
  } catch (const error& problem) {
    refuse("{}={}: {}", name, shown(text), problem.what());
  }
}

std::vector<std::string> settings_store::read_environment(const char* const* variables) {
  std::vector<std::string> warnings;
  for (; variables != nullptr && *variables != nullptr; ++variables) {
    const std::string_view line = *variables;
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos || lowered(line.substr(0, 4)) != "cbx_") {
      continue;
    }
    try {
      put(line.substr(0, equals), line.substr(equals + 1), CBX_ORIGIN_ENVIRONMENT);
    } catch (const error& problem) {
      warnings.push_back(formatted("{}; it is ignored", problem.what()));
    }
  }
  return warnings;
}

void settings_store::set(std::string_view name, std::optional<std::string_view> text) {
  put(name, text.value_or(""), CBX_ORIGIN_CALL);
}

settings_store::value settings_store::get(std::string_view name) const {
  const auto [wanted, wanted_device] = find_target(name);
  value result{wanted, wanted->default_value, CBX_ORIGIN_DEFAULT};
  for (const auto& [where, text] : values_) {
    const auto& [entry, device, origin] = where;
    if (entry == wanted && (device == all_devices || device == wanted_device)) {
      result = {wanted, text, origin};
    }
  }
  return result;
}

config settings_store::resolve(int wanted_device) const {
  config result = default_config();
  for (const auto& [where, text] : values_) {
    const auto& [entry, device, origin] = where;
    if (device == all_devices || device == wanted_device) {
      entry->apply(text, result);
    }
  }
  return result;
}

}  // namespace cbx::impl

#include "core/settings_store.hpp"

#include <algorithm>
#include <array>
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

// A name in lower case, without the prefix and without anything that looks like a device's suffix.
std::string stem_of(std::string_view name) {
  const std::string stem = lowered(trimmed(name).substr(0, 64));
  const std::size_t begin = stem.starts_with("cbx_") ? 4 : 0;
  return stem.substr(begin, stem.find("_dev", begin) - begin);
}

// The setting that a misspelt name is nearest to, or null if over a third of its letters differ.
const setting* close_to(std::string_view name) {
  const std::string typed = stem_of(name);
  const auto distance = [&](const setting& one) { return edit_distance(typed, stem_of(one.name)); };
  const auto table = settings_table();
  const setting& nearest = *std::ranges::min_element(table, {}, distance);
  return 3 * distance(nearest) <= stem_of(nearest.name).size() ? &nearest : nullptr;
}

// Environment modules and build tools say where a package is with names such as CBX_ROOT,
// CBX_INCLUDE_DIR and cbx_fortran_DIR. Those are not meant as settings.
bool describes_installation(std::string_view name) {
  constexpr auto words = std::to_array<std::string_view>(
      {"base",    "bin",        "bindir",   "cflags",  "cmake",   "cppflags", "cxxflags",
       "dir",     "dirs",       "fflags",   "fortran", "home",    "inc",      "incdir",
       "include", "includedir", "includes", "install", "ldflags", "lib",      "lib64",
       "libdir",  "libraries",  "library",  "libs",    "major",   "minor",    "modshare",
       "patch",   "path",       "prefix",   "root",    "rootdir", "ver",      "version"});
  const std::string whole = lowered(name.substr(4));
  for (std::string_view rest = whole; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find('_'));
    if (std::ranges::find(words, word) == words.end()) {
      return false;
    }
    rest.remove_prefix(std::min(rest.size(), word.size() + 1));
  }
  return whole != "library";
}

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
    const setting* const nearest = close_to(name);
    if (nearest == nullptr) {
      refuse("{} is not a setting; cbx-info lists them", shown(name));
    }
    const bool meant_a_device = lowered(name).find("_dev") != std::string::npos;
    refuse("{} is not a setting; the nearest is {}{}", shown(name), nearest->name,
           !nearest->per_device || !meant_a_device ? ""
           : device != all_devices                 ? formatted("{}{}", device_marker, device)
                                                   : formatted("{}<n>", device_marker));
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
    config trial;
    values_.insert_or_assign(where, entry->apply(text, trial));
  } catch (const error& problem) {
    refuse("{}={}: {}", name, shown(text), problem.what());
  }
}

std::vector<std::string> settings_store::read_environment(const char* const* variables) {
  std::vector<std::string> warnings;
  for (; variables != nullptr && *variables != nullptr; ++variables) {
    const std::string_view line = *variables;
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos || lowered(line.substr(0, 4)) != "cbx_" ||
        describes_installation(line.substr(0, equals))) {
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

std::vector<std::string> settings_store::doubts(std::optional<int> device_count) const {
  std::vector<std::string> found;
  for (const auto& [where, text] : values_) {
    const auto& [entry, device, origin] = where;
    std::string doubt;
    if (device_count && device >= *device_count) {
      doubt = formatted(
          "it has no effect, since this process sees {}",
          *device_count == 1 ? "only device 0" : formatted("devices 0 to {}", *device_count - 1));
    } else if (entry->doubt != nullptr) {
      config values;
      entry->apply(text, values);
      doubt = entry->doubt(values);
    }
    if (!doubt.empty()) {
      found.push_back(formatted(
          "{}{}={}: {}", entry->name,
          device != all_devices ? formatted("{}{}", device_marker, device) : "", text, doubt));
    }
  }
  return found;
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

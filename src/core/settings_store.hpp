// Holds the settings that came from the environment and from calls, and decides which value wins.
// It uses no global state, so tests can make their own.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/settings_table.hpp"

namespace cbx::impl {

class settings_store {
 public:
  struct value {
    const setting* entry;
    std::string text;
    std::uint32_t origin;  // CBX_ORIGIN_
  };

  // Takes a null-terminated list of NAME=value. Returns a warning for each that it left out.
  std::vector<std::string> read_environment(const char* const* variables);

  // Nothing, or an empty text, removes what an earlier call set.
  void set(std::string_view name, std::optional<std::string_view> text);
  [[nodiscard]] value get(std::string_view name) const;
  [[nodiscard]] config resolve(int device) const;
  // A warning for each value that is valid and was kept, but cannot be what was meant. The number
  // of devices is unknown until the back end has been opened.
  [[nodiscard]] std::vector<std::string> doubts(std::optional<int> device_count) const;

 private:
  // A setting, a device and an origin. Later keys win: one device over all devices, and then a call
  // over the environment.
  using key = std::tuple<const setting*, int, std::uint32_t>;

  void put(std::string_view name, std::string_view text, std::uint32_t origin);

  std::map<key, std::string> values_;
};

}  // namespace cbx::impl

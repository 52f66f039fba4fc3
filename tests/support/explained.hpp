// Explanations and the debug log, as lines that can be compared with a report.
#pragma once

#include <algorithm>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

#include "support/copy_list.hpp"

namespace cbx::test {

using lines = std::vector<std::string>;

// `explain(text, capacity, length)` is one of the explain calls. Empty if that fails.
inline lines explanation(
    const std::function<cbx_status(char*, std::size_t, std::size_t*)>& explain) {
  std::size_t length = 0;
  if (explain(nullptr, 0, &length) != CBX_OK) {
    return {};
  }
  std::string text(length, '?');
  check_cbx(explain(text.data(), length + 1, nullptr));
  lines found;
  std::istringstream all(text);
  for (std::string line; std::getline(all, line);) {
    found.push_back(line);
  }
  return found;
}

// What CBX_LOG=debug says while `body` runs.
inline lines debug_log(const std::function<void()>& body) {
  lines found;
  const cleanup level = set_setting("CBX_LOG", "debug");
  const cleanup restore([] { cbx_log_set_callback(nullptr, nullptr); });
  const auto add = [](std::uint32_t said_at, const char* line, void* all) {
    if (said_at == CBX_LOG_DEBUG) {
      static_cast<lines*>(all)->emplace_back(line);
    }
  };
  check_cbx(cbx_log_set_callback(add, &found));
  body();
  return found;
}

// The routes that the lines name, as in cbx_report.
inline std::uint32_t routes_in(const lines& steps) {
  constexpr const char* names[] = {
      "; auto: ", "; async: ", "; batch: ", "; coalesce: ", "; kernel: "};
  std::uint32_t routes = 0;
  for (const std::string& line : steps) {
    for (const std::uint32_t route : all_routes) {
      routes |= line.find(names[route]) != std::string::npos ? bit(route) : 0;
    }
  }
  return routes;
}

// Whether `log` has all of `steps`, in order. It has a further line for each late fallback.
inline bool has_in_order(const lines& log, const lines& steps) {
  auto next = log.begin();
  return std::all_of(steps.begin(), steps.end(), [&](const std::string& line) {
    next = std::find(next, log.end(), line);
    if (next == log.end()) {
      return false;
    }
    ++next;
    return true;
  });
}

}  // namespace cbx::test

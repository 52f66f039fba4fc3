// Formats text as fmt::format does, but with the formatter compiled only once. Used as headers
// alone, fmt adds ten seconds to the compilation of each file that calls it.
#pragma once

#include <fmt/format.h>

#include <string>

namespace cbx::impl {

std::string format_text(fmt::string_view format, fmt::format_args args);

template <class... Args>
std::string formatted(fmt::format_string<Args...> format, Args&&... args) {
  return format_text(format, fmt::make_format_args(args...));
}

}  // namespace cbx::impl

// Writes the log, to stderr or to the user's callback. Only a thread that is inside a cbx call may
// log, since the callback runs on that thread. Workers and host functions never do.
#pragma once

#include <cbx/cbx.h>

#include <cstdint>

#include "core/text.hpp"

namespace cbx::impl {

void set_log_level(std::uint32_t level) noexcept;
void set_log_callback(cbx_log_callback callback, void* user_data);
bool is_logged(std::uint32_t level) noexcept;
void write_log(std::uint32_t level, fmt::string_view format, fmt::format_args args) noexcept;

template <class... Args>
void log(std::uint32_t level, fmt::format_string<Args...> format, Args&&... args) noexcept {
  if (is_logged(level)) {
    write_log(level, format, fmt::make_format_args(args...));
  }
}

}  // namespace cbx::impl

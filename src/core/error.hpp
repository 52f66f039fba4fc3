// The one exception type of the library. It never crosses the ABI: capi/boundary.hpp translates it.
#pragma once

#include <cbx/cbx.h>

#include <cstdint>
#include <stdexcept>
#include <string>

#include "core/text.hpp"

namespace cbx::impl {

inline constexpr std::uint64_t no_item = UINT64_MAX;

class error : public std::runtime_error {
 public:
  error(cbx_status status, const std::string& message, std::uint64_t item = no_item)
      : std::runtime_error(message), status_(status), item_(item) {}

  [[nodiscard]] cbx_status status() const noexcept { return status_; }
  // The index of the chunk, view or variable at fault.
  [[nodiscard]] std::uint64_t item() const noexcept { return item_; }

 private:
  cbx_status status_;
  std::uint64_t item_;
};

// Out of line, so that a check on a hot path costs only its branch.
[[noreturn]] void throw_error(cbx_status status, const char* noun, std::uint64_t item,
                              fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(cbx_status status, fmt::format_string<Args...> format, Args&&... args) {
  throw_error(status, nullptr, no_item, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(CBX_ERROR_INVALID_ARGUMENT, nullptr, no_item, format, fmt::make_format_args(args...));
}

// One entry of a caller's list, as messages name it: "chunk 17".
struct item {
  const char* noun;
  std::uint64_t index;

  template <class... Args>
  [[noreturn]] void fail(cbx_status status, fmt::format_string<Args...> format,
                         Args&&... args) const {
    throw_error(status, noun, index, format, fmt::make_format_args(args...));
  }

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    throw_error(CBX_ERROR_INVALID_ARGUMENT, noun, index, format, fmt::make_format_args(args...));
  }
};

}  // namespace cbx::impl

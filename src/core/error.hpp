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
  error(cbx_status status, const std::string& message, std::uint64_t item = no_item,
        int driver_result = 0)
      : std::runtime_error(message), status_(status), item_(item), driver_result_(driver_result) {}

  [[nodiscard]] cbx_status status() const noexcept { return status_; }
  // The index of the chunk, view or variable at fault.
  [[nodiscard]] std::uint64_t item() const noexcept { return item_; }
  // The CUresult of the driver call that failed, or 0 if the failure is cbx's own.
  [[nodiscard]] int driver_result() const noexcept { return driver_result_; }

 private:
  cbx_status status_;
  std::uint64_t item_;
  int driver_result_;
};

// Out of line, so that a check on a hot path costs only its branch.
[[noreturn]] void throw_error(cbx_status status, const char* noun, std::uint64_t item,
                              fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(cbx_status status, fmt::format_string<Args...> format, Args&&... args) {
  throw_error(status, nullptr, no_item, format, fmt::make_format_args(args...));
}

// To *refuse* is to fail with CBX_ERROR_INVALID_ARGUMENT.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(CBX_ERROR_INVALID_ARGUMENT, nullptr, no_item, format, fmt::make_format_args(args...));
}

// One entry of a caller's list, as messages name it: "chunk 17". The default names none.
struct item {
  const char* noun = nullptr;
  std::uint64_t index = no_item;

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

// Names the entries of a list. Chunks that were made from views are named after those views.
struct item_names {
  const char* noun = "chunk";
  const std::uint32_t* indices = nullptr;  // the caller's index for each, if not its position

  item operator[](std::size_t position) const {
    return {noun, indices != nullptr ? indices[position] : position};
  }
};

}  // namespace cbx::impl

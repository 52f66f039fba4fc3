// What every C entry point shares. Exceptions are turned into statuses, and a struct that starts
// with `struct_size` is read or written only as far as both the caller's version and cbx's go.
#pragma once

#include <cbx/cbx.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "core/error.hpp"

namespace cbx::impl {

// Translates the exception being handled, and keeps "function: message<suffix>" for
// cbx_last_error. The suffix is left off CBX_ERROR_PARTIAL.
cbx_status translate_exception(const char* function, const char* suffix) noexcept;

inline constexpr const char* nothing_queued = "; nothing was queued";

// Runs the body of an entry point, and turns an exception into a status. `body` returns either
// nothing or a status that is not a failure.
template <class Body>
cbx_status guarded(const char* function, Body&& body, const char* suffix = "") noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CBX_OK;
    } else {
      return body();
    }
  } catch (...) {
    return translate_exception(function, suffix);
  }
}

// Shows a call as an NVTX range in profilers.
class profiler_range {
 public:
  explicit profiler_range(const char* name) noexcept;
  profiler_range(const profiler_range&) = delete;
  profiler_range& operator=(const profiler_range&) = delete;
  ~profiler_range();
};

// `guarded`, for an entry point that queues work.
template <class Body>
cbx_status guarded_work(const char* function, Body&& body) noexcept {
  const profiler_range range(function);
  return guarded(function, body, nothing_queued);
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) {
    refuse("{} is null", name);
  }
  return *pointer;
}

// Refuses a null struct, or one whose struct_size was not set; returns that size.
std::size_t checked_struct_size(const void* theirs, const char* name);
void read_struct(void* ours, std::size_t our_size, const void* theirs, const char* name);
void write_struct(void* theirs, const void* ours, std::size_t our_size, const char* name);

// Reads a caller's struct. Fields that the caller's older version lacks are zero.
template <class T>
T read_input(const T* theirs, const char* name) {
  T ours{};
  read_struct(&ours, sizeof ours, theirs, name);
  return ours;
}

// Fills in a caller's struct, and leaves its struct_size as it is.
template <class T>
void write_output(T* theirs, const T& ours, const char* name) {
  write_struct(theirs, &ours, sizeof ours, name);
}

// Writes as much as fits, always with a NUL, as snprintf does.
void write_text(char* buffer, std::size_t capacity, std::string_view text) noexcept;

}  // namespace cbx::impl

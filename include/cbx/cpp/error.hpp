// Failures of the C ABI as exceptions.
#pragma once

#include <cbx/cbx.h>

#include <stdexcept>
#include <string>

namespace cbx {

class error : public std::runtime_error {
 public:
  error(cbx_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  [[nodiscard]] cbx_status status() const noexcept { return status_; }

 private:
  cbx_status status_;
};

// Throws cbx::error, with the library's own message, unless the status is CBX_OK.
inline void check(cbx_status status) {
  if (status != CBX_OK) {
    // That answer leaves cbx_last_error alone, so its text would be an older failure's.
    throw error(status, status == CBX_ERROR_NOT_READY ? cbx_status_name(status) : cbx_last_error());
  }
}

// Returns true for CBX_OK and false for CBX_ERROR_NOT_READY, and throws for any other status.
[[nodiscard]] inline bool is_ready(cbx_status status) {
  if (status == CBX_ERROR_NOT_READY) {
    return false;
  }
  check(status);
  return true;
}

}  // namespace cbx

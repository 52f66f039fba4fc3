#include "core/error.hpp"

namespace cbx::impl {

void throw_error(cbx_status status, const char* noun, std::uint64_t item, fmt::string_view format,
                 fmt::format_args args) {
  const std::string cause = format_text(format, args);
  throw error(status, noun != nullptr ? formatted("{} {}: {}", noun, item, cause) : cause, item);
}

}  // namespace cbx::impl

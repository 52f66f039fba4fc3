#include "core/error.hpp"

namespace cbx::impl {

void throw_error(cbx_status status, const char* noun, std::uint64_t item, fmt::string_view format,
                 fmt::format_args args) {
  const std::string cause = fmt::vformat(format, args);
  throw error(status, noun != nullptr ? fmt::format("{} {}: {}", noun, item, cause) : cause, item);
}

}  // namespace cbx::impl

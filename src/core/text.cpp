#include "core/text.hpp"

namespace cbx::impl {

std::string format_text(fmt::string_view format, fmt::format_args args) {
  return fmt::vformat(format, args);
}

}  // namespace cbx::impl

#include "describe/request.hpp"

#include "core/error.hpp"

namespace cbx::impl {
namespace {

template <class Enum>
Enum checked(std::uint32_t value, Enum last, const char* field, const char* family) {
  if (value > static_cast<std::uint32_t>(last)) {
    refuse("options: {} is {}, which is no {} value", field, value, family);
  }
  return static_cast<Enum>(value);
}

}  // namespace

request make_request(const cbx_options& options) {
  constexpr std::uint32_t known_flags = CBX_FLAG_CHECK | CBX_FLAG_NO_KERNEL;
  if ((options.flags & ~known_flags) != 0) {
    refuse("options: flags has the unknown bits {:#x}", options.flags & ~known_flags);
  }
  const address fresh = address_of(options.fresh);
  if (options.fresh_size != 0 && (fresh == 0 || options.fresh_size > last_address - fresh)) {
    refuse("options: fresh {:#x} + {} {}", fresh, options.fresh_size,
           fresh == 0 ? "is null" : "wraps around the address space");
  }
  return {checked(options.order, order::any, "order", "CBX_ORDER_"),
          checked(options.dst_space, space::managed, "dst_space", "CBX_SPACE_"),
          checked(options.src_space, space::managed, "src_space", "CBX_SPACE_"),
          checked(options.route, route::kernel, "route", "CBX_ROUTE_"),
          (options.flags & CBX_FLAG_CHECK) != 0,
          (options.flags & CBX_FLAG_NO_KERNEL) == 0,
          fresh,
          fresh + options.fresh_size};
}

[[gnu::hot]] void check_list(const void* items, std::size_t count, const char* name) {
  if (count > most_items) {
    refuse("the count of {} is {}, above the limit of 2^28 for one call", name, count);
  }
  if (items == nullptr && count != 0) {
    refuse("{} is null, and its count is {}", name, count);
  }
}

}  // namespace cbx::impl

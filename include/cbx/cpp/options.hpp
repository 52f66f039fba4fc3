// The fields of cbx_options, without the two spaces, which come from the types of the arguments.
#pragma once

#include <cbx/cbx.h>

#include <cstddef>
#include <cstdint>

namespace cbx {

enum class order : std::uint32_t {
  automatic = CBX_ORDER_AUTO,
  stream = CBX_ORDER_STREAM,
  during_call = CBX_ORDER_DURING_CALL,
  any = CBX_ORDER_ANY
};

enum class route : std::uint32_t {
  automatic = CBX_ROUTE_AUTO,
  async = CBX_ROUTE_ASYNC,
  batch = CBX_ROUTE_BATCH,
  coalesce = CBX_ROUTE_COALESCE,
  kernel = CBX_ROUTE_KERNEL
};

struct options {
  cbx::order order = cbx::order::automatic;
  cbx::route route = cbx::route::automatic;
  bool check = false;      // CBX_FLAG_CHECK
  bool no_kernel = false;  // CBX_FLAG_NO_KERNEL
  void* fresh = nullptr;
  std::size_t fresh_size = 0;
  cbx_report* report = nullptr;  // its struct_size need not be set
};

namespace detail {

inline cbx_report* sized(cbx_report* report) {
  if (report != nullptr) {
    report->struct_size = sizeof(cbx_report);
  }
  return report;
}

inline cbx_options c_options(const options& chosen) {
  cbx_options result{};
  result.struct_size = sizeof result;
  result.order = static_cast<std::uint32_t>(chosen.order);
  result.route = static_cast<std::uint32_t>(chosen.route);
  result.flags = (chosen.check ? unsigned{CBX_FLAG_CHECK} : 0) |
                 (chosen.no_kernel ? unsigned{CBX_FLAG_NO_KERNEL} : 0);
  result.fresh = chosen.fresh;
  result.fresh_size = chosen.fresh_size;
  result.report = sized(chosen.report);
  return result;
}

}  // namespace detail
}  // namespace cbx

// The copy kernels, as back ends load and launch them.
#pragma once

#include <type_traits>

#include "backend/kernel.hpp"
#include "backend/kernels/catalogue.hpp"

namespace cbx::impl {

extern const kernel_image copy_kernels;

// The kernel that takes this type of argument.
template <class Arguments>
const kernel& kernel_for() {
#define CBX_MATCH(name, argument_type) std::is_same_v<Arguments, kernels::argument_type>,
  constexpr std::size_t index = [] {
    constexpr bool matches[] = {CBX_COPY_KERNELS(CBX_MATCH)};
    std::size_t at = 0;
    while (!matches[at]) {
      ++at;
    }
    return at;
  }();
#undef CBX_MATCH
  return copy_kernels.kernels[index];
}

}  // namespace cbx::impl

// The bounds check: no range may run past the end of its allocation on the device.
#pragma once

#include "classify/pointer_cache.hpp"
#include "core/error.hpp"

namespace cbx::impl {

// Refuses the range if `found`, which holds a part of it, is device or managed memory that ends
// before the range does. Touching mappings of one virtual memory reservation count as one
// allocation. The message calls the range `name`.
inline void check_bounds(pointer_cache& pointers, const region& found, address begin,
                         std::size_t size, const char* name, const item& owner = {}) {
  for (region part = found; !is_host(found.kind) && part.end != 0 && begin + size > part.end;) {
    const address end = part.end;
    part = part.continues ? pointers.find(end, page_trust::none) : region{};
    if (part.end == 0) {
      owner.refuse("{} {:#x} + {} runs {} bytes past its {} allocation", name, begin, size,
                   begin + size - end, name_of(found.kind));
    }
  }
}

}  // namespace cbx::impl

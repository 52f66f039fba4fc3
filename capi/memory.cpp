// Allocating and registering memory.
#include <cstdlib>
#include <memory>

#include "allocation_registry.hpp"
#include "boundary.hpp"
#include "classify/pointer_cache.hpp"
#include "core/immortal.hpp"

using namespace cbx::impl;

namespace {

constexpr std::size_t alignment = 256;

// What cbx_free must know of an allocation to free it in the right context, from any thread.
struct allocation {
  space kind;
  context* owner;  // none for pageable memory
};
using allocations = allocation_registry<allocation>;

}  // namespace

cbx_status cbx_alloc(size_t size, uint32_t space, void** ptr) {
  return guarded(__func__, [&] {
    required(ptr, "ptr") = nullptr;
    if (space == CBX_SPACE_UNKNOWN || space > CBX_SPACE_MANAGED) {
      refuse("space is {}; choose CBX_SPACE_PAGEABLE, _PINNED, _DEVICE or _MANAGED", space);
    }
    const auto kind = static_cast<cbx::impl::space>(space);
    active_backend();
    if (size == 0) {
      return;
    }
    if (size > PTRDIFF_MAX / 2) {
      fail(CBX_ERROR_OUT_OF_MEMORY, "cannot allocate {} bytes of {} memory", size, name_of(kind));
    }
    auto& known = immortal<allocations>();
    allocations::node added = allocations::blank({kind, nullptr});
    if (space != CBX_SPACE_PAGEABLE) {
      const binding bound(default_stream);
      added.key() = bound->allocate(size, kind);
      added.mapped().owner = &*bound;
    } else if (posix_memalign(&added.key(), alignment, size) != 0) {
      fail(CBX_ERROR_OUT_OF_MEMORY, "cannot allocate {} bytes of pageable memory", size);
    }
    *ptr = added.key();
    known.add(std::move(added));
  });
}

cbx_status cbx_free(void* ptr) {
  return guarded(__func__, [&] {
    if (ptr == nullptr) {
      return;
    }
    backend& active = active_backend();
    auto& known = immortal<allocations>();
    allocations::node removed = known.remove(ptr);
    if (!removed) {
      refuse("{} did not come from cbx_alloc, or was freed already", ptr);
    }
    const auto [kind, owner] = removed.mapped();
    try {
      if (owner == nullptr) {
        std::free(ptr);
      } else if (active.is_alive(*owner)) {
        const binding bound(*owner);
        bound->release(ptr, kind);
      }
    } catch (...) {
      known.add(std::move(removed));
      throw;
    }
  });
}

cbx_status cbx_host_register(void* ptr, size_t size) {
  return guarded(__func__, [&] {
    if (ptr == nullptr || size == 0 || size > last_address - address_of(ptr)) {
      refuse("{} + {} is null, empty or wraps around the address space", ptr, size);
    }
    const binding bound(default_stream);
    bound->register_host(ptr, size);
    try {
      note_registration(address_of(ptr), size);
    } catch (...) {
      bound->unregister_host(ptr);
      throw;
    }
  });
}

cbx_status cbx_host_unregister(void* ptr) {
  return guarded(__func__, [&] {
    const binding bound(default_stream);
    const region found = bound->region_at(address_of(ptr));
    if (found.kind != space::pinned || found.begin != address_of(ptr)) {
      refuse("{} is not the start of a registration", ptr);
    }
    if (const auto own = immortal<allocations>().find(ptr); own && own->kind == space::pinned) {
      refuse("{} came from cbx_alloc, and is for cbx_free", ptr);
    }
    bound->unregister_host(ptr);
    forget_registration(address_of(ptr));
  });
}

// Allocating and registering memory.
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>

#include "boundary.hpp"
#include "core/immortal.hpp"
#include "engine/address_map.hpp"

using namespace cbx::impl;

namespace {

constexpr std::size_t alignment = 256;

// What cbx_alloc has handed out, so that cbx_free can refuse anything else, and free in the right
// context from any thread.
class allocations {
 public:
  struct entry {
    space kind;
    context* owner;  // none for pageable memory
  };
  using node = std::map<void*, entry>::node_type;

  // Made ahead of the allocation, so that adding it cannot fail.
  static node blank() {
    std::map<void*, entry> one{{nullptr, {}}};
    return one.extract(one.begin());
  }

  void add(node added) {
    const std::scoped_lock lock(mutex_);
    // An address can be here already if a reset freed it.
    entries_.erase(added.key());
    entries_.insert(std::move(added));
  }

  node remove(void* memory) {
    const std::scoped_lock lock(mutex_);
    return entries_.extract(memory);
  }

  space kind_of(void* memory) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(memory);
    return found != entries_.end() ? found->second.kind : space::unknown;
  }

 private:
  std::mutex mutex_;
  std::map<void*, entry> entries_;
};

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
    allocations::node added = allocations::blank();
    added.mapped().kind = kind;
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
    if (immortal<allocations>().kind_of(ptr) == space::pinned) {
      refuse("{} came from cbx_alloc, and is for cbx_free", ptr);
    }
    bound->unregister_host(ptr);
    forget_registration(address_of(ptr));
  });
}

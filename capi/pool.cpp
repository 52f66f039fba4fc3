// Stream-ordered memory.
#include "mapping/pool.hpp"

#include <cbx/cbx.h>

#include "allocation_registry.hpp"
#include "boundary.hpp"
#include "core/immortal.hpp"

using namespace cbx::impl;

using pooled_allocations = allocation_registry<pool_origin>;

cbx_status cbx_alloc_async(size_t size, cbx_stream stream, void** ptr) {
  return guarded_work(__func__, [&] {
    required(ptr, "ptr") = nullptr;
    const binding bound(stream);
    if (size == 0) {
      return;
    }
    if (size > PTRDIFF_MAX / 2) {
      fail(CBX_ERROR_OUT_OF_MEMORY, "cannot allocate {} bytes of device memory", size);
    }
    auto& known = immortal<pooled_allocations>();
    auto added = pooled_allocations::blank({bound->device(), bound->is_capturing(stream)});
    *ptr = added.key() = bound->allocate_in_stream(size, stream);
    known.add(std::move(added));
  });
}

cbx_status cbx_free_async(void* ptr, cbx_stream stream) {
  return guarded_work(__func__, [&] {
    if (ptr == nullptr) {
      return;
    }
    refuse_if_forked();
    auto& known = immortal<pooled_allocations>();
    auto taken = known.remove(ptr);
    if (!taken) {
      refuse("{} did not come from cbx_alloc_async, or was freed already", ptr);
    }
    try {
      const binding bound(taken.mapped().context_of(stream));
      taken.mapped().check_can_free(bound->is_capturing(stream));
      // Drop the entry first. A free that reports an error may have happened, so it is never
      // retried.
      taken = {};
      bound->release_in_stream(ptr, stream);
    } catch (...) {
      if (taken) {
        known.add(std::move(taken));
      }
      throw;
    }
  });
}

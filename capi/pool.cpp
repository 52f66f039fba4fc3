// Stream-ordered memory.
#include "mapping/pool.hpp"

#include <cbx/cbx.h>

#include <map>
#include <mutex>

#include "boundary.hpp"
#include "core/immortal.hpp"

using namespace cbx::impl;

namespace {

// What cbx_alloc_async has handed out, so that cbx_free_async can refuse anything else.
struct pooled_allocations {
  using table = std::map<void*, pool_origin>;

  std::mutex mutex;
  table entries;

  void add(table::node_type added) {
    const std::scoped_lock lock(mutex);
    // An address can be here already if its graph was destroyed, or CUDA's own call freed it.
    entries.erase(added.key());
    entries.insert(std::move(added));
  }

  table::node_type take(void* memory) {
    const std::scoped_lock lock(mutex);
    return entries.extract(memory);
  }
};

}  // namespace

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
    // The entry comes first, so that nothing can fail once the memory is there.
    auto& known = immortal<pooled_allocations>();
    pooled_allocations::table one{{nullptr, {bound->device(), bound->is_capturing(stream)}}};
    auto added = one.extract(one.begin());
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
    auto taken = known.take(ptr);
    if (!taken) {
      refuse("{} did not come from cbx_alloc_async, or was freed already", ptr);
    }
    try {
      const binding bound(taken.mapped().context_of(stream));
      taken.mapped().check_can_free(bound->is_capturing(stream));
      // Never tried twice: a free that reports an error may have happened.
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

// The entry points that say where memory lies, and whether the host or a device can use it.
#include "mapping/spaces.hpp"

#include "backend/backend.hpp"
#include "boundary.hpp"

using namespace cbx::impl;

cbx_status cbx_stream_device(cbx_stream stream, int32_t* device) {
  return guarded(__func__, [&] {
    required(device, "device") =
        active_backend().context_of(stream, selected_device(), {}).device();
  });
}

cbx_status cbx_pointer_space(const void* ptr, uint32_t* space, int32_t* device) {
  return guarded(__func__, [&] {
    const region found = region_of(ptr);
    if (space != nullptr) {
      *space = static_cast<uint32_t>(found.kind);
    }
    if (device != nullptr) {
      *device = found.device;
    }
  });
}

cbx_status cbx_can_use(int32_t executor, const void* ptr, uint32_t* access) {
  return guarded(__func__, [&] {
    required(access, "access") = CBX_ACCESS_NONE;
    *access = static_cast<uint32_t>(access_to(executor, ptr));
  });
}

cbx_status cbx_can_use_space(int32_t executor, uint32_t space, int32_t device, uint32_t* access) {
  return guarded(__func__, [&] {
    required(access, "access") = CBX_ACCESS_NONE;
    *access = static_cast<uint32_t>(access_to(executor, space, device));
  });
}

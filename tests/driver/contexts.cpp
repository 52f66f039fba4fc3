// Devices and contexts.
#include <cstdio>

#include "driver/entry.hpp"

namespace cbx::stand_in {
namespace {

CUcontext handle_of(context& target) { return reinterpret_cast<CUcontext>(&target); }

context& context_of(CUcontext handle) {
  require(handle != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  return *reinterpret_cast<context*>(handle);
}

context& living(context& target) {
  require(target.alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return target;
}

context& top_context() {
  const thread_state& thread = this_thread();
  require(thread.depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  return *thread.stack[thread.depth - 1];
}

void activate(context& target, int device) {
  target = {};
  target.device = device;
  target.id = ++driver().last_id;
  target.alive = true;
}

// The first destroyed context's handle comes back, as a real one's may.
context& create(int device) {
  check_device(device);
  for (context& each : driver().created) {
    if (!each.alive) {
      activate(each, device);
      return each;
    }
  }
  activate(driver().created.emplace_back(), device);
  return driver().created.back();
}

void tear_down(context& target) {
  wait_for_device(target.device);
  driver().streams.remove_all_of(&target);
  driver().events.remove_all_of(&target);
  driver().modules.remove_all_of(&target);
  std::erase_if(driver().allocations,
                [&](const auto& entry) { return entry.second.owner == &target; });
  target.legacy.reset();
  target.per_thread.clear();
  target.alive = false;
}

void device_get(CUdevice* device, int ordinal) {
  check_device(ordinal);
  *device = ordinal;
}

void device_get_count(int* count) { *count = device_count; }

void device_get_name(char* name, int capacity, CUdevice device) {
  check_device(device);
  std::snprintf(name, static_cast<std::size_t>(capacity), "Stand-in GPU %d", device);
}

void device_get_pci_bus_id(char* id, int capacity, CUdevice device) {
  check_device(device);
  std::snprintf(id, static_cast<std::size_t>(capacity), "FFFF:%02X:00.0", device);
}

void device_total_mem(std::size_t* bytes, CUdevice device) {
  check_device(device);
  *bytes = std::size_t{16} << 30;
}

void device_get_attribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  check_device(device);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      *value = 9;
      break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      *value = 132;
      break;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      *value = 1;
      break;
    case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
      *value = driver().stream_flags ? 1 : 0;
      break;
    default:
      *value = 0;
  }
}

void device_can_access_peer(int* can, CUdevice device, CUdevice peer) {
  check_device(device);
  check_device(peer);
  *can = device != peer ? 1 : 0;
}

void primary_retain(CUcontext* handle, CUdevice device) {
  check_device(device);
  context& primary = driver().primary[device];
  if (!primary.alive) {
    activate(primary, device);
  }
  *handle = handle_of(primary);
}

void primary_reset(CUdevice device) {
  check_device(device);
  tear_down(driver().primary[device]);
}

void push_current(CUcontext handle) {
  thread_state& thread = this_thread();
  context& target = context_of(handle);
  if (thread.depth == thread_state::max_depth) {
    violation("contexts are pushed and not popped");
  }
  thread.stack[thread.depth++] = &target;
}

void pop_current(CUcontext* handle) {
  context& top = top_context();
  --this_thread().depth;
  if (handle != nullptr) {
    *handle = handle_of(top);
  }
}

void set_current(CUcontext handle) {
  if (this_thread().depth > 0) {
    pop_current(nullptr);
  }
  if (handle != nullptr) {
    push_current(handle);
  }
}

void get_current(CUcontext* handle) {
  *handle = this_thread().depth > 0 ? handle_of(top_context()) : nullptr;
}

void create_context(CUcontext* handle, unsigned /*flags*/, CUdevice device) {
  *handle = handle_of(create(device));
  push_current(*handle);
}

void destroy_context(CUcontext handle) {
  context& target = living(context_of(handle));
  tear_down(target);
  if (this_thread().depth > 0 && &top_context() == &target) {
    pop_current(nullptr);
  }
}

void get_device(CUdevice* device) { *device = living(top_context()).device; }

void get_id(CUcontext handle, unsigned long long* id) {
  *id = living(handle != nullptr ? context_of(handle) : top_context()).id;
}

void synchronize() {
  check_other_captures();
  wait_for_device(current_context().device);
}

void enable_peer_access(CUcontext peer, unsigned /*flags*/) {
  require(current_context().peers.insert(context_of(peer).device).second,
          CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
}

void disable_peer_access(CUcontext peer) {
  require(current_context().peers.erase(context_of(peer).device) != 0,
          CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

// The stand-in has no multiprocessors to share out, so it ignores the description of them.
void create_green(void** green, void* /*resources*/, CUdevice device, unsigned /*flags*/) {
  context& made = create(device);
  made.green = true;
  *green = &made;
}

void destroy_green(void* green) { tear_down(living(*static_cast<context*>(green))); }

void context_from_green(CUcontext* handle, void* green) {
  require(green != nullptr);
  *handle = handle_of(living(*static_cast<context*>(green)));
}

const entry_points context_entries = {
    STAND_IN(cuDeviceGet, 2000, device_get),
    STAND_IN(cuDeviceGetCount, 2000, device_get_count),
    STAND_IN(cuDeviceGetName, 2000, device_get_name),
    STAND_IN(cuDeviceGetPCIBusId, 4010, device_get_pci_bus_id),
    STAND_IN(cuDeviceTotalMem, 3020, device_total_mem),
    STAND_IN(cuDeviceGetAttribute, 2000, device_get_attribute),
    STAND_IN(cuDeviceCanAccessPeer, 4000, device_can_access_peer),
    STAND_IN(cuDevicePrimaryCtxRetain, 7000, primary_retain),
    STAND_IN(cuDevicePrimaryCtxReset, 11000, primary_reset),
    STAND_IN(cuCtxCreate, 3020, create_context),
    STAND_IN(cuCtxDestroy, 4000, destroy_context),
    STAND_IN(cuCtxPushCurrent, 4000, push_current),
    STAND_IN(cuCtxPopCurrent, 4000, pop_current),
    STAND_IN(cuCtxSetCurrent, 4000, set_current),
    STAND_IN(cuCtxGetCurrent, 4000, get_current),
    STAND_IN(cuCtxGetDevice, 2000, get_device),
    STAND_IN(cuCtxGetId, 12000, get_id),
    STAND_IN(cuCtxSynchronize, 2000, synchronize),
    STAND_IN(cuCtxEnablePeerAccess, 4000, enable_peer_access),
    STAND_IN(cuCtxDisablePeerAccess, 4000, disable_peer_access),
    STAND_IN_UNCHECKED(cuGreenCtxCreate, 12040, create_green),
    STAND_IN_UNCHECKED(cuGreenCtxDestroy, 12040, destroy_green),
    STAND_IN_UNCHECKED(cuCtxFromGreenCtx, 12040, context_from_green),
};

}  // namespace

void check_device(int device) {
  require(device >= 0 && device < device_count, CUDA_ERROR_INVALID_DEVICE);
}

context& usable(context& target) {
  require(living(target).fault == CUDA_SUCCESS, target.fault);
  return target;
}

context& current_context() { return usable(top_context()); }

}  // namespace cbx::stand_in

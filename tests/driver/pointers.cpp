// What the driver says about an address. The answers follow those of a 13.0 driver on an H200.
#include "driver/entry.hpp"

namespace cbx::stand_in {
namespace {

template <class T>
void put(void* slot, T value) {
  *static_cast<T*>(slot) = value;
}

// The range of virtual memory is its whole reservation, holes included. That of pageable memory is
// left as the caller had it.
void put_range(void* slot, bool wants_size, CUdeviceptr at, const allocation* memory) {
  auto reserved = driver().reservations.upper_bound(at);
  const bool follows_one = reserved != driver().reservations.begin();
  if (follows_one) {
    --reserved;
  }
  if (follows_one && at - reserved->first < reserved->second) {
    put<CUdeviceptr>(slot, wants_size ? reserved->second : reserved->first);
  } else if (memory != nullptr) {
    put<CUdeviceptr>(slot, wants_size ? memory->size : memory->on_device);
  }
}

// With no current context, memory is seen from its own device.
bool is_reachable(const allocation& memory) {
  const thread_state& thread = this_thread();
  context own;
  own.device = memory.ordinal;
  return can_reach(thread.depth > 0 ? *thread.stack[thread.depth - 1] : own, memory);
}

void answer(void* slot, CUpointer_attribute attribute, CUdeviceptr at) {
  static const allocation& pageable = *new allocation{.ordinal = CU_DEVICE_INVALID};
  const allocation* found = allocation_at(at);
  const allocation& memory = found != nullptr ? *found : pageable;
  const bool reachable = found != nullptr && is_reachable(memory);
  const unsigned type =
      memory.on_host() || memory.in_host_memory ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  const unsigned access = memory.read_only ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ
                                           : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put<unsigned>(slot, found != nullptr ? type : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return put<unsigned>(slot, memory.kind == allocation::managed ? 1 : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return put<unsigned>(slot, memory.sync_memops ? 1 : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return put_range(slot, attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE, at, found);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return put<CUdeviceptr>(slot, reachable ? memory.on_device + (at - memory.begin) : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return put<CUdeviceptr>(slot,
                              memory.kind != allocation::mapped || memory.granted_to_host ? at : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return put(slot, memory.ordinal);
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return put(slot, memory.owner);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return put(slot, memory.from_pool);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      return put(slot, memory.begin);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      return put(slot, memory.size);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
      return put<unsigned>(slot, reachable ? access : 0);
    default:
      violation("the stand-in does not have this pointer attribute");
  }
}

void pointer_get_attribute(void* slot, CUpointer_attribute attribute, CUdeviceptr at) {
  const allocation* memory = allocation_at(at);
  require(memory != nullptr);
  require(attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER || is_reachable(*memory));
  answer(slot, attribute, at);
}

void get_attributes(unsigned count, CUpointer_attribute* attributes, void** slots, CUdeviceptr at) {
  for (unsigned i = 0; i < count; ++i) {
    answer(slots[i], attributes[i], at);
  }
}

const entry_points pointer_entries = {
    STAND_IN(cuPointerGetAttribute, 4000, pointer_get_attribute),
    STAND_IN(cuPointerGetAttributes, 7000, get_attributes),
};

}  // namespace
}  // namespace cbx::stand_in

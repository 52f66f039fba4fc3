// The memory functions of a CUDA context: pointer queries, allocation and registration.
#include <array>

#include "backend/cuda/cuda_context.hpp"
#include "backend/residents.hpp"
#include "core/error.hpp"

namespace cbx::impl::cuda {
namespace {

// Calls cuPointerGetAttributes. It leaves some outputs untouched for pageable memory, and writes
// only 32 bits of others, so each starts as a 64-bit zero.
template <std::size_t N>
std::array<std::uint64_t, N> attributes_of(const driver& api, address at,
                                           std::array<CUpointer_attribute, N> names) {
  std::array<std::uint64_t, N> values{};
  std::array<void*, N> slots{};
  for (std::size_t i = 0; i < N; ++i) {
    slots[i] = &values[i];
  }
  api.check(api.pointer_get_attributes(N, names.data(), slots.data(), at),
            "cuPointerGetAttributes");
  return values;
}

std::array<std::uint64_t, 2> mapping_of(const driver& api, address at) {
  return attributes_of(
      api, at,
      std::array{CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, CU_POINTER_ATTRIBUTE_MAPPING_SIZE});
}

region with_bounds(region like, address begin, std::size_t size) {
  like.begin = begin;
  like.end = begin + size;
  like.continues = false;
  return like;
}

}  // namespace

[[gnu::hot]] region ask_about(const driver& api, address at, int device) {
  const auto [type, managed, begin, size, device_pointer, ordinal, owner, pool, access] =
      attributes_of(
          api, at,
          std::array{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                     CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                     CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                     CU_POINTER_ATTRIBUTE_ACCESS_FLAGS});
  if (type == 0) {
    return {.kind = size != 0 ? space::unknown : space::pageable};
  }
  region found{begin, begin + size, space::pinned, device_pointer == at};
  if (managed != 0 || type != CU_MEMORYTYPE_HOST) {
    found.kind = managed != 0 ? space::managed : space::device;
    found.device = static_cast<int>(ordinal);
  } else if (at - begin >= size) {
    // If registered memory has another address on the device, the driver gives its range in device
    // addresses.
    found.begin = begin + (at - device_pointer);
    found.end = found.begin + size;
  }
  // For memory from cuMemMap the driver's range is the whole reservation. The mappings in it may
  // differ in every way, so the region is narrowed to one.
  if (owner == 0 && pool == 0 && managed == 0) {
    const auto [mapping, mapping_size] = mapping_of(api, at);
    if (at - mapping < mapping_size) {
      found.continues = mapping + mapping_size < found.end;
      found.begin = std::max<address>(found.begin, mapping);
      found.end = std::min<address>(found.end, mapping + mapping_size);
    }
  }
  if (found.kind == space::pinned && owner == 0) {
    found.gpu_only = attributes_of(api, at, std::array{CU_POINTER_ATTRIBUTE_HOST_POINTER})[0] == 0;
  }
  if (found.kind == space::device && found.device != device) {
    found.reachable = found.reachable && access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
  } else {
    found.read_only = managed == 0 && access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ;
  }
  if (at - found.begin >= found.end - found.begin) {
    fail(CBX_ERROR_DRIVER, "the driver places {:#x} in the range {:#x} + {}, which lacks it", at,
         begin, size);
  }
  return found;
}

[[gnu::hot]] region cuda_context::region_at(address at) {
  region found = ask_about(api_, at, device());
  // Without concurrent access, managed memory may be attached to the host or to another stream.
  if (found.kind == space::managed && !caps().concurrent_managed_access) {
    found.reachable = false;
  }
  return found;
}

[[gnu::hot]] bool cuda_context::is_pageable(address at) {
  return attributes_of(api_, at, std::array{CU_POINTER_ATTRIBUTE_MEMORY_TYPE})[0] == 0;
}

// The driver carves small allocations out of one mapping. They differ only in their bounds, so only
// those are asked for.
region cuda_context::next_region(address at, region& mapping) {
  if (at >= mapping.begin && at < mapping.end) {
    const auto [begin, size] = attributes_of(
        api_, at,
        std::array{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE});
    if (at - begin < size && begin >= mapping.begin && size <= mapping.end - begin) {
      return with_bounds(mapping, begin, size);
    }
  }
  const region found = region_at(at);
  if (found.kind == space::device) {
    const auto [begin, size] = mapping_of(api_, at);
    mapping = with_bounds(found, begin, size);
  }
  return found;
}

void* cuda_context::allocate(std::size_t size, space kind) {
  const relaxed_capture relaxed(api_);
  CUdeviceptr memory = 0;
  if (kind == space::pinned) {
    void* host = nullptr;
    api_.check(
        api_.mem_host_alloc(&host, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
        "cuMemHostAlloc");
    return host;
  }
  if (kind == space::managed) {
    api_.check(api_.mem_alloc_managed(&memory, size, CU_MEM_ATTACH_GLOBAL), "cuMemAllocManaged");
  } else {
    api_.check(api_.mem_alloc(&memory, size), "cuMemAlloc");
  }
  return pointer_to(memory);
}

void cuda_context::release(void* memory, space kind) {
  const relaxed_capture relaxed(api_, std::nothrow);
  const residents_paused paused;
  if (kind == space::pinned) {
    api_.check(api_.mem_free_host(memory), "cuMemFreeHost");
  } else {
    api_.check(api_.mem_free(address_of(memory)), "cuMemFree");
  }
}

address cuda_context::device_address_of(void* pinned) {
  const relaxed_capture relaxed(api_);
  CUdeviceptr device = 0;
  api_.check(api_.mem_host_get_device_pointer(&device, pinned, 0), "cuMemHostGetDevicePointer");
  return device;
}

void cuda_context::register_host(void* memory, std::size_t size) {
  const relaxed_capture relaxed(api_);
  constexpr unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
  CUresult result = api_.mem_host_register(memory, size, flags);
  // This is also the answer for memory that the process may only read.
  if (result == CUDA_ERROR_INVALID_VALUE &&
      api_.mem_host_register(memory, size, flags | CU_MEMHOSTREGISTER_READ_ONLY) == CUDA_SUCCESS) {
    result = CUDA_SUCCESS;
  }
  api_.check(result, "cuMemHostRegister");
}

void cuda_context::unregister_host(void* memory) {
  const relaxed_capture relaxed(api_, std::nothrow);
  const residents_paused paused;
  api_.check(api_.mem_host_unregister(memory), "cuMemHostUnregister");
}

// cbx has its own pool, because the device's default pool belongs to the program and gives its
// memory back at every synchronisation.
CUmemoryPool cuda_context::pool() {
  if (CUmemoryPool ready = pool_) {
    return ready;
  }
  const std::scoped_lock lock(making_pool_);
  if (pool_ == nullptr) {
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device();
    CUmemoryPool made = nullptr;
    api_.check(api_.mem_pool_create(&made, &properties), "cuMemPoolCreate");
    cuuint64_t kept = tuning::kept_pool_bytes;
    int no = 0;  // reusing a block by waiting for its last stream would tie streams together
    CUresult result = api_.mem_pool_set_attribute(made, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept);
    if (result == CUDA_SUCCESS) {
      result =
          api_.mem_pool_set_attribute(made, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &no);
    }
    if (result != CUDA_SUCCESS) {
      api_.mem_pool_destroy(made);
      api_.raise(result, "cuMemPoolSetAttribute");
    }
    pool_ = made;
  }
  return pool_;
}

void* cuda_context::allocate_in_stream(std::size_t size, cbx_stream stream) {
  const relaxed_capture relaxed(api_);
  CUdeviceptr memory = 0;
  api_.check(api_.mem_alloc_from_pool_async(&memory, size, pool(), static_cast<CUstream>(stream)),
             "cuMemAllocFromPoolAsync");
  return pointer_to(memory);
}

void cuda_context::release_in_stream(void* memory, cbx_stream stream) {
  const relaxed_capture relaxed(api_, std::nothrow);
  api_.check(api_.mem_free_async(address_of(memory), static_cast<CUstream>(stream)),
             "cuMemFreeAsync");
}

void cuda_context::trim_pool() {
  const relaxed_capture relaxed(api_);
  if (CUmemoryPool made = pool_) {
    const residents_paused paused;
    api_.check(api_.mem_pool_trim_to(made, 0), "cuMemPoolTrimTo");
  }
}

}  // namespace cbx::impl::cuda

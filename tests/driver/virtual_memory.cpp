// Reservations and the mappings in them. A mapping's bytes end with it, not with its handle.
#include <sys/mman.h>

#include "driver/entry.hpp"

namespace cbx::stand_in {
namespace {

constexpr std::size_t granularity = std::size_t{2} << 20;

std::map<CUdeviceptr, std::shared_ptr<void>>& reserved_pages() {
  static auto& only = *new std::map<CUdeviceptr, std::shared_ptr<void>>;
  return only;
}

void get_granularity(std::size_t* size, const CUmemAllocationProp* /*properties*/,
                     CUmemAllocationGranularity_flags /*option*/) {
  *size = granularity;
}

void reserve(CUdeviceptr* at, std::size_t size, std::size_t /*alignment*/, CUdeviceptr /*hint*/,
             unsigned long long /*flags*/) {
  require(size > 0 && size % granularity == 0);
  const std::shared_ptr<void> pages = map_pages(size, PROT_NONE);
  *at = reinterpret_cast<CUdeviceptr>(pages.get());
  reserved_pages()[*at] = pages;
  driver().reservations[*at] = size;
}

void free_reservation(CUdeviceptr at, std::size_t size) {
  require(!overlaps_allocation(at, size) && driver().reservations.erase(at) != 0);
  reserved_pages().erase(at);
}

// A handle is the device's number plus one, or this.
constexpr CUmemGenericAllocationHandle on_host = 100;

void physical_create(CUmemGenericAllocationHandle* handle, std::size_t size,
                     const CUmemAllocationProp* properties, unsigned long long /*flags*/) {
  require(size % granularity == 0);
  if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    *handle = on_host;
    return;
  }
  check_device(properties->location.id);
  *handle = static_cast<CUmemGenericAllocationHandle>(properties->location.id) + 1;
}

void physical_release(CUmemGenericAllocationHandle handle) { require(handle != 0); }

void map(CUdeviceptr at, std::size_t size, std::size_t /*offset*/,
         CUmemGenericAllocationHandle handle, unsigned long long /*flags*/) {
  require(size % granularity == 0 && !overlaps_allocation(at, size));
  driver().allocations[at] = {allocation::mapped,
                              at,
                              size,
                              nullptr,
                              handle != on_host ? static_cast<int>(handle - 1) : 0,
                              at};
  driver().allocations[at].in_host_memory = handle == on_host;
}

void set_access(CUdeviceptr at, std::size_t size, const CUmemAccessDesc* access,
                std::size_t count) {
  require(count == 1);
  for (CUdeviceptr next = at; next < at + size;) {
    allocation* mapping = allocation_at(next);
    require(mapping != nullptr && mapping->kind == allocation::mapped);
    if (access->location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
      mapping->granted.insert(access->location.id);
    } else {
      mapping->granted_to_host = true;
    }
    next = mapping->end();
  }
  mprotect(bytes_at(at), size, driver().hide_device_memory ? PROT_NONE : PROT_READ | PROT_WRITE);
}

void unmap(CUdeviceptr at, std::size_t size) {
  auto& all = driver().allocations;
  require(all.contains(at));
  all.erase(all.find(at), all.lower_bound(at + size));
  madvise(bytes_at(at), size, MADV_DONTNEED);
  mprotect(bytes_at(at), size, PROT_NONE);
}

const entry_points virtual_memory_entries = {
    STAND_IN(cuMemGetAllocationGranularity, 10020, get_granularity),
    STAND_IN(cuMemAddressReserve, 10020, reserve),
    STAND_IN(cuMemAddressFree, 10020, free_reservation),
    STAND_IN(cuMemCreate, 10020, physical_create),
    STAND_IN(cuMemRelease, 10020, physical_release),
    STAND_IN(cuMemMap, 10020, map),
    STAND_IN(cuMemSetAccess, 10020, set_access),
    STAND_IN(cuMemUnmap, 10020, unmap),
};

}  // namespace
}  // namespace cbx::stand_in

// Allocations and registrations. Device memory is ordinary memory.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "driver/entry.hpp"

namespace cbx::stand_in {
namespace {

constexpr std::size_t largest_allocation = std::size_t{16} << 30;
// As on the real driver, small allocations lie side by side in a block.
constexpr std::size_t block_size = std::size_t{2} << 20;
constexpr std::size_t granule = 512;
constexpr int junk = 0xd7;

struct block {
  std::weak_ptr<void> pages;
  std::size_t used = 0;
};

std::size_t round_up(std::size_t size, std::size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

void protect(const allocation& memory, int protection) {
  if (!memory.on_host() && memory.kind != allocation::managed) {
    const CUdeviceptr first = memory.begin / page_size() * page_size();
    mprotect(bytes_at(first), memory.end() - first, protection);
  }
}

CUdeviceptr allocate(allocation made) {
  require(made.size > 0);
  require(made.size <= largest_allocation, CUDA_ERROR_OUT_OF_MEMORY);
  require(!driver().device_is_full || made.on_host(), CUDA_ERROR_OUT_OF_MEMORY);
  static auto& blocks = *new std::map<std::pair<int, int>, block>;
  const std::size_t padded = round_up(made.size, granule);
  std::size_t offset = 0;
  if (padded > block_size / 2) {
    made.pages = map_pages(padded, PROT_READ | PROT_WRITE);
  } else {
    block& open = blocks[{made.kind, made.ordinal}];
    made.pages = open.pages.lock();
    if (!made.pages || open.used + padded > block_size) {
      made.pages = map_pages(block_size, PROT_READ | PROT_WRITE);
      open = {made.pages, 0};
    }
    offset = open.used;
    open.used += padded;
  }
  made.begin = made.on_device = reinterpret_cast<CUdeviceptr>(made.pages.get()) + offset;
  if (driver().hide_device_memory) {
    protect(made, PROT_NONE);
  } else if (padded <= block_size / 2) {
    std::memset(bytes_at(made.begin), junk, made.size);
  }
  return driver().allocations.emplace(made.begin, made).first->first;
}

CUdeviceptr allocate_in_context(allocation::kind_type kind, std::size_t size) {
  wait_until_none_is_blocked();
  context* owner = &current_context();
  check_other_captures();
  if (owner->green) {
    owner = &driver().primary[owner->device];
  }
  return allocate({.kind = kind, .size = size, .owner = owner, .ordinal = owner->device});
}

// Like the real driver, waits for the device first.
void release(const allocation& memory) {
  const CUdeviceptr begin = memory.begin;
  check_other_captures();
  wait_for_device(memory.ordinal);
  driver().allocations.erase(begin);
}

const allocation* starting_at(CUdeviceptr at) {
  const allocation* found = allocation_at(at);
  return found != nullptr && found->begin == at ? found : nullptr;
}

void mem_alloc(CUdeviceptr* at, std::size_t size) {
  *at = allocate_in_context(allocation::device, size);
}

void mem_alloc_managed(CUdeviceptr* at, std::size_t size, unsigned flags) {
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  *at = allocate_in_context(allocation::managed, size);
}

void host_alloc(void** at, std::size_t size, unsigned /*flags*/) {
  *at = bytes_at(allocate_in_context(allocation::pinned, size));
}

void mem_free(CUdeviceptr at) {
  const allocation* memory = starting_at(at);
  require(memory != nullptr && !memory->on_host() && memory->kind != allocation::mapped);
  release(*memory);
}

void free_host(void* at) {
  const allocation* memory = starting_at(reinterpret_cast<CUdeviceptr>(at));
  require(memory != nullptr && memory->kind == allocation::pinned);
  release(*memory);
}

bool is_writable(CUdeviceptr at) {
  return madvise(bytes_at(at / page_size() * page_size()), 1, MADV_POPULATE_WRITE) == 0;
}

void host_register(void* at, std::size_t size, unsigned flags) {
  wait_until_none_is_blocked();
  context& owner = current_context();
  check_other_captures();
  const auto begin = reinterpret_cast<CUdeviceptr>(at);
  require(begin != 0 && size > 0 && begin + size > begin);
  require(!overlaps_allocation(begin, size), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  allocation made{allocation::registered, begin, size, &owner, owner.device, begin};
  made.read_only = (flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0;
  require(made.read_only || is_writable(begin));
  if (driver().alias_registrations) {
    const std::size_t offset = begin % page_size();
    void* alias = mremap(bytes_at(begin - offset), 0, offset + size, MREMAP_MAYMOVE);
    if (alias == MAP_FAILED) {
      violation("only a shared mapping can be registered with another address on the device");
    }
    made.pages = {alias, [length = offset + size](void* pages) { munmap(pages, length); }};
    made.on_device = reinterpret_cast<CUdeviceptr>(alias) + offset;
  }
  driver().allocations.emplace(begin, made);
}

void host_unregister(void* at) {
  const allocation* memory = allocation_at(reinterpret_cast<CUdeviceptr>(at));
  require(memory != nullptr, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  require(memory->kind == allocation::registered && bytes_at(memory->begin) == at);
  release(*memory);
}

void host_get_device_pointer(CUdeviceptr* on_device, void* at, unsigned /*flags*/) {
  current_context();
  const auto host = reinterpret_cast<CUdeviceptr>(at);
  const allocation* memory = allocation_at(host);
  require(memory != nullptr && memory->on_host());
  *on_device = memory->on_device + (host - memory->begin);
}

void pool_create(CUmemoryPool* handle, const CUmemPoolProps* properties) {
  require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
          properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  check_device(properties->location.id);
  *handle = driver().pools.add(std::make_shared<pool>(pool{properties->location.id}));
}

void pool_set_attribute(CUmemoryPool handle, CUmemPool_attribute /*attribute*/, void* value) {
  require(driver().pools.at(handle) && value != nullptr);
}

void pool_trim(CUmemoryPool handle, std::size_t /*kept*/) { driver().pools.at(handle); }

void pool_destroy(CUmemoryPool handle) { driver().pools.remove(handle); }

// Under capture the memory has only its addresses until the graph first runs. It is never freed
// by a graph: the stand-in has no nodes for that.
void pool_alloc(CUdeviceptr* at, std::size_t size, CUmemoryPool handle, CUstream in) {
  if (stream_of(in)->capturing) {
    allocation later{.kind = allocation::pooled, .size = size, .from_pool = handle};
    later.pages = map_pages(size, PROT_NONE);
    *at = later.begin = later.on_device = reinterpret_cast<CUdeviceptr>(later.pages.get());
    stream_of(in)->capturing->recorded->allocations.push_back(later);
    return;
  }
  check_not_capturing(*stream_of(in));
  *at = allocate({.kind = allocation::pooled,
                  .size = size,
                  .ordinal = driver().pools.at(handle)->device,
                  .from_pool = handle});
}

void free_async(CUdeviceptr at, CUstream in) {
  check_not_capturing(*stream_of(in));
  const allocation* memory = starting_at(at);
  require(memory != nullptr && !memory->on_host());
  const std::shared_ptr<void> frees(bytes_at(at), [at](void*) { driver().allocations.erase(at); });
  // Junk, so that work which is ordered after the free shows.
  submit(stream_of(in),
         {.work = [at, size = memory->size] { std::memset(bytes_at(at), junk, size); },
          .keeps = frees});
}

const entry_points memory_entries = {
    STAND_IN(cuMemAlloc, 3020, mem_alloc),
    STAND_IN(cuMemAllocManaged, 6000, mem_alloc_managed),
    STAND_IN(cuMemFree, 3020, mem_free),
    STAND_IN(cuMemHostAlloc, 2020, host_alloc),
    STAND_IN(cuMemFreeHost, 2000, free_host),
    STAND_IN(cuMemHostRegister, 6050, host_register),
    STAND_IN(cuMemHostUnregister, 4000, host_unregister),
    STAND_IN(cuMemHostGetDevicePointer, 3020, host_get_device_pointer),
    STAND_IN(cuMemPoolCreate, 11020, pool_create),
    STAND_IN(cuMemPoolSetAttribute, 11020, pool_set_attribute),
    STAND_IN(cuMemPoolTrimTo, 11020, pool_trim),
    STAND_IN(cuMemPoolDestroy, 11020, pool_destroy),
    STAND_IN(cuMemAllocFromPoolAsync, 11020, pool_alloc),
    STAND_IN(cuMemFreeAsync, 11020, free_async),
};

}  // namespace

// A page that faults follows the last.
std::shared_ptr<void> map_pages(std::size_t size, int protection) {
  const std::size_t length = round_up(size, page_size()) + page_size();
  void* first =
      mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(first != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  std::shared_ptr<void> pages(first, [length](void* at) { munmap(at, length); });
  require(mprotect(first, size, protection) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  return pages;
}

allocation* allocation_at(CUdeviceptr at) {
  auto& all = driver().allocations;
  auto next = all.upper_bound(at);
  allocation* const before = next != all.begin() ? &std::prev(next)->second : nullptr;
  return before != nullptr && at < before->end() ? before : nullptr;
}

bool overlaps_allocation(CUdeviceptr begin, std::size_t size) {
  const auto next = driver().allocations.upper_bound(begin);
  return allocation_at(begin) != nullptr ||
         (next != driver().allocations.end() && next->first < begin + size);
}

bool can_reach(const context& from, const allocation& memory) {
  switch (memory.kind) {
    case allocation::device:
      return memory.ordinal == from.device || from.peers.contains(memory.ordinal);
    case allocation::pooled:
      return memory.ordinal == from.device;
    case allocation::mapped:
      return memory.granted.contains(from.device);
    default:
      return true;
  }
}

void hide_device_memory() {
  for (const auto& [begin, memory] : driver().allocations) {
    protect(memory, PROT_NONE);
  }
}

void expose_device_memory(const context* to) {
  for (const auto& [begin, memory] : driver().allocations) {
    if (to == nullptr || can_reach(*to, memory)) {
      protect(memory, PROT_READ | PROT_WRITE);
    }
  }
}

}  // namespace cbx::stand_in

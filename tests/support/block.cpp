#include "support/block.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>

#include "support/stream.hpp"

namespace cbx::test {
namespace {

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

CUmemLocation current_location() {
  CUmemLocation location{};
  location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUDA(cuCtxGetDevice, 2000, &location.id);
  return location;
}

void register_host(void* first, std::size_t size, unsigned flags) {
  if (on_host()) {
    check_cbx(cbx_host_register(first, size));
  } else {
    CUDA(cuMemHostRegister, 6050, first, size,
         flags | CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  }
}

void unregister_host(void* first) {
  if (on_host()) {
    check_cbx(cbx_host_unregister(first));
  } else {
    CUDA(cuMemHostUnregister, 4000, first);
  }
}

}  // namespace

const char* name_of(memory kind) {
  constexpr const char* names[] = {"pageable",   "pinned",         "device", "managed",
                                   "registered", "write-combined", "pooled", "mapped"};
  return names[static_cast<int>(kind)];
}

std::uint32_t space_of(memory kind) {
  constexpr std::uint32_t spaces[] = {CBX_SPACE_PAGEABLE, CBX_SPACE_PINNED, CBX_SPACE_DEVICE,
                                      CBX_SPACE_MANAGED,  CBX_SPACE_PINNED, CBX_SPACE_PINNED,
                                      CBX_SPACE_DEVICE,   CBX_SPACE_DEVICE};
  return spaces[static_cast<int>(kind)];
}

bool is_host(memory kind) {
  return space_of(kind) == CBX_SPACE_PAGEABLE || space_of(kind) == CBX_SPACE_PINNED;
}

block::block(memory kind, std::size_t size) : kind_(kind), size_(size), context_(ensure_context()) {
  if (kind == memory::pageable || kind == memory::registered) {
    map_pages();
  } else if (on_host()) {
    allocate_on_host_backend();
  } else if (kind == memory::pooled) {
    allocate_from_pool();
  } else if (kind == memory::mapped) {
    map_virtual_memory();
  } else {
    allocate_from_driver();
  }
}

void block::map_pages() {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t usable = round_up(size_, page);
  void* pages = mmap(nullptr, usable + page, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) {
    throw std::runtime_error("the test's own mmap failed");
  }
  cleanup_.add([=] { munmap(pages, usable + page); });
  data_ = static_cast<std::uint8_t*>(pages) + (usable - size_);
  mprotect(at(size_), page, PROT_NONE);
  if (kind_ == memory::registered) {
    register_host(data_, size_, 0);
    cleanup_.add([this] { unregister_host(data_); });
  }
}

void block::allocate_on_host_backend() {
  void* made = nullptr;
  check_cbx(cbx_alloc(size_, space_of(kind_), &made));
  data_ = static_cast<std::uint8_t*>(made);
  cleanup_.add([made] { check_cbx(cbx_free(made)); });
}

void block::allocate_from_driver() {
  if (is_host(kind_)) {
    void* made = nullptr;
    const unsigned extra = kind_ == memory::write_combined ? CU_MEMHOSTALLOC_WRITECOMBINED : 0;
    CUDA(cuMemHostAlloc, 2020, &made, size_,
         CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | extra);
    data_ = static_cast<std::uint8_t*>(made);
    cleanup_.add([made] { CUDA(cuMemFreeHost, 2000, made); });
    return;
  }
  CUdeviceptr made = 0;
  if (kind_ == memory::managed) {
    CUDA(cuMemAllocManaged, 6000, &made, size_, CU_MEM_ATTACH_GLOBAL);
  } else {
    CUDA(cuMemAlloc, 3020, &made, size_);
  }
  data_ = reinterpret_cast<std::uint8_t*>(made);
  cleanup_.add([made] { CUDA(cuMemFree, 3020, made); });
}

void block::allocate_from_pool() {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = current_location();
  CUmemoryPool pool = nullptr;
  CUDA(cuMemPoolCreate, 11020, &pool, &properties);
  cleanup_.add([pool] { CUDA(cuMemPoolDestroy, 11020, pool); });
  CUdeviceptr made = 0;
  CUDA(cuMemAllocFromPoolAsync, 11020, &made, size_, pool, stream());
  data_ = reinterpret_cast<std::uint8_t*>(made);
  cleanup_.add([made] { CUDA(cuMemFree, 3020, made); });
}

void block::map_virtual_memory() {
  const std::size_t usable = round_up(size_, mapping_size);
  CUdeviceptr first = 0;
  CUDA(cuMemAddressReserve, 10020, &first, usable + mapping_size, 0, 0, 0);
  cleanup_.add([=] { CUDA(cuMemAddressFree, 10020, first, usable + mapping_size); });
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = current_location();
  for (CUdeviceptr next = first; next < first + usable; next += mapping_size) {
    CUmemGenericAllocationHandle handle = 0;
    CUDA(cuMemCreate, 10020, &handle, mapping_size, &properties, 0);
    CUDA(cuMemMap, 10020, next, mapping_size, 0, handle, 0);
    cleanup_.add([next] { CUDA(cuMemUnmap, 10020, next, mapping_size); });
    CUDA(cuMemRelease, 10020, handle);
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUDA(cuMemSetAccess, 10020, first, usable, &access, 1);
  data_ = reinterpret_cast<std::uint8_t*>(first) + (usable - size_);
}

void block::transfer(void* dst, const void* src, std::size_t size) const {
  if (on_host() || is_host(kind_)) {
    std::memcpy(dst, src, size);
  } else {
    const cleanup entered = enter(context_);
    CUDA(cuMemcpyAsync, 4000, device_pointer(dst), device_pointer(src), size, stream());
  }
}

void block::write(std::size_t offset, std::span<const std::uint8_t> bytes) const {
  transfer(at(offset), bytes.data(), bytes.size());
}

std::vector<std::uint8_t> block::read(std::size_t offset, std::size_t size) const {
  std::vector<std::uint8_t> bytes(size);
  transfer(bytes.data(), at(offset), size);
  return bytes;
}

cleanup block::register_part(std::size_t offset, std::size_t size, unsigned flags) const {
  register_host(at(offset), size, flags);
  return cleanup([first = at(offset)] { unregister_host(first); });
}

}  // namespace cbx::test

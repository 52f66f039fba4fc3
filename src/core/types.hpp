// The basic types and constants that every part of the library uses.
#pragma once

#include <cbx/cbx.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace cbx::impl {

using address = std::uintptr_t;
using chunk = cbx_chunk;
using chunk_span = std::span<const chunk>;

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;
inline constexpr std::size_t gib = 1024 * mib;
inline constexpr std::size_t cache_line = 64;
// The smallest page size of any supported system.
inline constexpr unsigned page_shift = 12;
inline constexpr std::size_t page_size = std::size_t{1} << page_shift;
inline constexpr address last_address = UINTPTR_MAX;

// CBX_ORDER_, CBX_SPACE_ and CBX_ROUTE_, with the same values.
enum class order : std::uint8_t { automatic, stream, during_call, any };
enum class space : std::uint8_t { unknown, pageable, pinned, device, managed };
enum class route : std::uint8_t { automatic, async, batch, coalesce, kernel };

constexpr std::uint32_t bit_of(route r) { return 1U << static_cast<unsigned>(r); }
constexpr bool is_host(space s) { return s == space::pageable || s == space::pinned; }

constexpr const char* name_of(space s) {
  constexpr const char* names[] = {"unknown", "pageable", "pinned", "device", "managed"};
  return names[static_cast<unsigned>(s)];
}

inline address address_of(const void* pointer) { return reinterpret_cast<address>(pointer); }
inline std::byte* pointer_to(address at) { return reinterpret_cast<std::byte*>(at); }

// `multiple` is a power of two.
constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return (value + multiple - 1) & ~(multiple - 1);
}

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) {
  return (value + divisor - 1) / divisor;
}

// The part of a chunk that starts `offset` bytes in.
inline chunk part_of(const chunk& whole, std::size_t offset, std::size_t size) {
  return {pointer_to(address_of(whole.dst) + offset), pointer_to(address_of(whole.src) + offset),
          size};
}

// Memory that is all of one kind, as a back end reports it.
struct region {
  address begin = 0;  // of the allocation, mapping or registration; both zero for pageable memory
  address end = 0;
  space kind = space::pageable;  // unknown: reserved on the device, with nothing mapped
  bool reachable = false;        // the asking context's kernels can use it at this address
  bool continues = false;  // one mapping of a larger reservation: the next may follow at `end`
  int device = -1;         // the owner of device or managed memory
  bool read_only = false;  // for the GPU
  bool gpu_only = false;   // pinned memory that is not mapped for the CPU
};

// What a device and its driver can do.
struct capabilities {
  bool batch = false;  // the driver has cuMemcpyBatchAsync
  // True for the host back end, where work is done when its call returns and any method can use any
  // memory.
  bool synchronous = false;
  // cuMemcpyAsync reads a small pageable source before it returns. It need not do so where the GPU
  // walks the host's page tables.
  bool driver_reads_pageable_at_once = false;
  bool inline_arguments = false;  // kernels have __grid_constant__ parameters
  bool stream_flags = false;      // a stream can write and wait for words of registered memory
  bool memory_pools = false;
  bool managed_memory = false;
  bool concurrent_managed_access = false;
  bool pageable_access = false;  // kernels can use pageable memory
  unsigned compute_capability = 0;
  unsigned multiprocessors = 1;
  int numa_node = -1;
};

}  // namespace cbx::impl

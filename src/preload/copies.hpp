// A copy call of the program's, in one form for all of the driver's entry points.
#pragma once

#include <cuda.h>

#include "core/function_ref.hpp"
#include "core/types.hpp"

namespace cbx::impl::preload {

// What the call says that an address is.
inline constexpr CUmemorytype host = CU_MEMORYTYPE_HOST;
inline constexpr CUmemorytype device = CU_MEMORYTYPE_DEVICE;
inline constexpr CUmemorytype unified = CU_MEMORYTYPE_UNIFIED;

struct side {
  CUmemorytype said = unified;
  address base = 0;        // the pointer that the program gave
  std::size_t offset = 0;  // from there to the first byte
  std::size_t pitch = 0;   // from row to row
  std::size_t plane = 0;   // from plane to plane
};

// `depth` planes of `height` rows of `width` bytes.
struct box {
  side dst;
  side src;
  std::size_t width = 0;
  std::size_t height = 1;
  std::size_t depth = 1;
  bool ordinary = true;  // false if the driver might refuse its description

  [[nodiscard]] std::size_t bytes() const { return width * height * depth; }

  // From the base of a side to the end of its last row.
  [[nodiscard]] std::size_t reach(const side& of) const {
    return of.offset + (depth - 1) * of.plane + (height - 1) * of.pitch + width;
  }
};

struct lone_copy {
  box what;
  CUstream stream;  // never null
  bool synchronous;
};

struct batch {
  std::size_t count;
  function_ref<box(std::size_t)> entry;
  CUstream stream;
  // The same entries, if all are contiguous. A long list is read several times as fast this way.
  const CUdeviceptr* dsts = nullptr;
  const CUdeviceptr* srcs = nullptr;
  const std::size_t* sizes = nullptr;

  bool read_during_call = false;  // some source must be
  bool overlaps_compute = false;  // some entry asks to
  bool ordinary = true;           // false if the driver might refuse its attributes
};

}  // namespace cbx::impl::preload

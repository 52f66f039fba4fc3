// Makes any copy call of the driver's, in either form and found in any way.
#pragma once

#include "preload/rig.hpp"

namespace program {

enum class found_by { linking, dlsym, proc_address };
enum class family { unified, typed, plane, unaligned_plane, volume, batch, batch_3d };

// Addresses are at + (z * rows + y) * pitch + x.
struct operand {
  CUdeviceptr at = 0;
  CUmemorytype said = CU_MEMORYTYPE_UNIFIED;
  std::size_t pitch = 0;
  std::size_t rows = 0;
  std::size_t x = 0;
  std::size_t y = 0;
  std::size_t z = 0;
};

struct entry {
  operand dst;
  operand src;
  std::size_t width = 0;
  std::size_t height = 1;
  std::size_t depth = 1;

  [[nodiscard]] CUdeviceptr last_byte(const operand& of) const {
    return of.at + ((of.z + depth - 1) * of.rows + of.y + height - 1) * of.pitch + of.x + width - 1;
  }
};

enum source_order { in_stream_order = 1, during_call, any_order };

struct copy_call {
  family kind = family::unified;
  std::vector<entry> entries;  // one, but for a batch
  CUstream stream = nullptr;
  bool synchronous = false;
  bool per_thread = false;
  found_by way = found_by::proc_address;
  // The rest is for batches.
  int version = 0;  // 12080, or 0 for the driver's latest
  int order = in_stream_order;
  unsigned flags = 0;
  std::size_t first_index = 0;  // the driver refuses any other

  [[nodiscard]] bool is_batch() const { return kind >= family::batch; }
  [[nodiscard]] CUresult make() const;
};

}  // namespace program

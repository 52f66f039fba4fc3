// The memory that rows copy between, and the check of every byte.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "harness/support.hpp"

namespace bench {

using buffer = std::shared_ptr<std::byte>;

// Sources hold a pattern that depends only on the offset. Before a checked copy the destination is
// blanked: filled with a byte that the pattern never holds. So a check need not read the source,
// and a byte that was not written cannot pass.
class memory {
 public:
  // `gpu` says that the CUDA runtime may be used. Memory that is not `checked` is never filled.
  memory(bool gpu, bool checked);

  // From malloc and the CUDA runtime, as a user's would be; without the runtime from cbx.
  buffer allocate(size_t size, uint32_t space) const;

  // One allocation for each space and side, kept between rows since pinning is slow. A request for
  // more than it holds gets a new one.
  buffer source(uint32_t space, size_t size);
  buffer destination(uint32_t space, size_t size);

  void fill_with_pattern(std::byte* start, size_t size, uint32_t space) const;
  void blank(std::byte* start, size_t size, uint32_t space) const;

  // Counts the destination bytes that differ from their sources, which lie in a block that was
  // filled with the pattern from `source_start`. Leaves the destinations blank.
  size_t count_wrong_and_blank(const std::vector<cbx_chunk>& chunks, const std::byte* source_start,
                               uint32_t dst_space);

  // Counts the 8-byte words that are not blank. `start` and `size` are multiples of 8.
  size_t count_written(const std::byte* start, size_t size, uint32_t space);

 private:
  struct arena {
    buffer start;
    size_t size = 0;
  };

  bool on_gpu(uint32_t space) const { return gpu_ && space == CBX_SPACE_DEVICE; }
  bool grow(arena& kept, size_t size, uint32_t space) const;
  size_t count_on_gpu(const std::function<cudaError_t(unsigned long long*)>& launch);

  bool gpu_;
  bool checked_;
  std::vector<std::byte> pattern_;
  buffer device_pattern_;
  buffer device_count_;
  arena device_pieces_;
  std::array<arena, CBX_SPACE_MANAGED> sources_;
  std::array<arena, CBX_SPACE_MANAGED> destinations_;
};

}  // namespace bench

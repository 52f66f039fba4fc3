// How a kernel is named to a back end. Every kernel takes one struct, by value.
#pragma once

#include <cstddef>
#include <span>

namespace cbx::impl {

struct kernel_image;

struct launch_grid {
  unsigned blocks;
  unsigned threads;     // in each block
  bool urgent = false;  // starts ahead of other streams' blocks that are still waiting for room
};

struct kernel {
  const kernel_image* image;
  const char* name;
  std::size_t argument_size;
  // Does the same work on the calling thread, for the host back end and the stand-in driver.
  void (*run_on_cpu)(const void* argument, unsigned blocks, unsigned threads);
};

struct kernel_image {
  const unsigned char* fatbin;  // made by cbx_embed_kernels in CMake
  std::span<const kernel> kernels;
};

}  // namespace cbx::impl

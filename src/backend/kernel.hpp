// Describes kernels and their launches to a back end. Every kernel takes one struct, by value.
#pragma once

#include <cstddef>
#include <span>

namespace cbx::impl {

struct kernel_image;

struct launch_grid {
  unsigned blocks;
  unsigned threads;     // in each block
  bool urgent = false;  // launched at top priority, ahead of other streams' pending blocks
};

struct kernel {
  const kernel_image* image;
  const char* name;
  std::size_t argument_size;
  // Runs the kernel's code on the calling thread, for the host back end and the tests' stand-in
  // driver.
  void (*run_on_cpu)(const void* argument, unsigned blocks, unsigned threads);
};

// A fat binary, and the kernels in it. It is loaded as one CUDA module.
struct kernel_image {
  const unsigned char* fatbin;  // made by cbx_embed_kernels in CMake
  std::span<const kernel> kernels;
};

}  // namespace cbx::impl

// What the tests need from the CUDA runtime. Each gives a cudaError_t.
#pragma once

#include "handler.hpp"

namespace cbx::test {

int launch_handler(void* port, unsigned blocks, unsigned threads, void* stream, handler commands);

// The calls that a resident kernel holds up.
int runtime_malloc_and_free();
int runtime_synchronize();
int runtime_launch_new_kernel();
int runtime_reset();

}  // namespace cbx::test

// Every copy kernel: its name, its shared memory and its argument. Each is an overload of `run`.
#pragma once

#include "backend/kernels/list.hpp"

#define CBX_COPY_KERNELS(X)                   \
  X(copy_list, list_shared, list_arguments)   \
  X(copy_even, list_shared, even_arguments) \
  X(copy_small, list_shared, small_arguments) \
  X(copy_large, list_shared, large_arguments)

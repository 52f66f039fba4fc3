// Every copy kernel: its name, its shared memory and its argument. Each is an overload of `run`.
#pragma once

#include "backend/kernels/device_list.hpp"
#include "backend/kernels/list.hpp"
#include "backend/kernels/payload.hpp"
#include "backend/kernels/shape.hpp"
#include "backend/kernels/uniform.hpp"

#define CBX_COPY_KERNELS(X)                                 \
  X(copy_list, list_shared, list_arguments)                 \
  X(copy_even, list_shared, even_arguments)                 \
  X(copy_small, list_shared, small_arguments)               \
  X(copy_large, list_shared, large_arguments)               \
  X(copy_uniform, uniform_shared, uniform_arguments)        \
  X(copy_small_uniform, no_shared, small_uniform_arguments) \
  X(copy_large_uniform, no_shared, large_uniform_arguments) \
  X(copy_few_words, no_shared, few_words_arguments)         \
  X(copy_more_words, no_shared, more_words_arguments)       \
  X(copy_shapes, shape_shared, shape_arguments)             \
  X(copy_few_shapes, shape_shared, few_shapes_arguments)    \
  X(copy_device_list, device_list_shared, device_list_arguments)

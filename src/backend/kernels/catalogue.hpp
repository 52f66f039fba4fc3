// Every copy kernel, by the type of its argument. Each is an overload of `run`.
#pragma once

#include "backend/kernels/device_list.hpp"
#include "backend/kernels/list.hpp"
#include "backend/kernels/payload.hpp"
#include "backend/kernels/shape.hpp"

#define CBX_COPY_KERNELS(X)                          \
  X(copy_pieces, piece_arguments)                    \
  X(copy_few_pieces, few_piece_arguments)            \
  X(copy_more_pieces, more_piece_arguments)          \
  X(copy_offsets, offset_arguments)                  \
  X(copy_few_offsets, few_offset_arguments)          \
  X(copy_more_offsets, more_offset_arguments)        \
  X(copy_few_words, few_words_arguments)             \
  X(copy_more_words, more_words_arguments)           \
  X(copy_shapes, shape_arguments<false>)             \
  X(copy_few_shapes, few_shapes_arguments<false>)    \
  X(copy_layers, counting_shape_arguments)           \
  X(copy_transposes, shape_arguments<true>)          \
  X(copy_few_transposes, few_shapes_arguments<true>) \
  X(copy_device_list, device_list_arguments)

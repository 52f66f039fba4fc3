// The parts of DLPack 1.3 that nanobind does not declare.
#pragma once

#include <nanobind/ndarray.h>

namespace cbx::python::dlpack {

using nanobind::dlpack::dltensor;
using nanobind::dlpack::dtype;
using nanobind::dlpack::dtype_code;

constexpr std::uint32_t major_version = 1;
constexpr std::uint64_t flag_read_only = 1;
constexpr std::uint64_t flag_is_copy = 2;

// What a capsule named "dltensor_versioned" holds. One named "dltensor" starts with the tensor.
struct versioned_tensor {
  std::uint32_t major;
  std::uint32_t minor;
  void* manager;
  void (*deleter)(versioned_tensor*);
  std::uint64_t flags;
  dltensor tensor;
};

// What a type's __dlpack_c_exchange_api__ points to.
struct exchange_api {
  std::uint32_t major;
  std::uint32_t minor;
  const exchange_api* previous;
  void* allocate;
  void* export_managed;
  void* import_managed;
  // Describes an object with no allocation. Returns 0, or sets a Python error. May be null.
  int (*borrow)(void* object, dltensor* out);
};

}  // namespace cbx::python::dlpack

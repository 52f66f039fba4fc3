// Short cuts through the C++ records behind a torch tensor: its TensorImpl and its StorageImpl.
// These are private to torch, so they are read only in the releases that CHECKED_TORCH of
// _frameworks.py lists. Asking through torch's public methods takes several times as long.
#pragma once

#include <cstring>

#include "layout.hpp"

namespace cbx::python::torch_records {

// In bytes. The first is within the Python object of a tensor or a storage.
constexpr std::size_t record_offset = sizeof(PyObject);

constexpr std::size_t tensor_storage = 16;
constexpr std::size_t tensor_autograd = 24;
constexpr std::size_t tensor_end = 184;

constexpr std::size_t storage_data = 16;
constexpr std::size_t storage_deleter = 24;
constexpr std::size_t storage_size = 48;
constexpr std::size_t storage_resizable = 57;
constexpr std::size_t storage_end = 64;

// These two differ between releases, and _frameworks.py sets them.
inline std::size_t tensor_keys = 0;
inline std::size_t storage_guarded = 0;

template <class Field = address>
Field field_at(address place) {
  Field field{};
  std::memcpy(&field, pointer(place), sizeof field);
  return field;
}

inline address record_of(nb::handle object) {
  return field_at(address_of(object.ptr()) + record_offset);
}

// Zero for a tensor with no storage, such as a sparse one.
inline address storage_of(nb::handle tensor) {
  return field_at(record_of(tensor) + tensor_storage);
}

inline bool may_require_grad(nb::handle tensor) {
  return field_at(record_of(tensor) + tensor_autograd) != 0;
}

// The dispatch keys say whether a tensor is sparse, quantized, lazily negated and so on.
inline std::uint64_t keys_of(nb::handle tensor) {
  return field_at<std::uint64_t>(record_of(tensor) + tensor_keys);
}

inline range memory_of(address storage) {
  return {field_at(storage + storage_data), field_at<std::size_t>(storage + storage_size)};
}

// The function that frees the memory, which tells one of torch's allocators from another.
inline address deleter_of(address storage) { return field_at(storage + storage_deleter); }

inline bool is_resizable(address storage) { return field_at<bool>(storage + storage_resizable); }

// Torch must then be asked for the address: the memory may be shared until its first write.
inline bool is_guarded(address storage) { return field_at<bool>(storage + storage_guarded); }

inline void fetch(address begin, std::size_t size) {
  for (address line = begin & ~address{63}; line < begin + size; line += 64) {
    __builtin_prefetch(pointer(line));
  }
}

inline void fetch_storage(address storage) {
  fetch(storage + storage_data, storage_end - storage_data);
}

// Half the time of reading a long list is spent waiting for memory: a tensor points to its record,
// and that to its storage's. This fetches those of the tensors of `type` that follow `item`.
inline void look_ahead(const nb::tuple& arrays, std::size_t item, nb::handle type) {
  constexpr std::size_t step = 4;
  if (item + 3 * step >= arrays.size()) {
    return;
  }
  __builtin_prefetch(item_of(arrays, item + 3 * step).ptr());
  if (const nb::handle later = item_of(arrays, item + 2 * step); type.is(later.type())) {
    fetch(record_of(later), tensor_end);
  }
  if (const nb::handle soon = item_of(arrays, item + step); type.is(soon.type())) {
    fetch_storage(storage_of(soon));
  }
}

}  // namespace cbx::python::torch_records

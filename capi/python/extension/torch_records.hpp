// Short cuts through the C++ record that a torch tensor points to. They are only for versions whose
// layout `Torch.has_known_records` of _frameworks.py has confirmed.
#pragma once

#include <cstring>

#include "support.hpp"

namespace cbx::python::torch_records {

constexpr std::size_t record_size = 208;
constexpr std::size_t storage_offset = 16;
constexpr std::size_t autograd_offset = 24;
constexpr std::size_t storage_size = 96;

inline address word_at(address place) {
  address word = 0;
  std::memcpy(&word, pointer(place), sizeof word);
  return word;
}

inline address record_of(nb::handle tensor) { return word_at(address_of(tensor.ptr() + 1)); }

// Torch says no at once to a tensor with no autograd data, but asking it takes 60 nanoseconds.
inline bool may_require_grad(nb::handle tensor) {
  return word_at(record_of(tensor) + autograd_offset) != 0;
}

inline void fetch(address begin, std::size_t size) {
  for (address line = begin & ~address{63}; line < begin + size; line += 64) {
    __builtin_prefetch(pointer(line));
  }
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
    fetch(record_of(later), record_size);
  }
  // Should a version keep something else there, a wrong prefetch does no harm.
  if (const nb::handle soon = item_of(arrays, item + step);
      type.is(soon.type()) && record_of(soon) != 0) {
    fetch(word_at(record_of(soon) + storage_offset), storage_size);
  }
}

}  // namespace cbx::python::torch_records

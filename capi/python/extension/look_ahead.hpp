// Half the time of reading a long list of torch tensors is spent waiting for memory: a tensor
// points to its record, and that to its storage's. This fetches them ahead.
#pragma once

#include <cstring>

#include "support.hpp"

namespace cbx::python {

class look_ahead {
 public:
  // Fetches nothing, unless torch confirms where the first array keeps its record.
  explicit look_ahead(const nb::tuple& arrays) : arrays_(arrays.ptr()), count_(arrays.size()) {
    if (count_ < fewest) {
      return;
    }
    PyObject* const first = at(0);
    for (PyTypeObject* type = Py_TYPE(first); type != nullptr; type = type->tp_base) {
      if (std::strcmp(type->tp_name, "torch._C.TensorBase") == 0 &&
          nb::getattr(first, "_cdata", nb::none()).equal(nb::int_(record_of(first)))) {
        type_ = nb::borrow(nb::handle(first).type());
      }
    }
  }

  nb::handle take(std::size_t item) const {
    if (!type_ || item + 3 * step >= count_) {
      return at(item);
    }
    __builtin_prefetch(at(item + 3 * step));
    if (PyObject* const later = at(item + 2 * step); type_.is(nb::handle(later).type())) {
      fetch(record_of(later), record_size);
    }
    // Should a version keep something else there, a wrong prefetch does no harm.
    if (PyObject* const soon = at(item + step);
        type_.is(nb::handle(soon).type()) && record_of(soon) != 0) {
      fetch(word_at(record_of(soon) + storage_offset), storage_size);
    }
    return at(item);
  }

 private:
  static constexpr std::size_t fewest = 32;
  static constexpr std::size_t step = 4;
  static constexpr std::size_t record_size = 208;
  static constexpr std::size_t storage_offset = 16;
  static constexpr std::size_t storage_size = 96;

  static address word_at(address place) {
    address word = 0;
    std::memcpy(&word, pointer(place), sizeof word);
    return word;
  }

  static address record_of(PyObject* tensor) { return word_at(address_of(tensor + 1)); }

  static void fetch(address begin, std::size_t size) {
    for (address line = begin & ~address{63}; line < begin + size; line += 64) {
      __builtin_prefetch(pointer(line));
    }
  }

  [[nodiscard]] PyObject* at(std::size_t item) const {
    return PyTuple_GET_ITEM(arrays_, static_cast<Py_ssize_t>(item));
  }

  PyObject* arrays_;
  std::size_t count_;
  nb::object type_;
};

}  // namespace cbx::python

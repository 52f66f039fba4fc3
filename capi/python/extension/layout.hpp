// Where an array's elements are, as read from each of the forms that Python can describe them in.
#pragma once

#include <dlpack.h>

#include <array>
#include <string>

#include "support.hpp"

#if DLPACK_MAJOR_VERSION != 1 || DLPACK_MINOR_VERSION < 3
#error "cbx needs the dlpack.h of DLPack 1.3 or later: pip install apache-tvm-ffi"
#endif

namespace cbx::python {

constexpr int on_host = -1;

struct range {
  address begin = 0;
  std::size_t size = 0;

  bool operator==(const range&) const = default;
  bool holds(range inner) const {
    return inner.begin >= begin && inner.size <= size && inner.begin - begin <= size - inner.size;
  }
};

struct layout {
  std::byte* data = nullptr;
  nb::object type;  // its name, such as "float32"
  std::size_t element_size = 0;
  std::size_t rank = 0;
  std::array<std::size_t, CBX_MAX_RANK> shape;
  std::array<std::ptrdiff_t, CBX_MAX_RANK> strides;  // in bytes
  std::size_t size = 0;                              // of all the elements, in bytes
  bool c_order = false;  // they are dense, and the last dimension runs fastest
  int device = on_host;
  bool read_only = false;
  bool complex = false;  // known only of DLPack's types
  bool plain = false;    // it is known to lie within an ordinary allocation on `device`

  // Whether the elements fill one range, in any order.
  bool dense() const;

  // From the lowest byte to the highest.
  range extent() const;

  nb::tuple shape_tuple(std::size_t first = 0) const;
  nb::tuple stride_tuple() const;
};

// What to call an array in an error: "srcs[3]", or "src" if it is in no list.
struct label {
  const char* name;
  std::uint64_t item = no_item;

  std::string text() const;
};

// A function of _readers.py.
nb::object from_readers(const char* name);

// The table in a type's __dlpack_c_exchange_api__, or null if there is none that cbx can use.
const DLPackExchangeAPI* exchange_of(nb::handle capsule);

void read_by_exchange(const DLPackExchangeAPI& exchange, nb::handle array, layout& out);
void read_capsule(const nb::capsule& capsule, layout& out);
void read_buffer(nb::handle array, const Py_buffer& buffer, bool written, layout& out);
// Needs the element size. The strides are in bytes, or None for C order.
void read_dimensions(nb::handle shape, nb::handle strides, layout& out);
// Takes a tuple that starts with the fields of a Layout of _layout.py.
void read_fields(const nb::tuple& fields, layout& out);

}  // namespace cbx::python

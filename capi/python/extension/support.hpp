// How the extension calls the library and reports failures.
#pragma once

#include <cbx/cbx.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "gil.hpp"

namespace cbx::python {

// Pointers and handles are integers in Python.
using address = std::uintptr_t;

template <class T = void>
T* pointer(address value) {
  return reinterpret_cast<T*>(value);
}

inline address address_of(const void* value) { return reinterpret_cast<address>(value); }

constexpr std::uint64_t no_item = UINT64_MAX;

// Becomes a cbx.Error.
struct failure : std::runtime_error {
  failure(cbx_status status, const std::string& message, std::uint64_t item)
      : std::runtime_error(message), status(status), item(item) {}

  cbx_status status;
  std::uint64_t item;
};

[[noreturn]] inline void refuse(const std::string& message, std::uint64_t item = no_item) {
  throw failure(CBX_ERROR_INVALID_ARGUMENT, message, item);
}

inline void check(cbx_status status, std::uint64_t item = no_item) {
  if (status != CBX_OK) {
    throw failure(status, cbx_last_error(), item);
  }
}

// Takes the new reference that a function of Python's C API returned.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) {
    throw nb::python_error();
  }
  return nb::steal(result);
}

template <std::size_t Size>
struct literal {
  constexpr literal(const char (&given)[Size]) { std::copy_n(given, Size, text); }
  char text[Size]{};
};

// Python finds an attribute several times sooner by a name that it has seen before.
template <literal Name>
nb::handle interned() {
  static PyObject* const name = PyUnicode_InternFromString(Name.text);
  return name;
}

template <literal Name>
nb::object attribute(nb::handle object) {
  return nb::getattr(object, interned<Name>());
}

template <literal Name>
nb::object call_method(nb::handle object) {
  PyObject* const self = object.ptr();
  return checked(or_hang(
      [&] { return PyObject_VectorcallMethod(interned<Name>().ptr(), &self, 1, nullptr); }));
}

// Unlike `tuple[index]`, it does not touch the item.
inline nb::handle item_of(const nb::tuple& tuple, std::size_t index) {
  return NB_TUPLE_GET_ITEM(tuple.ptr(), static_cast<Py_ssize_t>(index));
}

// Any call that reaches the driver can block behind another thread's, so none holds the GIL.
template <class... Parameters, class... Arguments>
cbx_status without_gil(cbx_status (*function)(Parameters...), Arguments... arguments) {
  const gil_released released;
  return function(arguments...);
}

template <class... Parameters, class... Arguments>
void call(cbx_status (*function)(Parameters...), Arguments... arguments) {
  check(without_gil(function, arguments...));
}

template <class Struct>
Struct sized() {
  Struct blank{};
  blank.struct_size = sizeof blank;
  return blank;
}

// Runs no Python code, so a Ctrl-C cannot come between a call and its result.
nb::object report_of(const cbx_report& report);

// The options of one call, from the tuple that _options.py packs, and its report.
class request {
 public:
  request() {
    report_.failed_chunk = no_item;
    options_.report = &report_;
  }

  explicit request(const nb::tuple& packed) : request() {
    options_.order = nb::cast<std::uint32_t>(packed[0]);
    options_.dst_space = nb::cast<std::uint32_t>(packed[1]);
    options_.src_space = nb::cast<std::uint32_t>(packed[2]);
    options_.route = nb::cast<std::uint32_t>(packed[3]);
    options_.flags = nb::cast<std::uint32_t>(packed[4]);
    options_.fresh = pointer(nb::cast<address>(packed[5]));
    options_.fresh_size = nb::cast<std::size_t>(packed[6]);
  }

  request(const request&) = delete;
  request& operator=(const request&) = delete;

  cbx_options* options() { return &options_; }
  cbx_report* report() { return &report_; }

  // Throws, or gives a cbx.Report.
  nb::object finish(cbx_status status) const {
    check(status, report_.failed_chunk);
    return report_of(report_);
  }

 private:
  cbx_report report_ = sized<cbx_report>();
  cbx_options options_ = sized<cbx_options>();
};

void bind_operands(nb::module_& module);
void bind_copies(nb::module_& module);
void bind_reports(nb::module_& module);
void bind_nest(nb::module_& module);
void bind_few_pinned(nb::module_& module);
void bind_submit(nb::module_& module);

}  // namespace cbx::python

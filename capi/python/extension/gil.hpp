// Letting go of the GIL, and running Python code, which may.
//
// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
// stack. Through C++ that aborts the process, so such a thread is stopped for good where it stands,
// as later versions do.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <exception>
#include <type_traits>

namespace cbx::python {

namespace nb = nanobind;

// By a destructor, since such unwinding cannot be caught inside another handler; and out of line,
// since the compiler may leave destructors out where the caller is noexcept.
template <class Step>
[[gnu::noinline]] auto or_hang(Step step) {
  struct guard {
    bool ended = true;
    ~guard() {
      while (ended) {
        pause();
      }
    }
  } thread;
  try {
    if constexpr (std::is_void_v<decltype(step())>) {
      step();
      thread.ended = false;
    } else {
      auto result = step();
      thread.ended = false;
      return result;
    }
  } catch (const std::exception&) {
    thread.ended = false;
    throw;
  }
}

template <class... Arguments>
nb::object call_python(nb::handle function, const Arguments&... arguments) {
  return or_hang([&] { return function(arguments...); });
}

inline nb::module_ import_module(const char* name) {
  return or_hang([name] { return nb::module_::import_(name); });
}

// For a reference that may be the last to something with a finalizer.
inline void drop(nb::object& reference) {
  if (reference && Py_REFCNT(reference.ptr()) == 1) {
    or_hang([&] { Py_DECREF(reference.release().ptr()); });
  }
  reference.reset();
}

class gil_released {
 public:
  gil_released() = default;
  gil_released(const gil_released&) = delete;
  gil_released& operator=(const gil_released&) = delete;
  ~gil_released() {
    or_hang([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace cbx::python

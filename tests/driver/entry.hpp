// Turns a function that throws refusals into a driver entry point.
#pragma once

#include <cudaTypedefs.h>

#include <cstdint>
#include <initializer_list>

#include "driver/state.hpp"

namespace cbx::stand_in {

struct entry_point {
  const char* name;
  int version;
  void* function;
  std::uint64_t calls = 0;
};

// Adds to what cuGetProcAddress finds.
struct entry_points {
  entry_points(std::initializer_list<entry_point> entries);
};

// Takes the lock, injects faults and catches refusals around `body`.
CUresult dispatch(void* function, const std::function<void()>& body);

// cuGetProcAddress as programs other than the library use it. In program_calls.cpp.
CUresult find_for_program(const char* symbol, void** found, int version, cuuint64_t flags);

template <auto Function>
struct wrapped;

template <class... Arguments, void (*Function)(Arguments...)>
struct wrapped<Function> {
  static CUresult call(Arguments... arguments) {
    const auto body = [&] { Function(arguments...); };
    return dispatch(reinterpret_cast<void*>(&call), std::cref(body));
  }
};

}  // namespace cbx::stand_in

// For a signature that some supported toolkit's headers lack.
#define STAND_IN_UNCHECKED(symbol, version, function) \
  entry_point { #symbol, version, reinterpret_cast<void*>(&wrapped<function>::call) }

#define STAND_IN(symbol, version, function)                                                       \
  entry_point {                                                                                   \
    #symbol, version,                                                                             \
        reinterpret_cast<void*>(static_cast<PFN_##symbol##_v##version>(&wrapped<function>::call)) \
  }

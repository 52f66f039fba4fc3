// The tests' own way to the driver, real or stand-in. It shares nothing with the library's.
#pragma once

#include <cbx/cbx.h>
#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstddef>

#include "driver/controls.hpp"
#include "support/target.hpp"

namespace cbx::test {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;
inline constexpr std::size_t gib = 1024 * mib;

// `symbol` is a string literal. Throws if the driver lacks it.
void* resolve(const char* symbol, int version);

// These throw std::runtime_error unless the call succeeded.
void check_driver(CUresult result, const char* symbol);
void check_cbx(cbx_status status);

// Only on the stand-in.
const stand_in::controls& stand_in_controls();

// What the process holds of the stand-in's once all work is done and the library has given back all
// that it can. Elsewhere it only trims.
stand_in::census settled_census();

inline CUdeviceptr device_pointer(const void* at) { return reinterpret_cast<CUdeviceptr>(at); }

}  // namespace cbx::test

// Calls an entry point at a version, and gives its result.
#define TRY_CUDA(symbol, version, ...) \
  reinterpret_cast<PFN_##symbol##_v##version>(cbx::test::resolve(#symbol, version))(__VA_ARGS__)

// The same, and throws unless it succeeds. It cannot use TRY_CUDA: cuda.h renames many symbols.
#define CUDA(symbol, version, ...)                                                \
  cbx::test::check_driver(reinterpret_cast<PFN_##symbol##_v##version>(            \
                              cbx::test::resolve(#symbol, version))(__VA_ARGS__), \
                          #symbol)

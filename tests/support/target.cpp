#include "support/target.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace cbx::test {
namespace {

constexpr int skipped = 77;

[[noreturn]] void stop(int status, const char* message) {
  std::puts(message);
  std::exit(status);
}

bool has_device() {
  auto* init = reinterpret_cast<decltype(&cuInit)>(driver_symbol("cuInit"));
  if (init == nullptr) {
    return false;
  }
  const CUresult result = init(0);
  if (result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY) {
    return false;
  }
  if (result != CUDA_SUCCESS) {
    stop(EXIT_FAILURE, "failed: there is a CUDA driver, but cuInit fails");
  }
  return true;
}

target detect() {
  const char* backend = std::getenv("CBX_BACKEND");
  if (backend != nullptr && std::string_view(backend) == "host") {
    return target::host;
  }
  const bool stand_in = driver_symbol("stand_in_controls") != nullptr;
  if (!stand_in && std::getenv("STAND_IN_DRIVER") != nullptr) {
    stop(EXIT_FAILURE, "failed: STAND_IN_DRIVER is set, but LD_LIBRARY_PATH has no stand-in");
  }
  if (!has_device()) {
    stop(skipped, "skipped: there is no GPU");
  }
  return stand_in ? target::stand_in : target::gpu;
}

}  // namespace

target current_target() {
  static const target detected = detect();
  return detected;
}

int driver_version() {
  int version = 0;
  if (!on_host()) {
    reinterpret_cast<decltype(&cuDriverGetVersion)>(driver_symbol("cuDriverGetVersion"))(&version);
  }
  return version;
}

void* driver_symbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library == nullptr ? nullptr : dlsym(library, name);
}

}  // namespace cbx::test

#include "support/cuda.hpp"

#include <chrono>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

namespace cbx::test {

void* resolve(const char* symbol, int version) {
  static auto& guard = *new std::mutex;
  static auto& known = *new std::map<std::pair<const char*, int>, void*>;
  const std::lock_guard lock(guard);
  void*& function = known[{symbol, version}];
  if (function == nullptr && !on_host()) {
    reinterpret_cast<PFN_cuGetProcAddress_v12000>(driver_symbol("cuGetProcAddress_v2"))(
        symbol, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  }
  if (function == nullptr) {
    throw std::runtime_error(std::string("this target lacks ") + symbol);
  }
  return function;
}

void check_driver(CUresult result, const char* symbol) {
  if (result != CUDA_SUCCESS) {
    throw std::runtime_error(std::string("the test's own ") + symbol + " returned " +
                             std::to_string(result));
  }
}

void check_cbx(cbx_status status) {
  if (status != CBX_OK) {
    throw std::runtime_error(std::string(cbx_status_name(status)) + ": " + cbx_last_error());
  }
}

const stand_in::controls& stand_in_controls() {
  static const auto* controls =
      static_cast<const stand_in::controls*>(driver_symbol("stand_in_controls"));
  if (controls == nullptr) {
    throw std::runtime_error("this test needs the tag [stand_in]");
  }
  return *controls;
}

stand_in::census settled_census() {
  if (on_stand_in()) {
    stand_in_controls().finish_all_work();
    // The driver lets go of a graph's objects on a thread of its own.
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (stand_in_controls().take_census().user_objects != 0 &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  check_cbx(cbx_trim());
  return on_stand_in() ? stand_in_controls().take_census() : stand_in::census{};
}

}  // namespace cbx::test

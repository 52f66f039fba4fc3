// bad_driver absent|error <words>: what a program gets from a driver that cannot serve. Where there
// is no GPU that is the host back end, and otherwise an error; either way cbx says why.
#include <dlfcn.h>
#include <unistd.h>

#include <string>

#include "guest.hpp"

using namespace cbx::guest;

namespace {

void expect_error(const char* words) {
  char bytes[2] = {};
  int32_t count = 0;
  const cbx_status status = cbx_device_count(&count);
  expect(status != CBX_OK && last_error_has(words), "the error names the cause");
  expect(cbx_copy_bytes(&bytes[0], &bytes[1], 1, nullptr) == status && last_error_has(words),
         "so does the next call's");
}

void expect_host_back_end() {
  cbx_capabilities device{};
  device.struct_size = sizeof device;
  check(cbx_device_capabilities(0, &device));
  expect(device.backend == CBX_BACKEND_HOST, "the host back end runs");
  copy_and_check(1 << 16);
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc == 3, "there are two arguments");
  const char* words = argv[2];
  if (std::getenv("STAND_IN_DRIVER") == nullptr && dlopen("libcuda.so.1", RTLD_NOW) != nullptr) {
    leave(skipped, "this test is for a machine with no driver", "libcuda.so.1 loads");
  }
  check(cbx_setting_set("CBX_BACKEND", "cuda"));
  expect_error(words);

  check(cbx_setting_set("CBX_BACKEND", "auto"));
  // Beside a GPU, a driver that is missing or a stub is a broken installation.
  const bool broken = access("/dev/nvidiactl", F_OK) == 0 && !last_error_has("sees no GPU");
  if (std::string_view(argv[1]) == "error" || broken) {
    expect_error(words);
    check(cbx_setting_set("CBX_BACKEND", "host"));
    expect_host_back_end();
    return 0;
  }
  std::string log;
  check(cbx_setting_set("CBX_LOG", "info"));
  check(cbx_log_set_callback(
      [](uint32_t, const char* line, void* to) { *static_cast<std::string*>(to) += line; }, &log));
  expect_host_back_end();
  check(cbx_log_set_callback(nullptr, nullptr));
  expect(log.find(words) != log.npos, "the log says why");
  return 0;
}

// The ways for a ring to end that spoil a process, one for each run of this program.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <vector>

#include "kernels.hpp"
#include "rig.hpp"
#include "support/cuda.hpp"
#include "support/fork.hpp"

using namespace cbx::test;

namespace {

void expect(bool holds, const char* what) {
  if (!holds) {
    throw std::runtime_error(std::string("expected ") + what + "; last: " + cbx_last_error());
  }
}

cbx_ring_options never_parking() {
  cbx_ring_options options = ring_options();
  options.idle_us = CBX_RING_FOREVER;
  return options;
}

void exit_in_flight() {
  const rig ring(kernel::tests, never_parking());
  const std::vector<cbx_ring_command> commands(10'000, bare(op_count));
  ring.call(commands[0]);
  check_cbx(cbx_ring_push(ring, commands.data(), commands.size(), 0, nullptr));
  std::exit(0);
}

void stuck_handler() {
  rig ring(kernel::tests);
  ring.hold();
  expect(cbx_ring_destroy(ring.release()) == CBX_ERROR_TIMEOUT, "destroy to time out");
  ring.open_gate();  // the kernel now writes a result, to memory that must still be there
  expect(rig(kernel::built_in).call(echo_of("next")).data == "next", "a new ring to work");
  std::exit(0);  // the abandoned handler was never joined, so its memory stays too
}

void forked_child() {
  const rig ring(kernel::built_in, never_parking());
  const cbx_ring_command command = bare(CBX_RING_ECHO);
  const pid_t child = fork_with_deadline();
  if (child == 0) {
    _exit(cbx_ring_push(ring, &command, 1, 0, nullptr) == CBX_ERROR_UNSUPPORTED ? 0 : 1);
  }
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0, "the child to be refused");
  expect(ring.call(echo_of("parent")).data == "parent", "the parent's ring to work");
}

void expect_failed(rig& ring, cbx_status status) {
  const cbx_ring_command command = bare(CBX_RING_ECHO);
  std::puts(cbx_last_error());
  expect(status == CBX_ERROR_DRIVER, "an error");
  expect(ring.info().state == CBX_RING_FAILED, "a failed ring");
  expect(cbx_ring_push(ring, &command, 1, 0, nullptr) == CBX_ERROR_DRIVER, "pushes to fail");
  expect(cbx_ring_drain(ring, CBX_RING_FOREVER) == CBX_ERROR_DRIVER, "a drain to fail");
  check_cbx(cbx_ring_destroy(ring.release()));
}

void trap() {
  rig ring(kernel::tests);
  ring.push(echo_of("before"));
  check_cbx(cbx_ring_drain(ring, patience_us));
  ring.push(bare(op_trap));
  expect(cbx_ring_drain(ring, CBX_RING_FOREVER) == CBX_ERROR_DRIVER, "the trap to end the wait");
  expect(ring.take().data == "before", "the earlier result");
  cbx_ring_result result{};
  expect_failed(ring, cbx_ring_poll(ring, &result, nullptr, 0));
}

void device_reset() {
  rig ring(kernel::tests);
  ring.call(bare(op_count));
  expect(runtime_reset() == 0, "the reset to succeed");
  const cbx_ring_command command = bare(op_count);
  cbx_ring_result result{};
  cbx_status status = cbx_ring_push(ring, &command, 1, 0, nullptr);
  // Polling alone must find out.
  wait_for([&] {
    status = cbx_ring_poll(ring, &result, nullptr, 0);
    return status != CBX_ERROR_NOT_READY;
  });
  expect_failed(ring, status);
  expect(rig(kernel::built_in).call(echo_of("next")).data == "next", "a new ring to work");
  std::exit(0);  // the rig's memory went with the context
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)()> endings{{"exit", exit_in_flight},
                                                  {"stuck", stuck_handler},
                                                  {"fork", forked_child},
                                                  {"trap", trap},
                                                  {"reset", device_reset}};
  current_target();
  endings.at(argc == 2 ? argv[1] : "")();
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}

// Faults while the library opens the driver. Each trial needs a process that has not used it yet.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "faults/trial.hpp"
#include "support/catch.hpp"
#include "support/copy_list.hpp"

using namespace cbx::test;

namespace {

enum child_status { struck, failed, past_the_last };

child_status first_copy(trial next) try {
  const transfer list(memory::device, memory::pageable, {10, 10, 10, 10, 10, 5000});
  const stream in;
  next.attempt([&] { return cbx_copy_bytes_ex(list.chunks().data(), 6, nullptr, in); });
  in.sync();
  const bool recovered = list.verify({.route = CBX_ROUTE_KERNEL}, in).kernel_launches > 0 &&
                         list.verify({.route = CBX_ROUTE_BATCH}, in).batch_calls > 0 &&
                         capabilities().backend == CBX_BACKEND_CUDA;
  if (!recovered) {
    throw std::runtime_error("a route stayed switched off");
  }
  return next.struck() ? struck : past_the_last;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s: %s\n", next.describe().c_str(), failure.what());
  return failed;
}

}  // namespace

TEST_CASE("faults in the library's first call", "[.][first_use][stand_in]") {
  for (const fault kind : fault_kinds()) {
    int status = 0;
    unsigned position = 0;
    do {
      const pid_t child = fork();
      if (child == 0) {
        _exit(first_copy(trial(kind, position)));
      }
      INFO("fault " << static_cast<int>(kind) << " at step " << position++);
      REQUIRE(waitpid(child, &status, 0) == child);
      REQUIRE(WIFEXITED(status));
      CHECK(WEXITSTATUS(status) != failed);
    } while (WEXITSTATUS(status) != past_the_last && position < 1000);
    CHECK(position > 5);
  }
}

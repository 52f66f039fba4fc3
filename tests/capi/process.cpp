// process <scenario>: cbx at the end of a process and across a fork.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <utility>

#include "../support/fork.hpp"
#include "guest.hpp"

namespace cbx::guest {
namespace {

// A hang becomes a signal.
constexpr unsigned deadline_seconds = 60;

// Never destroyed: a stream may still be using their memory as the process ends.
round_trip* volatile abandoned = nullptr;
void* volatile abandoned_stream = nullptr;

cbx_stream abandon_a_round_trip() {
  cbx_stream stream = nullptr;
  abandoned = new round_trip(device_block(large), large);
  check(cbx_stream_create(&stream));
  abandoned_stream = stream;
  return stream;
}

void exit_in_flight() {
  cbx_stream stream = abandon_a_round_trip();
  abandoned->complete(stream);
  check(abandoned->queue(stream, CBX_ORDER_STREAM));
}

void exit_beside_a_call() {
  static std::atomic<unsigned> rounds = 0;
  std::thread([stream = abandon_a_round_trip()] {
    // Once the driver has shut down it refuses, which cbx passes on.
    while (abandoned->queue(stream) == CBX_OK) {
      ++rounds;
      rounds.notify_one();
    }
    expect(rounds != 0, "copies work before the exit");
  }).detach();
  rounds.wait(0);
}

// The driver shuts itself down in an exit handler, so a call after that may fail, but in words.
struct copies_when_destroyed {
  ~copies_when_destroyed() {
    void* block = nullptr;
    const cbx_status status = cbx_alloc(large, CBX_SPACE_DEVICE, &block);
    if (status == CBX_ERROR_DRIVER && last_error_has("DEINITIALIZED")) {
      return;
    }
    check(status);
    round_trip(block, large).complete();
    check(cbx_free(block));
    expect(cbx_setting_set("CBX_THREADS", "many") != CBX_OK && last_error_has("many"),
           "errors still have their words");
  }
};

// Made before anything of cbx's, these are destroyed after it.
void static_destructor() {
  static const copies_when_destroyed late;
  copy_and_check();
}

void first_use_in_destructor() { static const copies_when_destroyed late; }

void thread_destructor() {
  std::thread([] {
    static thread_local const copies_when_destroyed late;
    copy_and_check();
    expect(cbx_copy_bytes(nullptr, nullptr, 1, nullptr) != CBX_OK, "a null pointer is refused");
  }).join();
}

// A lone copy takes a short cut past most of the library.
void setting_for_no_device() {
  static bool warned = false;
  setenv("CBX_CHECK_DEV_77", "on", 1);
  const auto note = [](uint32_t /*level*/, const char* message, void* /*user_data*/) {
    warned = warned || std::string_view(message).starts_with("CBX_CHECK_DEV_77");
  };
  check(cbx_log_set_callback(note, nullptr));
  const char byte = 1;
  check(cbx_copy_bytes(device_block(1), &byte, 1, nullptr));
  expect(warned, "a setting for a device that does not exist is warned about");
}

void in_a_child(void (*body)()) {
  const pid_t child = test::fork_with_deadline();
  expect(child >= 0, "fork succeeds");
  if (child == 0) {
    body();
    // The ordinary way out runs exit handlers, which must not wait for the parent's threads.
    test::sanitized ? std::_Exit(0) : std::exit(0);
  }
  int status = 0;
  expect(waitpid(child, &status, 0) == child && WIFEXITED(status), "the child exits by itself");
  if (WEXITSTATUS(status) != 0) {
    std::_Exit(WEXITSTATUS(status));
  }
}

void fork_before_use() {
  // Calls that need no device are not a use.
  expect(cbx_version() == CBX_VERSION, "the version is the header's");
  check(cbx_setting_set("CBX_THREADS", "2"));
  in_a_child([] { copy_and_check(); });
  copy_and_check();
}

void expect_refusals() {
  char bytes[2] = {};
  void* handle = nullptr;
  int32_t devices = 0;
  const auto expect_refused = [](cbx_status status) {
    expect(status == CBX_ERROR_UNSUPPORTED && last_error_has("fork"), "the child is told why");
  };
  expect_refused(abandoned->queue(abandoned_stream));
  expect_refused(cbx_copy_bytes(&bytes[0], &bytes[1], 1, nullptr));
  expect_refused(cbx_stream_sync(abandoned_stream));
  expect_refused(cbx_alloc(1, CBX_SPACE_DEVICE, &handle));
  expect_refused(cbx_stream_create(&handle));
  expect_refused(cbx_event_create(&handle));
  expect_refused(cbx_host_register(bytes, sizeof bytes));
  expect_refused(cbx_device_count(&devices));
  expect_refused(cbx_warm_up(nullptr));
  expect_refused(cbx_trim());
}

void fork_after_use() {
  cbx_stream stream = abandon_a_round_trip();
  abandoned->complete(stream);
  // A thread that is inside cbx at the fork leaves its locks taken in the child.
  std::atomic<bool> stop = test::sanitized;
  std::thread busy([&] {
    while (!stop) {
      check(cbx_setting_set("CBX_THREADS", "2"));
      copy_and_check(large / 8);
    }
  });
  if (test::sanitized) {
    busy.join();
  }
  for (int round = 0; round < 10; ++round) {
    in_a_child(expect_refusals);
  }
  if (!stop.exchange(true)) {
    busy.join();
  }
  abandoned->complete(stream);
}

constexpr std::pair<std::string_view, void (*)()> scenarios[] = {
    {"exit_in_flight", exit_in_flight},       {"exit_beside_a_call", exit_beside_a_call},
    {"static_destructor", static_destructor}, {"first_use_in_destructor", first_use_in_destructor},
    {"thread_destructor", thread_destructor}, {"fork_before_use", fork_before_use},
    {"fork_after_use", fork_after_use},       {"setting_for_no_device", setting_for_no_device}};

}  // namespace
}  // namespace cbx::guest

int main(int argc, char** argv) {
  alarm(cbx::guest::deadline_seconds);
  for (const auto& [name, run] : cbx::guest::scenarios) {
    if (argc == 2 && name == argv[1]) {
      run();
      return 0;
    }
  }
  cbx::guest::leave(1, "no such scenario", "see process.cpp");
}

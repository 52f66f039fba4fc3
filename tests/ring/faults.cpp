// Bad input, failing commands and failing kernels. Faults that spoil a process are in endings.cpp.
#include <array>
#include <stdexcept>
#include <vector>

#include "kernels.hpp"
#include "rig.hpp"
#include "support/catch.hpp"
#include "support/target.hpp"

using namespace cbx::test;

namespace {

void check_refused(cbx_status status, const std::string& words) {
  CHECK(status == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains(words));
}

// Gives the first error that making and using a ring runs into.
cbx_status use_with_launch(cbx_ring_launch launch, void* user_data = nullptr) {
  cbx_ring_options options = ring_options();
  options.launch = launch;
  options.user_data = user_data;
  options.idle_us = 1;
  cbx_ring* ring = nullptr;
  cbx_status status = cbx_ring_create(&options, &ring);
  const cbx_ring_command command = bare(CBX_RING_ECHO);
  for (int round = 0; round < 1000 && status == CBX_OK; ++round) {
    cbx_ring_result result{};
    status = cbx_ring_push(ring, &command, 1, 0, nullptr);
    status = status != CBX_OK ? status : cbx_ring_wait(ring, &result, nullptr, 0, patience_us);
    status = status != CBX_OK ? status : cbx_ring_pause(ring, patience_us);
    status = status != CBX_OK ? status : cbx_ring_resume(ring);
  }
  REQUIRE_OK(cbx_ring_destroy(ring));
  return status;
}

}  // namespace

TEST_CASE("bad options are refused") {
  const auto refused = [](std::uint32_t cbx_ring_options::*field, std::uint32_t value,
                          const char* words) {
    cbx_ring_options options = ring_options();
    options.*field = value;
    auto* ring = reinterpret_cast<cbx_ring*>(&options);
    check_refused(cbx_ring_create(&options, &ring), words);
    CHECK(ring == nullptr);
  };
  refused(&cbx_ring_options::capacity, 1, "capacity is 1; it must be a power of two from 2");
  refused(&cbx_ring_options::capacity, 1000, "capacity is 1000");
  refused(&cbx_ring_options::capacity, 1U << 21, "to 1048576");
  refused(&cbx_ring_options::max_size, (128U << 20) + 1, "max_size is 134217729");
  refused(&cbx_ring_options::max_size, UINT32_MAX, "max_size is 4294967295");
  refused(&cbx_ring_options::buffer_size, 65535, "from max_size (65536)");
  refused(&cbx_ring_options::buffer_size, UINT32_MAX, "buffer_size is 4294967295");
  refused(&cbx_ring_options::threads, 48, "threads is 48");
  refused(&cbx_ring_options::threads, 1056, "threads is 1056");
  refused(&cbx_ring_options::reserved, 1, "reserved is 1");
  refused(&cbx_ring_options::struct_size, 0, "struct_size");
  check_refused(cbx_ring_create(nullptr, nullptr), "ring is null");
}

TEST_CASE("the defaults are the documented ones") {
  const cbx_ring_info info = rig(kernel::built_in).info();
  CHECK(info.capacity == 16384);
  CHECK(info.max_size == 65536);
  CHECK(info.buffer_size == 1 << 20);
  CHECK(info.threads == 1024);
  CHECK(info.idle_us == 10'000);
  CHECK(rig(kernel::tests).info().threads == 256);
}

TEST_CASE("a list with a bad command is refused as a whole") {
  cbx_ring_options options = ring_options();
  options.capacity = 4;
  options.max_size = 100;
  options.buffer_size = 200;
  options.threads = 64;
  const rig ring(kernel::built_in, options);
  const std::string text(101, 'x');
  const auto refused = [&](const cbx_ring_command& bad, const char* words) {
    const std::array commands{cbx_ring_command{text.data(), 100, CBX_RING_ECHO, 0, 0, 100}, bad};
    check_refused(cbx_ring_push(ring, commands.data(), 2, CBX_RING_FOREVER, nullptr), words);
  };
  refused({text.data(), 101, 1, 0, 0, 0}, "command 1: its payload has 101 bytes");
  refused({text.data(), SIZE_MAX, 1, 0, 0, 0}, "max_size is 100");
  refused({nullptr, 1, 1, 0, 0, 0}, "command 1: its payload of 1 bytes is null");
  refused({nullptr, 100, CBX_RING_ECHO, 0, 0, 100}, "command 1: its payload of 100 bytes is null");
  refused({nullptr, 0, 65536, 0, 0, 0}, "command 1: opcode 65536");
  refused({nullptr, 0, 1, 4, 0, 0}, "command 1: unknown flags 0x4");
  refused({nullptr, 0, 1, 0, 65, 0}, "command 1: it wants 65 threads, and the ring has 64");
  refused({nullptr, 0, 1, 0, 0, 101}, "command 1: result_capacity is 101");
  refused({text.data(), 100, 1, 0, 0, 0}, "need 224 bytes for payloads");
  refused({nullptr, 0, 1, 0, 0, 100}, "and 224 for results");
  const std::vector<cbx_ring_command> many(5, bare(CBX_RING_ECHO));
  check_refused(cbx_ring_push(ring, many.data(), 5, 0, nullptr), "5 commands do not fit");
  check_refused(cbx_ring_push(ring, nullptr, 1, 0, nullptr), "commands is null");
  check_refused(cbx_ring_push(nullptr, many.data(), 1, 0, nullptr), "ring is null");
  check_refused(cbx_ring_commit(ring, 0), "not reserved");
  REQUIRE_OK(cbx_ring_push(ring, nullptr, 0, 0, nullptr));
  CHECK(ring.call(echo_of("first")).ticket == 0);
}

TEST_CASE("a failed command gets an error result, and the ring goes on") {
  const rig ring(kernel::built_in);
  const std::string text(25, 'x');
  const cbx_chunk null_copy{nullptr, text.data(), 1};
  const cbx_ring_fill wrapping_fill{reinterpret_cast<void*>(UINTPTR_MAX), 0, 2};
  std::vector<cbx_ring_command> commands{bare(65535),
                                         bare(0, 0, 64),
                                         bare(CBX_RING_COPY),
                                         with_payload(CBX_RING_COPY, null_copy),
                                         with_payload(CBX_RING_FILL, wrapping_fill),
                                         {text.data(), text.size(), CBX_RING_ECHO, 0, 0, 0},
                                         echo_of(text)};
  REQUIRE_OK(cbx_ring_push(ring, commands.data(), commands.size(), 0, nullptr));
  for (const std::uint32_t outcome :
       {CBX_RING_UNKNOWN_OPCODE, CBX_RING_UNKNOWN_OPCODE, CBX_RING_BAD_PAYLOAD,
        CBX_RING_BAD_PAYLOAD, CBX_RING_BAD_PAYLOAD, CBX_RING_RESULT_TOO_LONG, CBX_RING_DONE}) {
    CHECK(ring.take().outcome == outcome);
  }

  // With no result to carry it, a failure is counted: in a backlog, alone, and across a park.
  for (cbx_ring_command& command : commands) {
    command.flags = CBX_RING_NO_RESULT | CBX_RING_INDEPENDENT;
  }
  REQUIRE_OK(cbx_ring_push(ring, commands.data(), commands.size(), 0, nullptr));
  REQUIRE_OK(cbx_ring_drain(ring, patience_us));
  CHECK(ring.info().silent_failures == 5);
  wait_for([&] { return ring.info().state == CBX_RING_PARKED; });
  ring.push(commands[0]);
  REQUIRE_OK(cbx_ring_drain(ring, patience_us));
  CHECK(ring.info().silent_failures == 6);
  CHECK(ring.info().results_owed == 0);
}

TEST_CASE("a result that does not fit the caller's buffer stays in the ring") {
  const rig ring(kernel::built_in);
  const std::string text(GENERATE(9U, 900U), 'x');
  cbx_ring_result result{};
  std::array<char, 8> small{};
  CHECK(cbx_ring_poll(ring, &result, small.data(), small.size()) == CBX_ERROR_NOT_READY);
  ring.push(echo_of(text));
  check_refused(cbx_ring_wait(ring, &result, small.data(), small.size(), patience_us), "it stays");
  CHECK(result.size == text.size());
  check_refused(cbx_ring_poll(ring, &result, nullptr, 1000), "data is null");
  CHECK(ring.take().data == text);
}

TEST_CASE("a handler that does not answer gives a timeout") {
  const rig ring(kernel::tests);
  ring.hold();
  cbx_ring_result result{};
  CHECK(cbx_ring_wait(ring, &result, nullptr, 0, 30'000) == CBX_ERROR_TIMEOUT);
  CHECK_THAT(cbx_last_error(), contains("no result after 30000 us"));
  CHECK(ring.info().state == CBX_RING_RUNNING);
  ring.open_gate();
  CHECK(ring.take().outcome == CBX_RING_DONE);
}

TEST_CASE("a launch that fails is an error, the first or a later one") {
  int good_launches = GENERATE(0, 2);
  const auto launch = [](void* port, std::uint32_t threads, cbx_stream stream, void* left) {
    if ((*static_cast<int*>(left))-- <= 0) {
      return 77;
    }
    if (on_host()) {
      cbx::serve_ring_on_host(port, cbx::ring_builtins{});
      return 0;
    }
    return launch_handler(port, 1, threads, stream, {});
  };
  CHECK(use_with_launch(launch, &good_launches) == CBX_ERROR_DRIVER);
  CHECK_THAT(cbx_last_error(), contains("the launch function returned 77"));
}

TEST_CASE("watching a ring's state is enough to learn that its kernel is gone") {
  cbx_ring_options options{};
  options.struct_size = sizeof options;
  options.launch = [](void*, std::uint32_t, cbx_stream, void*) { return 0; };
  cbx_ring* ring = nullptr;
  REQUIRE_OK(cbx_ring_create(&options, &ring));
  const cbx_ring_command silent{nullptr, 0, CBX_RING_ECHO, CBX_RING_NO_RESULT, 0, 0};
  REQUIRE_OK(cbx_ring_push(ring, &silent, 1, 0, nullptr));
  cbx_ring_info info{};
  info.struct_size = sizeof info;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (info.state != CBX_RING_FAILED && std::chrono::steady_clock::now() < deadline) {
    cbx_ring_get_info(ring, &info);
  }
  CHECK(info.state == CBX_RING_FAILED);
  cbx_ring_destroy(ring);
}

TEST_CASE("a launch function that throws is an error") {
  CHECK(use_with_launch([](void*, std::uint32_t, cbx_stream, void*) -> std::int32_t {
          throw std::runtime_error("no kernel today");
        }) == CBX_ERROR_DRIVER);
  CHECK_THAT(cbx_last_error(), contains("no kernel today"));
}

TEST_CASE("a kernel that does not serve the ring is an error") {
  CHECK(use_with_launch([](void*, std::uint32_t, cbx_stream, void*) { return 0; }) ==
        CBX_ERROR_DRIVER);
  CHECK_THAT(cbx_last_error(), contains("ended without serving it"));
}

TEST_CASE("a launch of the wrong shape is an error", "[gpu]") {
  auto shape = GENERATE(std::array{2U, 256U}, std::array{1U, 128U}, std::array{1U, 33U});
  const auto launch = [](void* port, std::uint32_t, cbx_stream stream, void* blocks_and_threads) {
    const auto* const wrong = static_cast<unsigned*>(blocks_and_threads);
    return launch_handler(port, wrong[0], wrong[1], stream, {});
  };
  CHECK(use_with_launch(launch, shape.data()) == CBX_ERROR_DRIVER);
  CHECK_THAT(cbx_last_error(), contains("one block of 256 threads"));
}

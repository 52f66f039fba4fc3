// Parking, pausing and stopping, and living beside the calls that a resident kernel holds up.
#include <chrono>
#include <thread>
#include <vector>

#include "kernels.hpp"
#include "rig.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

cbx_ring_options idle_after(std::int64_t us) {
  cbx_ring_options options = ring_options();
  options.idle_us = us;
  return options;
}

// Keeps a ring from ever being idle, and checks at the end that each command ran once.
class traffic {
 public:
  explicit traffic(const rig& ring)
      : ring_(ring), thread_([this](const std::stop_token& stop) {
          for (; !stop.stop_requested(); ++pushed_) {
            ring_.push(bare(op_count, CBX_RING_NO_RESULT));
          }
        }) {}

  void finish() {
    thread_.request_stop();
    thread_.join();
    CHECK(ring_.call(bare(op_count)).as<std::uint64_t>() == pushed_);
  }

 private:
  const rig& ring_;
  std::uint64_t pushed_ = 0;
  std::jthread thread_;
};

}  // namespace

TEST_CASE("an idle ring parks, and the next push wakes it") {
  const rig ring(GENERATE(kernel::built_in, kernel::tests), idle_after(200));
  for (std::uint64_t round = 1; round <= 10; ++round) {
    wait_for([&] { return ring.info().state == CBX_RING_PARKED; });
    REQUIRE(ring.info().launches == round);
    REQUIRE(ring.call(echo_of("awake")).data == "awake");
  }
}

TEST_CASE("a ring stays for its idle time") {
  const rig ring(kernel::built_in, idle_after(GENERATE(std::int64_t{CBX_RING_FOREVER}, patience_us,
                                                       std::int64_t{INT64_MAX})));
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  CHECK(ring.call(echo_of("here")).data == "here");
  CHECK(ring.info().state == CBX_RING_RUNNING);
  CHECK(ring.info().launches == 1);
}

TEST_CASE("a paused ring keeps its commands until the last resume") {
  const rig ring(kernel::tests, idle_after(CBX_RING_FOREVER));
  REQUIRE_OK(cbx_ring_pause(ring, patience_us));
  REQUIRE_OK(cbx_ring_pause(ring, patience_us));
  ring.push(bare(op_count));
  REQUIRE_OK(cbx_ring_resume(ring));
  CHECK(cbx_ring_drain(ring, 5000) == CBX_ERROR_TIMEOUT);
  CHECK_THAT(cbx_last_error(), contains("commands to run: 1, results to take: 1, paused"));
  CHECK(ring.info().launches == 1);
  REQUIRE_OK(cbx_ring_resume(ring));
  CHECK(ring.take().outcome == CBX_RING_DONE);
  CHECK(cbx_ring_resume(ring) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("not paused"));
}

TEST_CASE("a pause that times out leaves the ring running") {
  const rig ring(kernel::tests);
  ring.hold();
  CHECK(cbx_ring_pause(ring, 2000) == CBX_ERROR_TIMEOUT);
  ring.open_gate();
  CHECK(ring.take().outcome == CBX_RING_DONE);
  CHECK(ring.call(echo_of("on")).data == "on");
}

TEST_CASE("a pause gets through traffic, and nothing runs during it") {
  const rig ring(kernel::tests, idle_after(CBX_RING_FOREVER));
  traffic busy(ring);
  for (int round = 0; round < 10; ++round) {
    REQUIRE_OK(cbx_ring_pause(ring, patience_us));
    const std::uint64_t completed = ring.info().completed;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    REQUIRE(ring.info().completed == completed);
    REQUIRE_OK(cbx_ring_resume(ring));
    wait_for([&] { return ring.info().completed != completed; });
  }
  busy.finish();
}

TEST_CASE("stopping finishes the commands and keeps their results") {
  const rig ring(kernel::tests, idle_after(CBX_RING_FOREVER));
  ring.hold();
  ring.push(echo_of("last"));
  CHECK(cbx_ring_stop(ring, 1000) == CBX_ERROR_TIMEOUT);
  const cbx_ring_command late = bare(op_count);
  CHECK(cbx_ring_push(ring, &late, 1, 0, nullptr) == CBX_ERROR_UNSUPPORTED);
  CHECK_THAT(cbx_last_error(), contains("stopped"));
  ring.open_gate();
  REQUIRE_OK(cbx_ring_stop(ring, patience_us));
  CHECK(ring.info().state == CBX_RING_STOPPED);
  CHECK(ring.take().opcode == op_hold);
  CHECK(ring.take().data == "last");
  cbx_ring_result result{};
  CHECK(cbx_ring_wait(ring, &result, nullptr, 0, CBX_RING_FOREVER) == CBX_ERROR_TIMEOUT);
  CHECK_THAT(cbx_last_error(), contains("owes no result"));
}

TEST_CASE("a ring can be destroyed with commands in flight") {
  for (int round = 0; round < 10; ++round) {
    rig ring(kernel::tests, idle_after(round % 2 == 0 ? 1 : CBX_RING_FOREVER));
    const std::vector<cbx_ring_command> commands(5000, bare(op_count));
    REQUIRE_OK(cbx_ring_push(ring, commands.data(), commands.size(), 0, nullptr));
    void* room = nullptr;
    std::uint64_t ticket = 0;
    REQUIRE_OK(cbx_ring_reserve(ring, commands.data(), 0, &room, &ticket));
    REQUIRE_OK(cbx_ring_destroy(ring.release()));
  }
}

TEST_CASE("every route copies beside a ring that never parks") {
  constexpr std::size_t count = 64;
  constexpr std::size_t size = 4096;
  const block device = allocate(count * size, CBX_SPACE_DEVICE);
  const block other = allocate(count * size, CBX_SPACE_DEVICE);
  const block pinned = allocate(count * size, CBX_SPACE_PINNED);
  const rig ring(kernel::built_in, idle_after(CBX_RING_FOREVER));
  cbx_stream stream = nullptr;
  REQUIRE_OK(cbx_stream_create(&stream));
  cbx_options options{};
  options.struct_size = sizeof options;
  for (; options.route <= CBX_ROUTE_KERNEL; ++options.route) {
    const std::string sent(count * size, static_cast<char>('a' + options.route));
    std::string back(count * size, '\0');
    const char* from = sent.data();
    for (char* const to : {device.get(), other.get(), pinned.get(), device.get(), back.data()}) {
      std::vector<cbx_chunk> chunks;
      chunks.reserve(count);
      for (std::size_t n = 0; n < count; ++n) {
        chunks.push_back({to + n * size, from + (count - 1 - n) * size, size});
      }
      REQUIRE_OK(cbx_copy_bytes_ex(chunks.data(), count, &options, stream));
      from = to;
    }
    REQUIRE_OK(cbx_stream_sync(stream));
    REQUIRE((back == sent));
  }
  REQUIRE_OK(cbx_stream_destroy(stream));
}

TEST_CASE("cbx's own frees and rings do not hang behind a ring") {
  const rig ring(kernel::tests, idle_after(CBX_RING_FOREVER));
  traffic busy(ring);
  {
    const block device = allocate(4096, CBX_SPACE_DEVICE);
    const rig other(kernel::built_in, idle_after(CBX_RING_FOREVER));
    CHECK(other.call(echo_of("two")).data == "two");
    REQUIRE_OK(cbx_trim());
    CHECK(other.call(echo_of("again")).data == "again");
  }
  busy.finish();
}

TEST_CASE("the runtime's waiting calls return beside an idle ring", "[gpu]") {
  const rig ring(kernel::built_in);
  for (const auto waits :
       {runtime_malloc_and_free, runtime_synchronize, runtime_launch_new_kernel}) {
    REQUIRE(ring.call(echo_of("resident")).data == "resident");
    REQUIRE(waits() == 0);
    REQUIRE(ring.info().state == CBX_RING_PARKED);
  }
}

TEST_CASE("a pause lets cudaFree through under traffic", "[gpu]") {
  const rig ring(kernel::tests, idle_after(CBX_RING_FOREVER));
  traffic busy(ring);
  for (int round = 0; round < 5; ++round) {
    REQUIRE_OK(cbx_ring_pause(ring, patience_us));
    REQUIRE(runtime_malloc_and_free() == 0);
    REQUIRE_OK(cbx_ring_resume(ring));
  }
  busy.finish();
}

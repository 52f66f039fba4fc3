// Pushing, running and taking.
#include <algorithm>
#include <array>
#include <random>
#include <thread>
#include <vector>

#include "rig.hpp"
#include "support/catch.hpp"
#include "support/target.hpp"

using namespace cbx::test;

namespace {

std::string noise(std::size_t size, std::size_t seed) {
  std::mt19937_64 random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) {
    byte = static_cast<char>(random());
  }
  return bytes;
}

}  // namespace

TEST_CASE("payloads of every length come back whole") {
  const rig ring(kernel::built_in);
  const std::uint32_t flags = GENERATE(0U, std::uint32_t{CBX_RING_INDEPENDENT});
  const std::uint32_t threads = GENERATE(0U, 50U);
  std::vector<std::string> payloads{noise(65535, 1), noise(65536, 2), std::string(24, '\xff')};
  for (std::size_t size = 0; size < 100; ++size) {
    payloads.push_back(noise(size, size));
  }
  std::vector<cbx_ring_command> commands;
  for (const std::string& payload : payloads) {
    commands.emplace_back(echo_of(payload, flags)).threads = threads;
  }

  SECTION("one at a time") {
    for (std::size_t n = 0; n < commands.size(); ++n) {
      REQUIRE(ring.call(commands[n]).data == payloads[n]);
    }
  }
  SECTION("as one list") {
    REQUIRE_OK(cbx_ring_push(ring, commands.data(), commands.size(), 0, nullptr));
    for (std::size_t n = 0; n < commands.size(); ++n) {
      const answer taken = ring.take();
      REQUIRE(taken.ticket == n);
      REQUIRE(taken.opcode == CBX_RING_ECHO);
      REQUIRE(taken.outcome == CBX_RING_DONE);
      REQUIRE(taken.data == payloads[n]);
    }
  }
}

TEST_CASE("each of a run of alike commands carries its own payload") {
  const rig ring(kernel::tests);
  std::vector<std::array<std::uint64_t, 4>> payloads(33 * 9);
  std::vector<cbx_ring_command> commands;
  for (std::uint64_t n = 0; n < payloads.size(); ++n) {
    payloads[n] = {numbered_word(n, 0), numbered_word(n, 1), numbered_word(n, 2),
                   numbered_word(n, 3)};
    commands.push_back({payloads[n].data(), n / 9, op_numbered, CBX_RING_NO_RESULT, 0, 0});
  }
  REQUIRE_OK(cbx_ring_push(ring, commands.data(), commands.size(), 0, nullptr));
  REQUIRE_OK(cbx_ring_drain(ring, patience_us));
  CHECK(ring.info().silent_failures == 0);
  commands[0] = commands[100];  // which is wrong for its ticket
  REQUIRE_OK(cbx_ring_push(ring, commands.data(), 1, 0, nullptr));
  REQUIRE_OK(cbx_ring_drain(ring, patience_us));
  CHECK(ring.info().silent_failures == 1);
}

TEST_CASE("copy and fill change their bytes and no others") {
  constexpr std::size_t extent = 80'000;
  const std::uint32_t space = GENERATE(as<std::uint32_t>{}, CBX_SPACE_DEVICE, CBX_SPACE_PINNED);
  const block target = allocate(extent, space);
  const block source = allocate(extent, CBX_SPACE_PINNED);
  const rig ring(kernel::built_in);
  std::string expected = noise(extent, 3);
  copy_now(target.get(), expected.data(), extent);
  noise(extent, 4).copy(source.get(), extent);

  std::mt19937_64 random(5);
  for (int round = 0; round < 300; ++round) {
    const std::size_t size = random() % (round % 20 == 0 ? extent / 2 : 200);
    const std::size_t to = random() % (extent / 2);
    const std::size_t from = round % 3 == 0 ? to : round % 3 == 1 ? to ^ 4 : random() % 64;
    const std::uint32_t threads = std::array{1U, 7U, 32U, 100U, 1024U}.at(random() % 5);
    const cbx_chunk copy{target.get() + to, source.get() + from, size};
    const cbx_ring_fill fill{target.get() + to, random(), size};
    cbx_ring_command command = with_payload(CBX_RING_COPY, copy, threads);
    if (random() % 2 == 0) {
      expected.replace(to, size, source.get() + from, size);
    } else {
      command = with_payload(CBX_RING_FILL, fill, threads);
      for (std::size_t at = 0; at < size; ++at) {
        expected[to + at] = static_cast<char>(fill.pattern >> at % 8 * 8);
      }
    }
    command.flags = CBX_RING_NO_RESULT;
    ring.push(command);
  }
  REQUIRE_OK(cbx_ring_drain(ring, patience_us));
  CHECK(ring.info().silent_failures == 0);
  std::string found(extent, '\0');
  copy_now(found.data(), target.get(), extent);
  CHECK((found == expected));
}

TEST_CASE("a handler sees what the CPU wrote before the push, and the CPU what the handler wrote") {
  const block words = allocate(512, CBX_SPACE_PINNED);
  const rig ring(kernel::built_in);
  const cbx_chunk copy{words.get() + 256, words.get(), 256};
  const std::uint32_t threads = GENERATE(1U, 64U);
  for (std::size_t round = 0; round < 200; ++round) {
    const std::string written = noise(copy.size, round);
    written.copy(words.get(), copy.size);
    ring.call(with_payload(CBX_RING_COPY, copy, threads));
    REQUIRE(std::string(words.get() + 256, copy.size) == written);
  }
}

TEST_CASE("a result that skips its fence still shows what earlier commands wrote") {
  const block written = allocate(4096, CBX_SPACE_PINNED);
  const rig ring(kernel::built_in);
  for (std::uint64_t round = 1; round < 256; ++round) {
    const cbx_ring_fill fill{written.get(), round * 0x0101010101010101U, 4096};
    cbx_ring_command command = with_payload(CBX_RING_FILL, fill, round % 2 == 0 ? 1 : 64);
    command.flags = CBX_RING_NO_RESULT;
    ring.push(command);
    std::this_thread::yield();  // so that the echo often comes alone
    ring.call(echo_of("after"));
    REQUIRE(std::count(written.get(), written.get() + 4096, static_cast<char>(round)) == 4096);
  }
}

TEST_CASE("ordered commands see what earlier ones wrote") {
  const rig ring(kernel::tests);
  std::vector<cbx_ring_command> commands(3000, bare(op_count, CBX_RING_NO_RESULT));
  for (std::size_t n = 0; n < commands.size(); n += 7) {
    commands[n].flags = 0;
  }
  REQUIRE_OK(cbx_ring_push(ring, commands.data(), commands.size(), 0, nullptr));
  for (std::size_t n = 0; n < commands.size(); n += 7) {
    const answer taken = ring.take();
    REQUIRE(taken.ticket == n);
    REQUIRE(taken.as<std::uint64_t>() == n);
  }
}

TEST_CASE("a command gets the threads it asks for, and they can wait for each other") {
  cbx_ring_options options = ring_options();
  options.threads = GENERATE(32U, 96U, 1024U);
  const bool backlog = GENERATE(false, true);
  const rig ring(kernel::tests, options);
  for (const std::uint32_t asked : {1U, 2U, 31U, 32U, 33U, 64U, 95U, 96U, 1000U, 1024U}) {
    const cbx_ring_command shuffle = bare(op_shuffle, 0, std::min(asked, options.threads));
    const std::array commands{shuffle, bare(op_fail, 0, shuffle.threads), shuffle};
    const std::size_t count = backlog ? commands.size() : 1;
    REQUIRE_OK(cbx_ring_push(ring, commands.data(), count, 0, nullptr));
    const std::uint64_t threads = on_host() ? 1 : shuffle.threads;
    for (std::size_t n = 0; n < count; ++n) {
      const answer taken = ring.take();
      if (taken.opcode == op_fail) {
        REQUIRE(taken.outcome == CBX_RING_FIRST_USER_OUTCOME + threads - 1);
        continue;
      }
      REQUIRE(taken.as<shuffle_report>().threads == threads);
      REQUIRE(taken.as<shuffle_report>().sum ==
              threads * (taken.ticket + 3) + threads * (threads - 1) / 2);
    }
  }
}

TEST_CASE("a result does not wait for the command behind it") {
  const rig ring(kernel::tests);
  const std::array commands{bare(op_count), bare(op_hold)};
  REQUIRE_OK(cbx_ring_push(ring, commands.data(), commands.size(), 0, nullptr));
  CHECK(ring.take().opcode == op_count);
  ring.open_gate();
  CHECK(ring.take().outcome == CBX_RING_DONE);
}

TEST_CASE("a full ring pushes back and drops nothing") {
  cbx_ring_options options = ring_options();
  options.capacity = 8;
  options.max_size = 100;
  options.buffer_size = 340;
  const rig ring(kernel::built_in, options);
  const auto [size, fitting] = GENERATE(table<std::size_t, std::size_t>({{8, 8}, {100, 3}}));
  const bool paused = GENERATE(true, false);  // if not, it is the results that fill it
  for (std::size_t lap = 0; lap < 5; ++lap) {
    if (paused) {
      REQUIRE_OK(cbx_ring_pause(ring, patience_us));
    }
    for (std::size_t n = 0; n < fitting; ++n) {
      const std::string payload = noise(size, lap + n);
      const cbx_ring_command command = echo_of(payload);
      REQUIRE_OK(cbx_ring_push(ring, &command, 1, 0, nullptr));
    }
    const std::string extra = noise(size, 99);
    const cbx_ring_command command = echo_of(extra, paused ? CBX_RING_NO_RESULT : 0);
    REQUIRE(cbx_ring_push(ring, &command, 1, 0, nullptr) == CBX_ERROR_NOT_READY);
    REQUIRE(cbx_ring_push(ring, &command, 1, 500, nullptr) == CBX_ERROR_TIMEOUT);
    REQUIRE_THAT(cbx_last_error(), contains("still full"));
    if (paused) {
      REQUIRE_OK(cbx_ring_resume(ring));
    }
    for (std::size_t n = 0; n < fitting; ++n) {
      REQUIRE(ring.take().data == noise(size, lap + n));
    }
  }
  CHECK(ring.info().pushed == 5 * fitting);
}

TEST_CASE("a reserved command keeps its place") {
  const rig ring(kernel::built_in);
  const std::string payload = noise(GENERATE(0U, 5U, 24U, 25U, 5000U), 6);
  const bool cancel = GENERATE(false, true);
  cbx_ring_command command = echo_of(payload);
  command.payload = nullptr;
  void* room = nullptr;
  std::uint64_t ticket = 1;
  REQUIRE_OK(cbx_ring_reserve(ring, &command, 0, &room, &ticket));
  CHECK(ticket == 0);
  CHECK(reinterpret_cast<std::uintptr_t>(room) % 16 == 0);
  ring.push(echo_of("later"));
  CHECK(cbx_ring_drain(ring, 1000) == CBX_ERROR_TIMEOUT);
  wait_for([&] { return ring.info().state == CBX_RING_PARKED; });
  CHECK(ring.info().completed == 0);

  payload.copy(static_cast<char*>(room), payload.size());
  REQUIRE_OK(cancel ? cbx_ring_cancel(ring, ticket) : cbx_ring_commit(ring, ticket));
  const answer first = ring.take();
  CHECK(first.outcome == (cancel ? CBX_RING_CANCELLED : CBX_RING_DONE));
  CHECK(first.data == (cancel ? "" : payload));
  CHECK(ring.take().data == "later");
  CHECK(cbx_ring_commit(ring, ticket) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("ticket 0 is not reserved"));
}

TEST_CASE("several threads push and take at once") {
  constexpr std::size_t pairs = 3;
  constexpr std::size_t each = 600;
  cbx_ring_options options = ring_options();
  options.capacity = 64;
  options.max_size = 64;
  options.buffer_size = 1024;
  options.idle_us = 1;
  const rig ring(kernel::built_in, options);
  // Both by ticket.
  std::vector<std::string> sent(pairs * each, "not sent");
  std::vector<std::string> received(pairs * each, "not received");

  std::vector<std::jthread> threads;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    threads.emplace_back([&, pair] {
      for (std::size_t n = 0; n < each; ++n) {
        const std::string payload = noise(n % 65, pair * each + n);
        const cbx_ring_command command = echo_of(payload, n % 3 == 0 ? 0 : CBX_RING_INDEPENDENT);
        std::uint64_t ticket = 0;
        void* room = nullptr;
        if (n % 2 == 0) {
          ticket = ring.push(command);
        } else if (cbx_ring_reserve(ring, &command, patience_us, &room, &ticket) == CBX_OK) {
          payload.copy(static_cast<char*>(room), payload.size());
          cbx_ring_commit(ring, ticket);
        }
        sent.at(ticket) = payload;
      }
    });
    threads.emplace_back([&] {
      for (std::size_t n = 0; n < each; ++n) {
        const answer taken = ring.take();
        received.at(taken.ticket) = taken.data;
      }
    });
  }
  threads.clear();
  CHECK((sent == received));
}

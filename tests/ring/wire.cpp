// What the C ABI cannot reach: half-written slots, and counters at the end of their range.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <vector>

#include "core/error.hpp"
#include "ring/ring.hpp"
#include "support/catch.hpp"

using namespace cbx::impl;
using namespace cbx::impl::rings;

namespace {

context& first_device() try {
  return active_backend().primary_context(0);
} catch (const error& failure) {
  if (failure.status() == CBX_ERROR_NO_DEVICE) {
    std::printf("skipped: %s\n", failure.what());
    std::exit(77);
  }
  throw;
}

}  // namespace

TEST_CASE("a slot carries every bit of a message, and is whole only with all its words") {
  std::mt19937_64 random(1);
  const auto any_message = [&] {
    return wire::message{{random(), random(), random()}, random() >> 4};
  };
  for (int round = 0; round < 200; ++round) {
    const word lap = round % 2 == 0 ? 0 : wire::lap_bit;
    const wire::message sent = any_message();
    const wire::slot fresh = wire::seal(sent, lap);
    const wire::slot stale = wire::seal(any_message(), lap ^ wire::lap_bit);
    const wire::message arrived = wire::unseal(fresh);
    REQUIRE(std::memcmp(&arrived, &sent, sizeof sent) == 0);
    for (unsigned written = 0; written < 16; ++written) {
      wire::slot seen = stale;
      for (unsigned k = 0; k < 4; ++k) {
        seen.words[k] = (written >> k & 1) != 0 ? fresh.words[k] : stale.words[k];
      }
      REQUIRE(wire::is_whole(seen, lap) == (written == 15));
    }
  }
}

TEST_CASE("the shared layout is the one that released kernels were compiled for") {
  CHECK(offsetof(wire::port, settle_cycles) == 24);
  CHECK(offsetof(wire::port, turn) == 128);
  CHECK(offsetof(wire::port, retired) == 256);
  CHECK(offsetof(wire::port, done) == 384);
  CHECK(offsetof(wire::port, silent_failures) == 392);
  CHECK(sizeof(wire::port) == 512);
  CHECK(sizeof(wire::slot) == 32);
}

TEST_CASE("counters wrap") {
  constexpr std::int64_t timeout_us = 20'000'000;
  constexpr std::size_t batch = 5;
  // Just short of where result numbers, 32-bit, signed and 64-bit counters wrap.
  const word first = GENERATE(word{1} << 21, word{1} << 32, word{1} << 63, word{0}) - 22;
  cbx_ring_options options{};
  options.capacity = 8;
  options.max_size = 64;
  options.buffer_size = 64 * batch;
  const auto destroy = [](ring* doomed) { ring::destroy(doomed, timeout_us); };
  const std::unique_ptr<ring, decltype(destroy)> wrapping(new ring(first_device(), options, first));

  for (word sent = 0; sent < 12 * batch; sent += batch) {
    std::vector<std::vector<char>> payloads;
    std::vector<cbx_ring_command> commands;
    for (word n = sent; n < sent + batch; ++n) {
      const auto& bytes = payloads.emplace_back(n * 13 % 65, static_cast<char>(n));
      commands.push_back({bytes.data(), bytes.size(), CBX_RING_ECHO, 0, 0,
                          static_cast<std::uint32_t>(bytes.size())});
    }
    word ticket = 0;
    REQUIRE(wrapping->push(commands, 0, ticket) == CBX_OK);
    REQUIRE(ticket == first + sent);
    REQUIRE(wrapping->push(commands, 0, ticket) == CBX_ERROR_NOT_READY);
    wrapping->drain(timeout_us);
    wrapping->pause(timeout_us);  // the next launch has to pick the counters up
    wrapping->resume();
    for (const auto& payload : payloads) {
      cbx_ring_result result{};
      std::vector<char> data(64);
      REQUIRE(wrapping->poll(result, data.data(), data.size()) == CBX_OK);
      data.resize(result.size);
      REQUIRE(result.ticket == ticket++);
      REQUIRE(data == payload);
    }
  }
}

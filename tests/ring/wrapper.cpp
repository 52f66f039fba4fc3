#include <array>
#include <cbx/cpp/ring.hpp>
#include <cstring>

#include "support/catch.hpp"

using cbx::test::contains;

namespace {

constexpr std::chrono::seconds patience(20);
using row = std::array<double, 9>;

}  // namespace

TEST_CASE("cbx::ring carries values of any size, and can be moved") {
  cbx::ring first;
  CHECK(first.push(cbx::ring_command(CBX_RING_ECHO, 42.0)) == 0);
  cbx::ring ring = std::move(first);
  const row sent{1, 2, 3, 4, 5, 6, 7, 8, -9};
  CHECK(ring.push(cbx::ring_command<row>(CBX_RING_ECHO, sent)) == 1);
  CHECK(ring.wait<double>(patience) == 42.0);
  CHECK(ring.wait<row>(patience) == sent);
  ring.stop(patience);
  CHECK(ring.info().completed == 2);
}

TEST_CASE("cbx::ring tells a full or empty ring from a failure") {
  cbx_ring_options options{};
  options.capacity = 3;
  CHECK_THROWS_WITH(cbx::ring(options), contains("capacity is 3"));
  options.capacity = 2;
  cbx::ring ring(options);
  int value = 7;
  CHECK_FALSE(ring.poll(&value, sizeof value));
  CHECK(ring.try_push(cbx::ring_command(CBX_RING_ECHO, 8)) == 0U);
  CHECK(ring.try_push(cbx::ring_command(999, value)) == 1U);
  CHECK_FALSE(ring.try_push(cbx::ring_command(CBX_RING_ECHO, value)));
  CHECK_THROWS_WITH(
      ring.push(cbx::ring_command(CBX_RING_ECHO, value), std::chrono::microseconds(1)),
      contains("still full"));
  ring.drain(patience);
  CHECK(ring.poll(&value, sizeof value).value().size == sizeof value);
  CHECK(value == 8);
  CHECK_THROWS_WITH(ring.wait<int>(patience), contains("ticket 1 has outcome 1"));
}

TEST_CASE("a reservation that is dropped does not block the ring") {
  cbx::ring ring;
  const cbx_ring_command command{nullptr, sizeof(int), CBX_RING_ECHO, 0, 0, 0};
  CHECK(ring.reserve(command).ticket() == 0);
  cbx::ring::reservation kept = ring.reserve(command);
  const int value = 5;
  std::memcpy(kept.payload(), &value, sizeof value);
  kept.commit();
  CHECK(ring.wait(nullptr, 0, patience).outcome == CBX_RING_CANCELLED);
  CHECK(ring.wait<int>(patience) == value);
}

TEST_CASE("a deadline that has passed does not wait") {
  cbx::ring ring;
  CHECK_THROWS_AS(ring.wait<int>(std::chrono::microseconds(-1)), cbx::error);
  ring.push(cbx::ring_command(CBX_RING_ECHO, 5), std::chrono::seconds(-3));
  CHECK(ring.wait<int>(cbx::ring::forever) == 5);
}

// Spaces, views, buffers, streams and events in cbx.hpp.
#include <cbx/cbx.hpp>
#include <numeric>

#include "support/catch.hpp"
#include "support/stream.hpp"

namespace {

namespace space = cbx::space;
namespace executor = cbx::executor;
using cbx::test::contains;

template <class Executor, bool Pageable, bool Device>
constexpr bool uses =
    cbx::can_use_v<Executor, space::pageable> == Pageable &&
    cbx::can_use_v<Executor, space::device> == Device && cbx::can_use_v<Executor, space::pinned> &&
    cbx::can_use_v<Executor, space::managed>;
static_assert(uses<executor::host, true, false>);
static_assert(uses<executor::gpu, false, true>);
static_assert(uses<executor::peer, false, false>);

template <class Memory>
constexpr bool host_can_loop = requires(Memory& memory) { memory.begin(); };
static_assert(host_can_loop<cbx::view<int, space::pinned>> &&
              host_can_loop<cbx::buffer<int, space::managed>>);
static_assert(!host_can_loop<cbx::view<int, space::device>> &&
              !host_can_loop<cbx::buffer<int, space::device>>);

using device_ints = cbx::view<int, space::device>;
static_assert(!std::is_convertible_v<device_ints, cbx::view<int, space::pageable>>);
static_assert(!std::is_convertible_v<cbx::view<const int, space::device>, device_ints>);
static_assert(!std::is_convertible_v<const cbx::buffer<int, space::device>&, device_ints>);
static_assert(std::is_convertible_v<struct CUstream_st*, cbx::stream_ref>);
static_assert(!std::is_convertible_v<struct CUstream_st**, cbx::stream_ref>);
static_assert(!std::is_convertible_v<cbx::stream*, cbx::stream_ref>);
static_assert(!std::is_constructible_v<device_ints, int*, std::size_t>, "it needs a device");
static_assert(!std::is_copy_constructible_v<cbx::buffer<int, space::device>>);
static_assert(std::is_trivially_copyable_v<device_ints>, "kernels take it by value");

std::string where(cbx::view<const int, space::pinned>) { return "pinned"; }
std::string where(cbx::view<const int, space::device>) { return "device"; }

template <class Space>
void check_buffer() {
  cbx::buffer<int, Space> first(10);
  std::uint32_t found = 0;
  std::int32_t device = -2;
  REQUIRE_OK(cbx_pointer_space(first.data(), &found, &device));
  CHECK(found == Space::value);
  CHECK(first.device() == device);
  CHECK(first.size_bytes() == 40);
  CHECK(cbx::view<int, Space>::checked(first.data(), 10).device() == device);
  // What is certain at compile time is so on this machine.
  CHECK((!cbx::can_use_v<executor::gpu, Space> ||
         cbx::access_to(first.data(), 0) != cbx::access::none));
  CHECK((!cbx::can_use_v<executor::host, Space> ||
         cbx::access_to(first.data(), CBX_EXECUTOR_HOST) != cbx::access::none));

  int* const memory = first.data();
  cbx::buffer<int, Space> second(3);
  second = std::move(first);
  CHECK(second.data() == memory);
  second = {};
  CHECK(second.empty());
  CHECK(cbx_free(memory) == CBX_ERROR_INVALID_ARGUMENT);
}

}  // namespace

TEST_CASE("a buffer is in its space, moves, and frees its memory") {
  check_buffer<space::pageable>();
  check_buffer<space::pinned>();
  check_buffer<space::device>();
  check_buffer<space::managed>();
}

TEST_CASE("functions overload on the space") {
  const cbx::buffer<int, space::pinned> pinned(1);
  cbx::buffer<int, space::device> device(1);
  CHECK(where(pinned) == "pinned");
  CHECK(where(device) == "device");
  CHECK(where(device.view()) == "device");
}

TEST_CASE("views index and slice, and refuse what lies outside") {
  cbx::buffer<int, space::pinned> numbers(5);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto middle = numbers.subview(1, 3);
  middle[0] = 10;
  CHECK(numbers[1] == 10);
  CHECK(std::accumulate(middle.begin(), middle.end(), 0) == 15);
  CHECK(middle.subview(3, 0).empty());
  CHECK_THROWS_WITH(middle.subview(1, 3), contains("do not lie inside 3"));
  CHECK_THROWS_AS(middle.subview(2, SIZE_MAX), cbx::error);
}

TEST_CASE("a checked view refuses memory of another space") {
  cbx::buffer<int, space::pinned> pinned(4);
  cbx::buffer<int, space::device> device(4);
  using pageable_ints = cbx::view<int, space::pageable>;
  CHECK(pageable_ints::checked(pinned.data(), 4).size() == 4);
  CHECK_THROWS_WITH(pageable_ints::checked(device.data(), 4), contains("is device, not pageable"));
  CHECK_THROWS_WITH(device_ints::checked(pinned.data(), 4), contains("is pinned, not device"));
  CHECK_THROWS_AS(device_ints::checked(device.data(), 5), cbx::error);
}

TEST_CASE("errors carry the status and the library's words") {
  using doubles = cbx::buffer<double, space::device>;
  CHECK_THROWS_WITH(doubles(SIZE_MAX / 4), contains("more than any memory"));
  try {
    cbx::check(cbx_device_select(1000));
    FAIL("nothing was thrown");
  } catch (const cbx::error& failure) {
    CHECK(failure.status() == CBX_ERROR_INVALID_ARGUMENT);
    CHECK_THAT(failure.what(), contains("device is 1000"));
  }
}

TEST_CASE("events order streams, and a stream-ordered buffer never waits", "[cuda]") {
  const cbx::test::stream held;
  const cbx::stream follower;
  cbx::event passed;
  CHECK(passed.done());
  cbx::test::gate gate(held);
  const cbx::stream_ref leader(static_cast<CUstream>(held));
  void* memory = nullptr;
  {
    cbx::buffer<int, space::device> scratch(1000, leader);
    memory = scratch.data();
    CHECK(scratch.device() == leader.device());
  }
  CHECK(cbx_free_async(memory, held) == CBX_ERROR_INVALID_ARGUMENT);
  passed.record(leader);
  follower.wait(passed);
  CHECK_FALSE(passed.done());
  CHECK_FALSE(follower.done());
  CHECK(gate.is_closed());
  gate.open();
  follower.sync();
  passed.sync();
  CHECK(follower.done());
}

TEST_CASE("streams and events destroy themselves once", "[stand_in]") {
  const auto before = cbx::test::settled_census();
  {
    std::vector<cbx::stream> streams(2);
    std::vector<cbx::event> events(2);
    streams.resize(5);
    events[0] = cbx::event();
    CHECK(cbx::test::stand_in_controls().take_census().streams == before.streams + 5);
  }
  CHECK(cbx::test::settled_census() == before);
}

// On a stream that is held up, every order reads and writes when it says.
#include "contract/common.hpp"

using namespace cbx::test;

namespace {

// Work before the copy, and work after it, overwrite whatever is due to be touched in stream order.
// The test overwrites the rest as soon as it may.
void check_on_busy_stream(transfer& list, const how& way, const stream& in, bool fits_staging) {
  const memory to = list.dst.kind();
  const memory from = list.src.kind();
  INFO(describe(list.dst, list.src, way));
  const bool never_waits =
      way.order == CBX_ORDER_STREAM ||
      (way.order == CBX_ORDER_AUTO && to != memory::pageable && from != memory::pageable);
  const bool may_wait = !never_waits && (to == memory::pageable || !fits_staging);
  const bool read_early = is_read_before_return(from, way.order);
  const bool read_in_order = !read_early && !(is_host(from) && way.order == CBX_ORDER_ANY);
  const bool changes_after_return = read_in_order && is_host(from) && !may_wait;
  static std::uint8_t value = 0;

  list.src.scramble();
  gate held(in, may_wait ? gate::briefly : gate::failure_deadline);
  if (to != memory::pageable) {
    list.dst.fill_in_stream(++value, in);
  }
  if (read_in_order && !changes_after_return) {
    list.src.fill_in_stream(++value, in);
  }

  list.copy(way, in);
  if (!may_wait) {
    REQUIRE(held.is_closed());
  }
  if (to == memory::pageable && way.order == CBX_ORDER_STREAM) {
    CHECK(list.dst.mismatch() == all_well);
  }
  if (changes_after_return) {
    list.src.scramble();
  }
  list.expect();
  if (is_filled_before_return(to, way.order)) {
    CHECK(!held.is_closed());
    CHECK(list.dst.mismatch() == all_well);
  }
  if (read_early) {
    list.src.scramble();
  } else if (from != memory::pageable) {
    list.src.fill_in_stream(++value, in);
  }
  held.open();
  in.sync();
  CHECK(list.mismatch() == all_well);
}

// The driver may load code for its first memset, which would wait for a gate.
void prepare(const stream& in) {
  start_afresh(in);
  for (const memory kind : {memory::pinned, memory::device, memory::managed}) {
    buffer scratch(kind, 4099);
    scratch.fill_in_stream(1, in);
    in.sync();
  }
}

}  // namespace

TEST_CASE("every order holds on a busy stream, between all spaces", "[timing][cuda][bulk]") {
  const stream in;
  prepare(in);
  for (const memory to : four_spaces) {
    for (const memory from : four_spaces) {
      transfer list(to, from);
      for (const how& way : every_way()) {
        check_on_busy_stream(list, way, in, true);
      }
    }
  }
}

TEST_CASE("every order holds on a busy default stream", "[timing][cuda]") {
  const stream_kind kind = GENERATE(stream_kind::null, stream_kind::per_thread);
  INFO(name_of(kind) << " stream");
  const stream in(kind);
  prepare(in);
  for (const memory host : {memory::pageable, memory::pinned}) {
    transfer up(memory::device, host);
    transfer down(host, memory::device);
    for (const how& way : every_way()) {
      check_on_busy_stream(up, way, in, true);
      check_on_busy_stream(down, way, in, true);
    }
  }
}

TEST_CASE("every order holds for one chunk of any size", "[timing][cuda][bulk]") {
  const stream in;
  prepare(in);
  const std::size_t size = GENERATE(1U, 65'537U, 262'144U, 1'500'000U);
  INFO(size << " bytes");
  for (const memory host : {memory::pageable, memory::pinned}) {
    transfer up(memory::device, host, {size});
    transfer down(host, memory::device, {size});
    for (const how& way : every_way()) {
      check_on_busy_stream(up, way, in, true);
      if (way.route == CBX_ROUTE_AUTO || size == 1) {
        check_on_busy_stream(down, way, in, true);
      }
    }
  }
}

TEST_CASE("every order holds at many times the staging cap", "[timing][cuda][bulk]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "512K");
  const bool one_chunk = GENERATE(false, true);
  const cleanup threads = set_setting("CBX_THREADS", one_chunk ? "3" : "0");
  const sizes shape = one_chunk ? sizes{5 * mib + 1} : sizes(150, 30'001);
  const stream in;
  prepare(in);
  const std::pair<memory, memory> pairs[] = {{memory::device, memory::pageable},
                                             {memory::device, memory::pinned},
                                             {memory::pageable, memory::device},
                                             {memory::pinned, memory::pageable}};
  for (const auto& [to, from] : pairs) {
    transfer list(to, from, shape);
    for (const how& way : every_way()) {
      if (way.route == CBX_ROUTE_AUTO || !(is_host(to) && is_host(from))) {
        check_on_busy_stream(list, way, in, false);
      }
    }
  }
}

TEST_CASE("every order holds when the kernel's table is many times the cap",
          "[timing][cuda][bulk]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "0");
  const stream in;
  prepare(in);
  for (const memory other : {memory::pageable, memory::pinned, memory::device}) {
    transfer to_device(memory::device, other, sizes(12'000, 9));
    transfer from_device(other, memory::device, sizes(12'000, 9));
    for (const std::uint32_t order : all_orders) {
      check_on_busy_stream(to_device, {order}, in, false);
      check_on_busy_stream(from_device, {order}, in, false);
    }
  }
}

TEST_CASE("each chunk of a mixed list keeps its own order", "[timing][cuda]") {
  const transfer early(memory::device, memory::pageable);
  const transfer between_hosts(memory::pinned, memory::pageable);
  transfer late(memory::device, memory::pinned);
  transfer filled(memory::pageable, memory::device);
  std::vector<cbx_chunk> chunks;
  const std::initializer_list<const transfer*> parts = {&filled, &early, &late, &between_hosts};
  for (std::size_t i = 0; i < early.chunks().size(); ++i) {
    for (const transfer* part : parts) {
      chunks.push_back(part->chunks()[i]);
    }
  }
  const stream in;
  prepare(in);
  for (const std::uint32_t route : all_routes) {
    INFO("route " << route);
    const gate held(in, gate::briefly);
    late.src.fill_in_stream(static_cast<std::uint8_t>(route), in);
    filled.src.fill_in_stream(static_cast<std::uint8_t>(route), in);
    CHECK(try_copy(chunks, {.route = route}, in).error == all_well);
    for (const transfer* part : parts) {
      part->expect();
    }
    CHECK(filled.dst.mismatch() == all_well);
    early.scramble_sources();
    between_hosts.scramble_sources();
    in.sync();
    for (const transfer* part : parts) {
      CHECK(part->mismatch() == all_well);
    }
  }
}

TEST_CASE("pinned memory that is promised as pageable is treated as pageable", "[timing][cuda]") {
  transfer up(memory::device, memory::pinned, GENERATE(sizes{100}, awkward_sizes()));
  const transfer down(memory::pinned, memory::device, GENERATE(sizes{100}, awkward_sizes()));
  const stream in;
  prepare(in);
  for (const std::uint32_t route : all_routes) {
    INFO("route " << route);
    const gate held(in, gate::briefly);
    up.copy({.route = route, .src_space = CBX_SPACE_PAGEABLE}, in);
    up.expect();
    up.src.scramble();
    down.copy({.route = route, .dst_space = CBX_SPACE_PAGEABLE}, in);
    down.expect();
    CHECK(down.dst.mismatch() == all_well);
    CHECK(up.mismatch() == all_well);
    down.scramble_sources();
  }
}

TEST_CASE("calls queued behind a gate do not reuse each other's staging", "[timing][cuda]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", GENERATE("1M", "64M"));
  const auto order = GENERATE(as<std::uint32_t>{}, CBX_ORDER_STREAM, CBX_ORDER_DURING_CALL);
  const sizes shape(12, 20'000);
  const std::size_t room = copy_list::room_for(shape);
  buffer host(memory::pageable, room);
  std::vector<std::unique_ptr<buffer>> devices;
  std::vector<copy_list> lists(30);
  for (copy_list& list : lists) {
    buffer& dst = *devices.emplace_back(std::make_unique<buffer>(memory::device, room));
    list.scatter(dst, host, shape, static_cast<unsigned>(devices.size()));
  }
  const stream in;
  start_afresh(in);
  const bool never_waits = order == CBX_ORDER_STREAM;
  gate held(in, never_waits ? gate::failure_deadline : 10 * gate::briefly);
  for (std::size_t i = 0; i < lists.size(); ++i) {
    lists[i].copy({order, all_routes[i % 5]}, in);
    lists[i].expect();
    if (!never_waits) {
      host.scramble();
    }
  }
  CHECK((!never_waits || held.is_closed()));
  held.open();
  in.sync();
  for (const copy_list& list : lists) {
    CHECK(list.mismatch() == all_well);
  }
}

TEST_CASE("a stalled stream that holds all the staging delays no other", "[timing][cuda]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "2M");
  const transfer hog(memory::device, memory::pageable, sizes(8, 1 * mib));
  const transfer up(memory::device, memory::pageable, sizes(30, 30'000));
  const transfer down(memory::pageable, memory::device, sizes(30, 30'000));
  const stream stalled;
  const stream other;
  start_afresh(stalled);

  gate held(stalled);
  hog.copy({.order = CBX_ORDER_STREAM}, stalled);
  for (const how& way : every_way()) {
    up.verify(way, other);
    down.verify(way, other);
    INFO(describe(way));
    REQUIRE(held.is_closed());
  }
  held.open();
  stalled.sync();
  hog.expect();
  CHECK(hog.mismatch() == all_well);
}

TEST_CASE("a call that waits at the cap delays no other thread", "[timing][cuda]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "2M");
  const transfer hog(memory::device, memory::pageable, {16 * mib});
  const transfer up(memory::device, memory::pageable, {3 * mib, 5, 5});
  const stream stalled;
  const stream other;
  start_afresh(stalled);
  const std::uint64_t waits = counters().staging_waits;

  gate held(stalled);
  outcome waited{};
  std::jthread waiter([&] { waited = try_copy(hog.chunks(), {}, stalled); });
  while (counters().staging_waits == waits && held.is_closed()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  for (const std::uint32_t order : all_orders) {
    up.verify({order}, other);
  }
  CHECK(held.is_closed());
  held.open();
  waiter.join();
  stalled.sync();
  hog.expect();
  CHECK(waited.error == all_well);
  CHECK(hog.mismatch() == all_well);
}

TEST_CASE("staging stays at its cap", "[timing][bulk]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "4M");
  const transfer up(memory::device, memory::pageable, sizes(600, 30'000));
  const transfer down(memory::pageable, memory::device, {18 * mib});
  const stream in;
  REQUIRE_OK(cbx_trim());
  for (const std::uint32_t order : all_orders) {
    CHECK(up.verify({order, CBX_ROUTE_KERNEL}, in).staged_bytes == up.bytes());
    down.verify({order}, in);
    CHECK(counters().staging_bytes <= 4 * mib);
  }
  CHECK(counters().staging_bytes > 0);
  REQUIRE_OK(cbx_trim());
  CHECK(counters().staging_bytes == 0);
}

TEST_CASE("calls keep their order in the stream", "[timing]") {
  const sizes shape = GENERATE(sizes{8}, sizes(50, 300));
  const std::size_t room = copy_list::room_for(shape);
  buffer stops[] = {{memory::pageable, room}, {memory::device, room},  {memory::pinned, room},
                    {memory::pageable, room}, {memory::managed, room}, {memory::device, room},
                    {memory::pageable, room}};
  const stream in;
  for (std::size_t first_route = 0; first_route < 5; ++first_route) {
    stops[0].scramble();
    for (std::size_t leg = 1; leg < std::size(stops); ++leg) {
      copy_list list;
      for (std::size_t i = 0; i < shape.size(); ++i) {
        list.add(stops[leg], i * (shape[i] + 1), stops[leg - 1], i * (shape[i] + 1), shape[i]);
      }
      list.copy({CBX_ORDER_STREAM, all_routes[(first_route + leg) % 5]}, in);
      list.expect();
    }
    in.sync();
    for (const buffer& stop : stops) {
      CHECK(stop.mismatch() == all_well);
    }
  }
}

TEST_CASE("a copy outlives its stream's handle", "[timing][cuda]") {
  const transfer list(memory::device, memory::pageable);
  cbx_event passed = nullptr;
  REQUIRE_OK(cbx_event_create(&passed));
  const cleanup destroy([&] { cbx_event_destroy(passed); });
  for (const how& way : every_way()) {
    list.scramble_sources();
    cbx_stream brief = nullptr;
    REQUIRE_OK(cbx_stream_create(&brief));
    list.copy(way, brief);
    REQUIRE_OK(cbx_event_record(passed, brief));
    REQUIRE_OK(cbx_stream_destroy(brief));
    REQUIRE_OK(cbx_event_sync(passed));
    list.expect();
    CHECK(list.mismatch() == all_well);
  }
}

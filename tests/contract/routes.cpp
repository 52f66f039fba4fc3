// Every route, order, space and kind of stream gives the right bytes, and the report names the
// route that was asked for, or one of the header's fallbacks.
#include "contract/common.hpp"

using namespace cbx::test;

namespace {

bool can_form_runs(memory to, memory from, std::uint32_t order) {
  const memory host = is_host(to) ? to : from;
  if (is_host(to) == is_host(from) || order == CBX_ORDER_STREAM) {
    return false;
  }
  return space_of(host) == CBX_SPACE_PAGEABLE || (host == from && order != CBX_ORDER_AUTO);
}

// For a list with chunks that join a run and chunks that do not. 0 where the planner chooses.
std::uint32_t expected_routes(memory to, memory from, const how& way, const stream& in) {
  static const std::uint32_t working = capabilities().routes;
  if ((is_host(to) && is_host(from)) || way.route == CBX_ROUTE_ASYNC) {
    return bit(CBX_ROUTE_ASYNC);
  }
  if (way.route == CBX_ROUTE_BATCH) {
    const bool batches = (working & bit(CBX_ROUTE_BATCH)) != 0 && (on_host() || !in.is_legacy());
    return bit(batches ? CBX_ROUTE_BATCH : CBX_ROUTE_ASYNC);
  }
  if (way.route == CBX_ROUTE_COALESCE) {
    return bit(CBX_ROUTE_ASYNC) |
           (can_form_runs(to, from, way.order) ? bit(CBX_ROUTE_COALESCE) : 0);
  }
  return way.route == CBX_ROUTE_KERNEL ? working & bit(CBX_ROUTE_KERNEL) : 0;
}

void check_report(const outcome& done, std::uint32_t expected) {
  const auto used = [&](std::uint32_t route) { return (done.routes & bit(route)) != 0; };
  if (expected != 0) {
    CHECK(done.routes == expected);
  }
  CHECK(done.routes != 0);
  CHECK(!used(CBX_ROUTE_AUTO));
  CHECK(used(CBX_ROUTE_BATCH) == (done.batch_calls > 0));
  CHECK(used(CBX_ROUTE_KERNEL) == (done.kernel_launches > 0));
  CHECK(used(CBX_ROUTE_COALESCE) == (done.runs > 0));
  CHECK(done.coalesced_chunks >= 2 * done.runs);
  CHECK(done.failed_chunk == no_chunk);
}

void check_every_way(memory to, memory from, const stream& in, bool promise = false) {
  const transfer list(to, from);
  for (how way : every_way()) {
    way.dst_space = promise ? space_of(to) : 0;
    way.src_space = promise ? space_of(from) : 0;
    INFO(describe(list.dst, list.src, way));
    check_report(list.verify(way, in), expected_routes(to, from, way, in));
  }
}

}  // namespace

TEST_CASE("every route, order, space and kind of stream", "[routes]") {
  for (const stream_kind kind : stream_kinds()) {
    INFO(name_of(kind) << " stream");
    const stream in(kind);
    for (const memory to : four_spaces) {
      for (const memory from : four_spaces) {
        check_every_way(to, from, in);
      }
    }
  }
}

TEST_CASE("true promises change neither bytes nor routes", "[routes]") {
  const stream in;
  for (const memory to : four_spaces) {
    for (const memory from : four_spaces) {
      check_every_way(to, from, in, true);
    }
  }
}

TEST_CASE("the CPU never touches device memory", "[stand_in]") {
  const stream in;
  stand_in_controls().hide_device_memory(true);
  const cleanup show([] { stand_in_controls().hide_device_memory(false); });
  for (const memory other : {memory::pageable, memory::pinned, memory::device}) {
    for (const transfer& list : {transfer(memory::device, other, {1, 40, 40, 3000, 70'000}),
                                 transfer(other, memory::device, {1, 40, 40, 3000, 70'000})}) {
      for (const how& way : every_way()) {
        CHECK_NOTHROW(list.verify(way, in));
      }
    }
  }
}

TEST_CASE("the report counts what each route did", "[routes]") {
  const stream in;
  const transfer pinned(memory::device, memory::pinned, sizes(20, 1000));
  const transfer pageable(memory::device, memory::pageable, sizes(20, 1000));

  const outcome loop = pinned.verify({.route = CBX_ROUTE_ASYNC}, in);
  CHECK(loop.transfers == 20);
  CHECK(loop.staged_bytes == 0);
  if (has_route(CBX_ROUTE_BATCH)) {
    const outcome batch = pinned.verify({.route = CBX_ROUTE_BATCH}, in);
    CHECK(batch.transfers == 20);
    CHECK(batch.batch_calls == 1);
  }
  if (has_route(CBX_ROUTE_KERNEL)) {
    const outcome in_place = pinned.verify({.route = CBX_ROUTE_KERNEL}, in);
    CHECK(in_place.kernel_launches == 1);
    CHECK(in_place.transfers == 0);
    CHECK(in_place.staged_bytes == 0);
    CHECK(pageable.verify({.route = CBX_ROUTE_KERNEL}, in).staged_bytes == 20'000);
  }
}

TEST_CASE("many small chunks take the kernel, unless it is ruled out", "[routes]") {
  const stream in;
  const memory other = GENERATE(memory::pageable, memory::pinned, memory::device);
  const transfer list(memory::device, other, sizes(500, 64));
  if (!on_host() && has_route(CBX_ROUTE_KERNEL)) {
    CHECK(list.verify({}, in).routes == bit(CBX_ROUTE_KERNEL));
  }
  for (const std::uint32_t route : {CBX_ROUTE_AUTO, CBX_ROUTE_KERNEL}) {
    CHECK(list.verify({.route = route, .flags = CBX_FLAG_NO_KERNEL}, in).kernel_launches == 0);
    const cleanup off = set_setting("CBX_KERNEL", "off");
    CHECK(list.verify({.route = route}, in).kernel_launches == 0);
  }
}

TEST_CASE("CBX_ROUTE is the route of calls that prefer none", "[routes]") {
  const stream in;
  const transfer list(memory::device, memory::pageable);
  const cleanup preferred = set_setting("CBX_ROUTE", "async");
  CHECK(list.verify({}, in).routes == bit(CBX_ROUTE_ASYNC));
  CHECK(list.verify({.route = CBX_ROUTE_COALESCE}, in).runs > 0);
}

TEST_CASE("one list mixes all directions and spaces", "[routes]") {
  const stream in;
  const sizes each = {1, 24, 24, 700, 5000};
  std::vector<std::unique_ptr<buffer>> buffers;
  copy_list list;
  for (const memory to : four_spaces) {
    for (const memory from : four_spaces) {
      buffer& dst = *buffers.emplace_back(std::make_unique<buffer>(to, copy_list::room_for(each)));
      buffer& src = *buffers.emplace_back(std::make_unique<buffer>(from, dst.size()));
      list.scatter(dst, src, each);
    }
  }
  for (how way : every_way()) {
    way.flags = way.order == CBX_ORDER_ANY ? CBX_FLAG_CHECK : 0;
    INFO(describe(way));
    check_report(list.verify(way, in), 0);
  }
}

TEST_CASE("every pair of alignments", "[routes]") {
  const stream in;
  const std::size_t size = GENERATE(5U, 48U, 1100U);
  const std::size_t slot = (size / 128 + 2) * 128;
  for (const memory other : {memory::pageable, memory::pinned, memory::device}) {
    buffer device(memory::device, 256 * slot);
    buffer second(other, 256 * slot);
    copy_list up;
    copy_list down;
    for (std::size_t i = 0; i < 256; ++i) {
      up.add(device, i * slot + i % 16, second, i * slot + i / 16, size + i % 3);
      down.add(second, i * slot + i % 16, device, i * slot + i / 16, size + i % 3);
    }
    for (const std::uint32_t route : all_routes) {
      CHECK_NOTHROW(up.verify({.route = route}, in));
      CHECK_NOTHROW(down.verify({.route = route}, in));
    }
  }
}

TEST_CASE("lists of every small length, and chunks that touch on both sides", "[routes]") {
  const stream in;
  const bool touching = GENERATE(false, true);
  for (const memory host : {memory::pageable, memory::pinned}) {
    buffer device(memory::device, 64 * kib);
    buffer other(host, 64 * kib);
    copy_list up;
    copy_list down;
    for (std::size_t i = 0; i < 300; ++i) {
      const std::size_t offset = i * (touching ? 40 : 100);
      up.add(device, offset, other, offset + 3, 40);
      down.add(other, offset + 3, device, offset, 40);
      if (i < 40 || i % 64 < 2 || i % 64 == 63) {
        INFO(i + 1 << " chunks");
        CHECK_NOTHROW(up.verify({}, in));
        CHECK_NOTHROW(down.verify({.order = all_orders[i % 4]}, in));
      }
    }
  }
}

TEST_CASE("cbx_copy_bytes copies one range between any spaces", "[routes]") {
  const stream in(GENERATE(stream_kind::non_blocking, stream_kind::null));
  for (const memory to : four_spaces) {
    for (const memory from : four_spaces) {
      for (const std::size_t size : {1U, 4097U, 300'001U}) {
        INFO(size << " bytes from " << name_of(from) << " to " << name_of(to));
        const transfer list(to, from, {size});
        REQUIRE_OK(cbx_copy_bytes(list.chunks()[0].dst, list.chunks()[0].src, size, in));
        in.sync();
        list.expect();
        CHECK(list.mismatch() == all_well);
      }
    }
  }
}

TEST_CASE("empty lists and empty chunks succeed, whatever their pointers", "[routes]") {
  const stream in;
  const transfer list(memory::device, memory::pageable, {10, 20});
  auto* wild = reinterpret_cast<void*>(UINTPTR_MAX);
  CHECK(cbx_copy_bytes_ex(nullptr, 0, nullptr, in) == CBX_OK);
  CHECK(cbx_copy_bytes(nullptr, wild, 0, in) == CBX_OK);
  const cbx_chunk mixed[] = {
      {nullptr, nullptr, 0}, list.chunks()[0], {wild, list.dst.at(1), 0}, list.chunks()[1]};
  for (how way : every_way()) {
    way.flags = way.route % 2 == 0 ? CBX_FLAG_CHECK : 0;
    INFO(describe(way));
    const outcome nothing = try_copy({mixed, 1}, way, in);
    CHECK(nothing.status == CBX_OK);
    CHECK(nothing.routes == 0);
    list.scramble_sources();
    CHECK(try_copy(mixed, way, in).error == all_well);
    in.sync();
    list.expect();
    CHECK(list.mismatch() == all_well);
  }
}

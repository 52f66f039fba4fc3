// Large copies that pass through scratch memory on the device.

#include "contract/common.hpp"
#include "support/stalls.hpp"

using namespace cbx::test;

namespace {

// Chunks of pageable memory that lie backwards, with gaps, on the device.
struct large_transfer : copy_list {
  large_transfer(bool upload, std::size_t size, std::size_t total = 15 * mib)
      : host(memory::pageable, total + 100),
        device(memory::device, total + total / size * 64 + 100) {
    std::size_t at = 0;
    for (std::size_t i = 0; at + 2 * size <= total; ++i) {
      // Odd sizes are uneven too.
      const std::size_t next = size % 2 == 0 ? size : size + i % 3 * (size / 2);
      const std::size_t place = device.size() - at - next - i * 48;
      upload ? add(device, place, host, at + 16, next) : add(host, at + 16, device, place, next);
      at += next;
    }
  }

  buffer host;
  buffer device;
};

bool used_scratch(const outcome& done) {
  return done.routes == bit(CBX_ROUTE_KERNEL) && done.transfers != 0;
}

}  // namespace

TEST_CASE("a large staged copy goes through scratch, which is counted and given back",
          "[cuda][bulk]") {
  const bool upload = GENERATE(true, false);
  const std::size_t size = GENERATE(4096U, 9001U);
  const large_transfer list(upload, size);
  const stream in(size % 2 == 0 ? stream_kind::null : stream_kind::non_blocking);
  undo_warm_up();
  CHECK(used_scratch(list.verify({}, in)));
  CHECK(counters().scratch_bytes == 12 * mib);
  REQUIRE_OK(cbx_trim());
  CHECK(counters().scratch_bytes == 0);
}

TEST_CASE("a copy goes without scratch where it must not or cannot have it", "[cuda][bulk]") {
  const large_transfer list(true, 8192, 9 * mib);
  const stream in;
  REQUIRE_OK(cbx_trim());
  CHECK(list.verify({.route = CBX_ROUTE_KERNEL}, in).transfers == 0);
  {
    const cleanup limit = set_setting("CBX_SCRATCH_LIMIT", "11M");
    CHECK(list.verify({}, in).transfers == 0);
  }
  if (on_stand_in()) {
    stand_in_controls().fill_device(true);
    const cleanup make_room([] { stand_in_controls().fill_device(false); });
    CHECK(list.verify({}, in).transfers == 0);
  }
  list.scramble_sources();
  const auto capture = [&] { CHECK(list.copy({CBX_ORDER_DURING_CALL}, in).transfers == 0); };
  executable(graph(in, capture)).launch(in);
  in.sync();
  list.expect();
  CHECK(list.mismatch() == all_well);
  CHECK(counters().scratch_bytes == 0);
}

TEST_CASE("scratch that comes too late for one copy serves a later one", "[stand_in][bulk]") {
  const cleanup limit = set_setting("CBX_SCRATCH_LIMIT", "12M");
  const large_transfer list(true, 4096, 9 * mib);
  const stream in;
  start_afresh(in);
  {
    const blocked_thread held;
    list.copy({}, in);
    in.sync();
    CHECK(held.is_blocked());
  }
  list.expect();
  CHECK(list.mismatch() == all_well);
  bool used = false;
  for (int tries = 0; tries < 100 && !used; ++tries) {
    used = used_scratch(list.verify({}, in));
  }
  CHECK(used);
  CHECK(counters().scratch_bytes == 12 * mib);
}

TEST_CASE("an upload through scratch keeps stream order, and its scratch is not waited for",
          "[cuda][bulk]") {
  const cleanup limit = set_setting("CBX_SCRATCH_LIMIT", "12M");
  large_transfer held_list(true, 4096);
  const large_transfer other_list(true, 4096, 9 * mib);
  const stream in;
  const stream other;
  undo_warm_up();
  REQUIRE(used_scratch(held_list.verify({}, in)));
  held_list.scramble_sources();
  gate held(in);
  held_list.device.fill_in_stream(9, in);
  CHECK(used_scratch(held_list.copy({}, in)));
  other_list.copy({}, other);
  other.sync();
  CHECK(held.is_closed());
  held.open();
  in.sync();
  held_list.expect();
  other_list.expect();
  CHECK(held_list.mismatch() == all_well);
  CHECK(other_list.mismatch() == all_well);
  CHECK(counters().scratch_bytes == 12 * mib);
}

TEST_CASE("a download through scratch follows earlier work in its stream", "[cuda][bulk]") {
  large_transfer list(false, 4096);
  const stream in;
  undo_warm_up();
  REQUIRE(used_scratch(list.verify({}, in)));
  const gate held(in, 10 * gate::briefly);
  list.device.fill_in_stream(9, in);
  CHECK(used_scratch(list.copy({}, in)));
  list.expect();
  CHECK(list.mismatch() == all_well);
}

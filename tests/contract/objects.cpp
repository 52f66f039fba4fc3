// The library's own memory, streams and events.
#include "contract/common.hpp"

using namespace cbx::test;

TEST_CASE("cbx_alloc gives aligned memory of the space that was asked for", "[objects]") {
  const stream in;
  buffer src(memory::pageable, 1000);
  for (const memory kind : four_spaces) {
    INFO(name_of(kind));
    const buffer dst(memory::pageable, 1000);
    void* made = nullptr;
    REQUIRE_OK(cbx_alloc(1000, space_of(kind), &made));
    CHECK(reinterpret_cast<std::uintptr_t>(made) % 256 == 0);
    const cbx_chunk there{made, src.at(0), 1000};
    const how checked{.dst_space = space_of(kind), .flags = CBX_FLAG_CHECK};
    CHECK(try_copy({&there, 1}, checked, in).error == all_well);
    REQUIRE_OK(cbx_stream_sync(in));
    REQUIRE_OK(cbx_copy_bytes(dst.at(0), made, 1000, in));
    CHECK(difference(dst.read(0, 1000), src.model()) == all_well);
    REQUIRE_OK(cbx_free(made));

    REQUIRE_OK(cbx_alloc(0, space_of(kind), &made));
    CHECK(made == nullptr);
    CHECK(cbx_alloc(SIZE_MAX - 100, space_of(kind), &made) == CBX_ERROR_OUT_OF_MEMORY);
  }
}

TEST_CASE("bad arguments to the conveniences are refused", "[objects]") {
  void* made = nullptr;
  const buffer foreign(memory::pageable, 64);
  CHECK(cbx_free(nullptr) == CBX_OK);
  for (const cbx_status status :
       {cbx_alloc(8, CBX_SPACE_UNKNOWN, &made), cbx_alloc(8, 5, &made),
        cbx_alloc(8, CBX_SPACE_DEVICE, nullptr), cbx_free(foreign.at(0)),
        cbx_host_register(nullptr, 8), cbx_host_unregister(foreign.at(0)),
        cbx_stream_create(nullptr), cbx_stream_destroy(nullptr), cbx_event_create(nullptr),
        cbx_event_record(nullptr, nullptr), cbx_event_query(nullptr), cbx_event_sync(nullptr),
        cbx_stream_wait_event(nullptr, nullptr), cbx_device_count(nullptr),
        cbx_device_current(nullptr), cbx_device_select(-2), cbx_device_capabilities(0, nullptr),
        cbx_counters_get(nullptr)}) {
    static int position = 0;
    INFO("call " << position++);
    CHECK(status == CBX_ERROR_INVALID_ARGUMENT);
  }
  REQUIRE_OK(cbx_alloc(8, CBX_SPACE_DEVICE, &made));
  CHECK(cbx_free(static_cast<char*>(made) + 1) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK(cbx_free(made) == CBX_OK);
  CHECK(cbx_free(made) == CBX_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("registering makes memory pinned, until it is undone", "[objects]") {
  const transfer list(memory::device, memory::pageable);
  const stream in;
  const how as_pinned{.src_space = CBX_SPACE_PINNED, .flags = CBX_FLAG_CHECK};
  REQUIRE_OK(cbx_host_register(list.src.at(0), list.src.size()));
  CHECK(cbx_host_register(list.src.at(0), list.src.size()) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK(list.verify(as_pinned, in).staged_bytes == 0);
  REQUIRE_OK(cbx_host_unregister(list.src.at(0)));
  CHECK(try_copy(list.chunks(), as_pinned, in).status == CBX_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("a registration of cbx's inside one page is told from its neighbours",
          "[objects][cuda]") {
  buffer host(memory::pageable, 4 * kib);
  buffer device(memory::device, 4 * kib);
  REQUIRE_OK(cbx_host_register(host.at(1000), 100));
  const cleanup undo([&] { check_cbx(cbx_host_unregister(host.at(1000))); });
  copy_list early;
  copy_list late;
  early.add(device, 0, host, 0, 100).add(device, 200, host, 2000, 100);
  late.add(device, 400, host, 1000, 100);
  const cbx_chunk chunks[] = {early.chunks()[0], late.chunks()[0], early.chunks()[1]};
  const stream in;
  start_afresh(in);
  gate held(in);
  CHECK(try_copy(chunks, {}, in).error == all_well);
  early.expect();
  host.scramble();
  late.expect();
  held.open();
  in.sync();
  CHECK(device.mismatch() == all_well);
}

TEST_CASE("an event that was never recorded is complete", "[objects]") {
  cbx_event event = nullptr;
  REQUIRE_OK(cbx_event_create(&event));
  CHECK(cbx_event_query(event) == CBX_OK);
  CHECK(cbx_event_sync(event) == CBX_OK);
  CHECK(cbx_stream_wait_event(nullptr, event) == CBX_OK);
  CHECK(cbx_event_destroy(event) == CBX_OK);
}

TEST_CASE("an event orders one stream after another", "[objects][cuda]") {
  buffer first(memory::pinned, 1000);
  buffer second(memory::device, 1000);
  buffer third(memory::pinned, 1000);
  const copy_list up = copy_list().add(second, 0, first, 0, 1000);
  const copy_list down = copy_list().add(third, 0, second, 0, 1000);
  const stream producer;
  cbx_stream consumer = nullptr;
  cbx_event produced = nullptr;
  REQUIRE_OK(cbx_stream_create(&consumer));
  REQUIRE_OK(cbx_event_create(&produced));
  const std::string last_error = cbx_last_error();

  gate held(producer);
  up.copy({}, producer);
  REQUIRE_OK(cbx_event_record(produced, producer));
  REQUIRE_OK(cbx_stream_wait_event(consumer, produced));
  down.copy({}, consumer);
  CHECK(cbx_event_query(produced) == CBX_ERROR_NOT_READY);
  CHECK(cbx_stream_query(consumer) == CBX_ERROR_NOT_READY);
  CHECK(last_error == cbx_last_error());
  CHECK(held.is_closed());
  held.open();
  REQUIRE_OK(cbx_stream_sync(consumer));
  CHECK(cbx_event_query(produced) == CBX_OK);
  CHECK(cbx_stream_query(consumer) == CBX_OK);
  up.expect();
  down.expect();
  CHECK(down.mismatch() == all_well);
  CHECK(cbx_event_destroy(produced) == CBX_OK);
  CHECK(cbx_stream_destroy(consumer) == CBX_OK);
}

TEST_CASE("cbx's streams do not wait for the legacy stream", "[objects][cuda]") {
  const transfer list(memory::device, memory::pinned);
  const stream legacy(stream_kind::legacy);
  start_afresh(legacy);
  cbx_stream made = nullptr;
  REQUIRE_OK(cbx_stream_create(&made));
  const gate held(legacy);
  list.copy({}, made);
  REQUIRE_OK(cbx_stream_sync(made));
  CHECK(held.is_closed());
  CHECK(cbx_stream_destroy(made) == CBX_OK);
}

TEST_CASE("after warming up, no copy loads code", "[objects][stand_in]") {
  const own_context unused;
  const cleanup entered = enter(unused.handle());
  const stream in;
  const auto loads = [] { return stand_in_controls().calls_of("cuModuleLoadData"); };
  const std::uint64_t cold = loads();
  REQUIRE_OK(cbx_warm_up(in));
  const std::uint64_t warm = loads();
  CHECK(warm > cold);
  for (const sizes& shape : {sizes(3, 8), sizes(60, 8), sizes(5000, 8)}) {
    const transfer up(memory::device, memory::pageable, shape);
    const transfer within(memory::device, memory::device, shape);
    // The stand-in's first launch of a function that is not loaded would wait for the gate.
    const gate held(in);
    up.copy({.route = CBX_ROUTE_KERNEL}, in);
    within.copy({.route = CBX_ROUTE_KERNEL}, in);
    CHECK(held.is_closed());
  }
  CHECK(loads() == warm);
}

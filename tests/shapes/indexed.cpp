// Events between the layers of an indexed copy, real cache layouts, and fixed indices.
#include <algorithm>
#include <cstring>

#include "shapes/rig.hpp"
#include "support/catch.hpp"
#include "support/explained.hpp"

using namespace cbx::test;

namespace {

constexpr std::size_t layer_bytes = 2 * 16 * 4 * 3 * 32;

// Layers of [2, blocks, tokens, heads, 16] halves on the device, which come from layers of
// [blocks, 2, heads, tokens, 16]. They take their sources from `froms` in turn.
shape cache(stage& on, const std::vector<memory>& froms, const indexing& indices) {
  std::vector<cbx_view> dsts;
  std::vector<cbx_view> srcs;
  for (std::size_t at = 0; at < on.size(); at += layer_bytes) {
    const buffer& from = on.src(froms[dsts.size() % froms.size()]);
    dsts.push_back(
        view_of(on.dst(memory::device).at(at), 2, {16, 2, 4, 3, 16}, {384, 16 * 384, 96, 32, 2}));
    srcs.push_back(view_of(from.at(at), 2, {16, 2, 4, 3, 16}, {768, 384, 32, 128, 2}));
  }
  return of_indexed_views(on, dsts, srcs, indices);
}

}  // namespace

TEST_CASE("groups move in order, each before its event, whatever their kinds of memory") {
  stage on(6 * layer_bytes);
  const stream in;
  // Without events, the planner would take all the layers of one kind together.
  const shape what = cache(on, {memory::pageable, memory::device, memory::pinned},
                           {.dst = {shuffled(5, 16, 1)}, .src = {}, .count = 5, .events = 3});
  const lines log = debug_log([&] { verify(on, what, {.route = CBX_ROUTE_KERNEL}, in); });
  REQUIRE(log.size() == 9);
  for (std::size_t group = 0; group < 3; ++group) {
    CHECK(log[3 * group].starts_with("120 rows, 3840 bytes"));
    CHECK(log[3 * group + 1].starts_with("120 rows, 3840 bytes"));
    CHECK(log[3 * group + 2] == "event " + std::to_string(group) + " is recorded");
  }
}

TEST_CASE("a stream that waits for an event sees that group's bytes", "[cuda]") {
  constexpr std::size_t groups = 3;
  stage on(2 * groups * layer_bytes);
  const memory from = GENERATE(memory::pinned, memory::pageable);
  const bool captured = GENERATE(false, true);
  const bool fixed = GENERATE(false, true);
  buffer& cached = on.dst(memory::device);
  buffer seen(memory::device, on.size());
  const stream in;
  const stream reader;
  const event_list join(1);
  const shape what = cache(on, {from},
                           {.dst = {shuffled(9, 16, 2)},
                            .src = {shuffled(9, 16, 3)},
                            .count = 9,
                            .events = groups,
                            .fixed = fixed});
  REQUIRE_OK(cbx_warm_up(in));
  const plan_owner plan = what.plan({CBX_ORDER_STREAM}, in);
  const auto copy_and_read = [&] {
    REQUIRE_OK(what.launch(plan.get(), nullptr, in));
    for (std::size_t group = 0; group < groups; ++group) {
      const std::size_t at = 2 * group * layer_bytes;
      REQUIRE_OK(cbx_stream_wait_event(reader, (*what.events)[group]));
      REQUIRE_OK(cbx_copy_bytes(seen.at(at), cached.at(at), 2 * layer_bytes, reader));
    }
    REQUIRE_OK(cbx_event_record(join[0], reader));
    REQUIRE_OK(cbx_stream_wait_event(in, join[0]));
  };
  if (captured) {
    const executable replay(graph(in, copy_and_read));
    on.scramble_sources();
    replay.launch(in);
    in.sync();
  } else {
    const gate held(in);
    copy_and_read();
    CHECK(cbx_event_query((*what.events)[0]) == CBX_ERROR_NOT_READY);
    on.scramble_sources();
  }
  check_arrival(on, what, in);
  CHECK(difference(seen.read(0, on.size()), cached.model()) == all_well);
}

TEST_CASE("large blocks take the copy engines, and smaller ones too if there are events",
          "[cuda]") {
  constexpr std::size_t tensors = 2;
  constexpr std::size_t blocks = 96;
  const auto [size, events, by_batch] =
      GENERATE(std::tuple(64 * kib, 0U, true), std::tuple(26 * kib, 0U, false),
               std::tuple(26 * kib, 2U, true), std::tuple(4 * kib, 2U, false));
  const auto [to, from] = GENERATE(std::pair(memory::device, memory::pinned),
                                   std::pair(memory::pinned, memory::device));
  stage on(tensors * blocks * size);
  std::vector<cbx_tensor_pair> pairs;
  for (std::size_t at = 0; at < on.size(); at += blocks * size) {
    pairs.push_back({on.dst(to).at(at), on.src(from).at(at), size, size, size, blocks, blocks});
  }
  const shape what = of_tensors(on, pairs,
                                {.dst = {shuffled(90, blocks, 4)},
                                 .src = {shuffled(90, blocks, 5)},
                                 .count = 90,
                                 .events = events});
  const cbx_report report = verify(on, what, {}, stream());
  CHECK(report.routes ==
        bit(by_batch && has_route(CBX_ROUTE_BATCH) ? CBX_ROUTE_BATCH : CBX_ROUTE_KERNEL));
}

TEST_CASE("events are recorded even if nothing moves", "[cuda]") {
  stage on(2 * layer_bytes);
  const stream in;
  const shape what = cache(on, {memory::pinned}, {.dst = {}, .src = {}, .count = 0, .events = 2});
  const gate held(in);
  REQUIRE_OK(what.copy(nullptr, in));
  CHECK(cbx_event_query((*what.events)[0]) == CBX_ERROR_NOT_READY);
  CHECK(cbx_event_query((*what.events)[1]) == CBX_ERROR_NOT_READY);
}

TEST_CASE("a plan keeps its own copy of fixed indices, and a halo is one launch") {
  constexpr std::size_t cells = 8192;
  constexpr std::size_t count = 3001;
  stage on(8 * cells);
  const stream in;
  const memory to = GENERATE(memory::pinned, memory::pageable);
  const how way{.route = GENERATE(as<std::uint32_t>{}, CBX_ROUTE_KERNEL, CBX_ROUTE_COALESCE)};
  const cbx_view halo = view_of(on.dst(to).at(0), 8, {count}, {8});
  const cbx_view field = view_of(on.src(memory::device).at(0), 8, {cells}, {8});
  std::vector<std::int64_t> picked = shuffled(count, cells, 4);
  const shape what = of_indexed_views(on, {halo}, {field}, {{}, {picked}, count});

  const cbx_indices fixed = indices_of(8, nullptr, picked.data(), count);
  const cbx_options options = way.options();
  cbx_plan* made = nullptr;
  REQUIRE_OK(cbx_plan_create_indexed_views(&halo, &field, 1, &fixed, &options, in, &made));
  const plan_owner plan(made);
  std::ranges::fill(picked, -1);
  REQUIRE_OK(cbx_trim());

  cbx_report report{};
  report.struct_size = sizeof report;
  REQUIRE_OK(cbx_plan_launch(made, &report, in));
  check_arrival(on, what, in);
  if (way.route == CBX_ROUTE_KERNEL && to == memory::pinned) {
    cbx_counters counters{};
    counters.struct_size = sizeof counters;
    REQUIRE_OK(cbx_counters_get(&counters));
    CHECK(counters.staging_bytes == 0);
    CHECK(report.kernel_launches == 1);
    CHECK(report.transfers == 0);
  }
}

TEST_CASE("a plan reads fixed indices that are on the device at each launch") {
  stage on(layer_bytes);
  const stream in;
  const cbx_view to = view_of(on.dst(memory::pinned).at(0), 24, {2}, {24});
  const cbx_view from = view_of(on.src(memory::device).at(0), 24, {100}, {24});
  const auto list = block_of(memory::device, std::vector<std::int32_t>{0, 0});
  const cbx_indices fixed = indices_of(4, nullptr, list->at(0), 2);
  cbx_plan* made = nullptr;
  REQUIRE_OK(cbx_plan_create_indexed_views(&to, &from, 1, &fixed, nullptr, in, &made));
  const plan_owner plan(made);
  for (const std::uint8_t first : {std::uint8_t{7}, std::uint8_t{99}}) {
    list->write(0, {&first, 1});
    REQUIRE_OK(cbx_plan_launch(made, nullptr, in));
    check_arrival(on, of_indexed_views(on, {to}, {from}, {{}, {{first, 0}}, 2}), in);
  }
}

TEST_CASE("indices of release 1.0, which end at the status, still work") {
  stage on(layer_bytes);
  const stream in;
  const cbx_tensor_pair pair{
      on.dst(memory::device).at(0), on.src(memory::pinned).at(0), 8, 8, 8, 9, 9};
  const std::int32_t picked[] = {8, 2};
  cbx_indices old;
  std::memset(&old, 0x5a, sizeof old);
  const cbx_indices whole = indices_of(4, nullptr, picked, 2);
  std::memcpy(&old, &whole, offsetof(cbx_indices, events));
  old.struct_size = offsetof(cbx_indices, events);
  REQUIRE_OK(cbx_copy_indexed(&pair, 1, &old, nullptr, in));
  check_arrival(on, of_tensors(on, {pair}, {{}, {{8, 2}}, 2}), in);
}

// Shapes and plans under failing driver calls and allocations, and how much memory they take.
#include <numeric>

#include "faults/heap.hpp"
#include "faults/trial.hpp"
#include "shapes/rig.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

struct subject {
  shape what;
  how way;
};

// Between them these take every way of moving a shape.
std::vector<subject> subjects(stage& on) {
  const auto views = [&](memory to, memory from, std::size_t count) {
    std::vector<cbx_view> dsts;
    std::vector<cbx_view> srcs;
    for (std::size_t i = 0; i < count; ++i) {
      dsts.push_back(view_of(on.dst(to).at(200 * i), 8, {3, 3}, {16, 60}));
      srcs.push_back(view_of(on.src(from).at(100 * i), 8, {3, 3}, {24, 8}));
    }
    return of_views(on, dsts, srcs);
  };
  const auto tensors = [&](memory from, memory where) {
    const cbx_tensor_pair pair{
        on.dst(memory::device).at(0), on.src(from).at(0), 50, 50, 50, 20, 20};
    return of_tensors(on, {pair}, {{{9, 1, 8, 2, 7, 3, 6, 4, 5, 0}, where}, {}, 10});
  };
  const auto fixed = [&](memory from, std::size_t events) {
    const auto tensor = [](const buffer& whole, std::size_t at, std::ptrdiff_t gap) {
      return view_of(whole.at(at), 8, {10, 2}, {8, gap});
    };
    const buffer& to = on.dst(memory::device);
    return of_indexed_views(on, {tensor(to, 0, 80), tensor(to, 160, 80)},
                            {tensor(on.src(from), 0, 96), tensor(on.src(from), 8, 96)},
                            {.dst = {{9, 1, 8, 2, 7}, memory::pageable, 2},
                             .src = {},
                             .count = 5,
                             .events = events,
                             .fixed = true});
  };
  const auto layers = [&](memory from) {
    std::vector<cbx_tensor_pair> pairs;
    for (std::size_t at = 0; at < 500; at += 100) {
      pairs.push_back({on.dst(memory::device).at(at), on.src(from).at(at), 20, 20, 20, 5, 5});
    }
    return of_tensors(on, pairs, {.dst = {{4, 0, 2}}, .src = {}, .count = 3, .events = 5});
  };
  std::vector<cbx_chunk> chunks(200);
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    chunks[i] = {on.dst(memory::device).at(20 * i), on.src(memory::pinned).at(10 * i), 9};
  }
  const shape listed = of_device_list(on, chunks, 150, memory::device);
  chunks.push_back({on.dst(memory::pageable).at(0), on.src(memory::device).at(0), 100});
  const how kernel{.route = CBX_ROUTE_KERNEL};
  return {
      {views(memory::pinned, memory::device, 20), kernel},
      {views(memory::device, memory::pageable, 2), kernel},
      {views(memory::pageable, memory::device, 2), kernel},
      {views(memory::pageable, memory::device, 1), {CBX_ORDER_STREAM, CBX_ROUTE_ASYNC}},
      {views(memory::device, memory::pinned, 1), {.flags = CBX_FLAG_NO_KERNEL | CBX_FLAG_CHECK}},
      {views(memory::pinned, memory::pageable, 1), {}},
      {views(memory::pageable, memory::pinned, 1), {CBX_ORDER_STREAM}},
      {tensors(memory::pinned, memory::pageable), kernel},
      {tensors(memory::pageable, memory::pinned), {CBX_ORDER_STREAM}},
      {tensors(memory::device, memory::device), {}},
      {fixed(memory::pinned, 0), kernel},
      {fixed(memory::pageable, 2), {CBX_ORDER_STREAM, CBX_ROUTE_KERNEL}},
      {layers(memory::pinned), kernel},
      {layers(memory::pageable), {CBX_ORDER_STREAM, CBX_ROUTE_KERNEL}},
      {listed, {}},
      {of_chunks(on, chunks), {CBX_ORDER_STREAM}}};
}

enum class step { copy, captured_copy, create, launch, captured_launch, destroy };

std::uint64_t work_queued() { return on_stand_in() ? stand_in_controls().work_queued() : 0; }

// Goes as far as the victim and makes it fail. Then the bytes must be what the status says, and the
// same call must work.
void survive(stage& on, const subject& one, step victim, trial& next, const stream& in) {
  const cbx_options options = one.way.options();
  const bool planned = victim != step::copy && victim != step::captured_copy;
  cbx_plan* made = nullptr;
  if (victim == step::create) {
    cbx_status status = CBX_OK;
    const std::uint64_t before = work_queued();
    next.attempt([&]() -> cbx_status {
      status = one.what.make_plan(&options, in, &made);
      // Tables travel in a stream of cbx's own, which the trial cannot tell from the caller's.
      return status != CBX_OK && work_queued() != before ? CBX_ERROR_PARTIAL : status;
    });
    REQUIRE(status != CBX_ERROR_PARTIAL);
    REQUIRE((made != nullptr) == (status == CBX_OK));
  }
  plan_owner plan = made != nullptr || !planned ? plan_owner(made) : one.what.plan(one.way, in);
  const std::function<cbx_status()> call = [&] {
    return planned ? one.what.launch(plan.get(), nullptr, in) : one.what.copy(&options, in);
  };
  if (victim != step::create && victim != step::destroy) {
    on.scramble_sources();
    cbx_status status = CBX_OK;
    if (victim == step::copy || victim == step::launch) {
      status = next.attempt(call);
    } else {
      executable(graph(in, [&] { status = next.attempt(call); })).launch(in);
    }
    in.sync();
    if (status == CBX_OK) {
      one.what.expect();
    } else if (status == CBX_ERROR_PARTIAL) {
      on.scramble_destinations();
    }
    INFO(next.describe());
    REQUIRE(on.mismatch() == all_well);
  }
  on.scramble_sources();
  REQUIRE_OK(call());
  check_arrival(on, one.what, in);
  if (victim == step::destroy) {
    REQUIRE_OK(next.attempt([&] { return cbx_plan_destroy(plan.release()); }));
  }
}

}  // namespace

TEST_CASE("a fault at any step is reported, leaks nothing and leaves the library usable") {
  stage on(4 * kib);
  const stream in;
  unsigned struck = 0;
  for (const subject& one : subjects(on)) {
    for (const step victim : {step::copy, step::captured_copy, step::create, step::launch,
                              step::captured_launch, step::destroy}) {
      if ((victim == step::captured_copy || victim == step::captured_launch) &&
          (on_host() || one.way.order != CBX_ORDER_STREAM)) {
        continue;
      }
      // Each trial allocates its pinned memory anew, which takes a real driver milliseconds.
      if (on_gpu() && victim != step::launch && victim != step::captured_launch) {
        continue;
      }
      INFO(one.what.name << ", " << describe(one.way) << ", step " << static_cast<int>(victim));
      trial unharmed(fault::allocation, UINT32_MAX);
      survive(on, one, victim, unharmed, in);
      const cbx::stand_in::census before = settled_census();
      for (const fault kind : fault_kinds()) {
        for (unsigned position = 0;; ++position, ++struck) {
          trial next(kind, position);
          survive(on, one, victim, next, in);
          INFO(next.describe());
          REQUIRE(settled_census() == before);
          if (!next.struck()) {
            break;
          }
        }
      }
    }
  }
  CHECK(struck > 20);
}

TEST_CASE("shapes and launches in the steady state allocate nothing") {
  stage on(4 * kib);
  const stream in;
  for (subject& one : subjects(on)) {
    INFO(one.what.name << ", " << describe(one.way));
    one.way.flags &= ~unsigned{CBX_FLAG_CHECK};
    const cbx_options options = one.way.options();
    const plan_owner plan = one.what.plan(one.way, in);
    int quiet_rounds = 0;
    for (int round = 0; round < 20 && quiet_rounds < 3; ++round) {
      const std::uint64_t before = heap::allocations();
      check_cbx(one.what.copy(&options, in));
      check_cbx(cbx_stream_sync(in));
      check_cbx(one.what.launch(plan.get(), nullptr, in));
      check_cbx(cbx_stream_sync(in));
      quiet_rounds = heap::allocations() == before ? quiet_rounds + 1 : 0;
    }
    CHECK(quiet_rounds == 3);
  }
}

TEST_CASE("memory grows with the description, not with the elements") {
  // As a list, either shape would take 12 MiB.
  constexpr std::size_t side = 724;
  constexpr auto pitch = static_cast<std::ptrdiff_t>(2 * side);
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "1M");
  const cleanup threads = set_setting("CBX_THREADS", "0");
  const auto [to, from, order] =
      GENERATE(std::tuple(memory::device, memory::pinned, CBX_ORDER_AUTO),
               std::tuple(memory::device, memory::pageable, CBX_ORDER_AUTO),
               std::tuple(memory::pageable, memory::device, CBX_ORDER_STREAM),
               std::tuple(memory::pageable, memory::pageable, CBX_ORDER_STREAM));
  stage on(2 * side * side);
  const shape transposed = of_views(on, {view_of(on.dst(to).at(0), 2, {side, side}, {2, pitch})},
                                    {view_of(on.src(from).at(0), 2, {side, side}, {pitch, 2})});
  std::vector<cbx_tensor_pair> tensors;
  for (std::size_t first = 0; first < on.size(); first += 2 * side) {
    tensors.push_back({on.dst(to).at(first), on.src(from).at(first), 2, 2, 2, side, side});
  }
  std::vector<std::int64_t> backwards(side);
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  const shape reversed = of_tensors(on, tensors, {{backwards}, {}, side});
  const cbx_options options = how{order}.options();
  const stream in;
  REQUIRE_OK(cbx_warm_up(in));
  for (const shape* what : {&transposed, &reversed}) {
    for (const bool planned : {false, true}) {
      INFO(what->name << ", " << name_of(from) << " to " << name_of(to) << ", planned " << planned);
      on.scramble_sources();
      REQUIRE_OK(cbx_trim());
      cbx_plan* made = nullptr;
      heap::cap_growth(mib + mib / 2);
      cbx_status status = planned ? what->make_plan(&options, in, &made) : what->copy(&options, in);
      const plan_owner plan(made);
      status = plan ? what->launch(made, nullptr, in) : status;
      heap::lift_cap();
      REQUIRE_OK(status);
      check_arrival(on, *what, in);
      CHECK(counters().staging_bytes <= mib);
    }
  }
}

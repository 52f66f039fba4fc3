// The life of a plan: streams, threads, graphs, contexts and its end.
#include <deque>

#include "shapes/rig.hpp"
#include "support/catch.hpp"
#include "support/explained.hpp"

using namespace cbx::test;

namespace {

// Too long for a kernel's arguments, so that a plan of it has a table on the device. Another
// `shift` gives another table of the same size.
shape long_list(stage& on, memory from = memory::pinned, std::size_t shift = 0) {
  std::vector<cbx_chunk> chunks(1000);
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    chunks[i] = {on.dst(memory::device).at(64 * i), on.src(from).at(64 * ((7 * i + shift) % 1000)),
                 1 + i % 60};
  }
  return of_chunks(on, chunks);
}

const how by_kernel{.route = CBX_ROUTE_KERNEL};

// Takes whatever memory a destroyed plan gave up too soon, and overwrites it.
void churn(stage& on) {
  const shape other = long_list(on, memory::pinned, 1);
  const plan_owner held[] = {other.plan(by_kernel, nullptr), other.plan(by_kernel, nullptr)};
}

}  // namespace

TEST_CASE("a plan that is made during a capture may name memory that the graph allocates",
          "[gpu]") {
  buffer src(memory::pinned, 4096);
  buffer dst(memory::pinned, 4096);
  src.scramble();
  const stream in;
  const graph captured(in, [&] {
    void* middle = nullptr;
    REQUIRE_OK(cbx_alloc_async(4096, in, &middle));
    for (const cbx_chunk& one :
         {cbx_chunk{middle, src.at(0), 4096}, cbx_chunk{dst.at(0), middle, 4096}}) {
      cbx_plan* made = nullptr;
      REQUIRE_OK(cbx_plan_create(&one, 1, nullptr, in, &made));
      REQUIRE_OK(cbx_plan_launch(plan_owner(made).get(), nullptr, in));
    }
    REQUIRE_OK(cbx_free_async(middle, in));
  });
  executable(captured).launch(in);
  in.sync();
  std::ranges::copy(src.model(), dst.model().begin());
  CHECK(dst.mismatch() == all_well);
}

TEST_CASE("a plan's explanation and log count its own chunks, and not its table") {
  const transfer list(memory::device, memory::pinned, 4096, 32);
  const cbx_options options = how{.route = CBX_ROUTE_KERNEL}.options();
  const stream in;
  cbx_plan* made = nullptr;
  CHECK(debug_log([&] {
          REQUIRE_OK(cbx_plan_create(list.chunks().data(), 4096, &options, in, &made));
        }).empty());
  const plan_owner plan(made);
  const lines steps =
      explanation([&](auto... text) { return cbx_plan_explain(made, nullptr, in, text...); });
  REQUIRE(steps.size() == 1);
  CHECK(steps[0].starts_with("4096 chunks, 131072 bytes, from host memory"));
  CHECK(debug_log([&] { REQUIRE_OK(cbx_plan_launch(made, nullptr, in)); }) == steps);

  const cbx_indices indices = indices_of(4, nullptr, nullptr, 1);
  CHECK(cbx_plan_explain(made, &indices, in, nullptr, 0, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("not indexed"));
  CHECK(cbx_plan_explain(nullptr, nullptr, in, nullptr, 0, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("a launch of pinned or device chunks is one kernel, with nothing to upload") {
  stage on(64 * kib);
  const stream in;
  const shape what = long_list(on, GENERATE(memory::pinned, memory::device));
  const plan_owner plan = what.plan(on_host() ? by_kernel : how{}, in);
  REQUIRE_OK(cbx_trim());
  const auto questions = [] {
    return on_stand_in() ? stand_in_controls().calls_of("cuPointerGetAttributes") : 0;
  };
  const std::uint64_t before = questions();
  cbx_report report{};
  report.struct_size = sizeof report;
  REQUIRE_OK(cbx_plan_launch(plan.get(), &report, in));
  CHECK(questions() == before);
  CHECK(report.kernel_launches == 1);
  CHECK(report.transfers == 0);
  CHECK(counters().staging_bytes == 0);
  check_arrival(on, what, in);
}

TEST_CASE("making a plan neither touches its stream nor disturbs a capture", "[cuda]") {
  stage on(64 * kib);
  const shape what = long_list(on);
  const stream in;
  REQUIRE_OK(cbx_warm_up(in));
  plan_owner plan;
  {
    const gate held(in);
    plan = what.plan({}, in);
    CHECK(held.is_closed());
  }
  REQUIRE_OK(what.launch(plan.get(), nullptr, in));
  check_arrival(on, what, in);
  on.scramble_sources();
  CHECK(graph(in, [&] { plan = what.plan({}, in); }).node_count() == 0);
  CHECK(on.mismatch() == all_well);
  REQUIRE_OK(what.launch(plan.get(), nullptr, in));
  check_arrival(on, what, in);
}

TEST_CASE("an indexed plan runs on several threads and streams at once, with their own indices") {
  constexpr std::size_t threads = 4;
  constexpr std::size_t rounds = 20;
  constexpr std::size_t each = 12;
  constexpr std::size_t blocks = threads * rounds * each;
  const memory from = GENERATE(memory::pinned, memory::pageable);
  const auto order = GENERATE(as<std::uint32_t>{}, CBX_ORDER_AUTO, CBX_ORDER_STREAM);
  stage on(blocks * 64);
  const cbx_tensor_pair pair{
      on.dst(memory::device).at(0), on.src(from).at(0), 64, 64, 64, blocks, blocks};
  indexing all{{}, {}, blocks, 8};
  for (std::size_t i = 0; i < blocks; ++i) {
    all.dst.values.push_back(static_cast<std::int64_t>(i * 7 % blocks));
    all.src.values.push_back(static_cast<std::int64_t>(i * 11 % blocks));
  }
  const shape what = of_tensors(on, {pair}, all);
  const std::deque<stream> streams(threads);
  const plan_owner plan = what.plan({order}, streams[0]);
  std::atomic<unsigned> failures = 0;
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (std::size_t thread = 0; thread < threads; ++thread) {
      workers.emplace_back([&, thread] {
        for (std::size_t first = thread * each; first < blocks; first += threads * each) {
          const cbx_indices mine =
              indices_of(8, &all.dst.values[first], &all.src.values[first], each);
          failures +=
              cbx_plan_launch_indexed(plan.get(), &mine, nullptr, streams[thread]) != CBX_OK;
        }
      });
    }
  }
  CHECK(failures == 0);
  for (const stream& one : streams) {
    one.sync();
  }
  check_arrival(on, what, streams[0]);
}

TEST_CASE("threads may launch one plan, and make and destroy others, at once", "[cuda]") {
  stage on(64 * kib);
  const shape what = long_list(on);
  const std::deque<stream> streams(4);
  const plan_owner shared = what.plan({}, streams[0]);
  std::atomic<unsigned> failures = 0;
  {
    std::vector<std::jthread> workers;
    workers.reserve(streams.size());
    for (const stream& in : streams) {
      workers.emplace_back([&in, &shared, &failures, mine = what] {
        for (int round = 0; round < 10; ++round) {
          cbx_plan* own = nullptr;
          failures += mine.make_plan(nullptr, in, &own) != CBX_OK;
          failures += cbx_plan_launch(own, nullptr, in) != CBX_OK;
          failures += cbx_plan_launch(shared.get(), nullptr, in) != CBX_OK;
          failures += cbx_plan_destroy(own) != CBX_OK;
        }
      });
    }
  }
  CHECK(failures == 0);
  for (const stream& one : streams) {
    one.sync();
  }
  check_arrival(on, what, streams[0]);
}

TEST_CASE("a plan may be destroyed in flight, and outlasts its slowest stream", "[cuda]") {
  stage on(64 * kib);
  const memory from = GENERATE(memory::pinned, memory::pageable);
  const shape what = long_list(on, from);
  const stream slow;
  churn(on);
  const cbx::stand_in::census before = settled_census();
  {
    plan_owner plan = what.plan({CBX_ORDER_STREAM}, slow);
    // More streams than a plan keeps events for, which are gone before it is.
    const auto run_elsewhere = [&] {
      for (int i = 0; i < 20; ++i) {
        REQUIRE_OK(what.launch(plan.get(), nullptr, stream()));
      }
    };
    run_elsewhere();
    gate held(slow);
    REQUIRE_OK(what.launch(plan.get(), nullptr, slow));
    // On a GPU, a new stream may share the held one's hardware queue.
    if (on_stand_in()) {
      run_elsewhere();
    }
    REQUIRE_OK(cbx_plan_destroy(plan.release()));
    churn(on);
    CHECK(held.is_closed());
    on.scramble_sources([](memory kind) { return is_host(kind); });
  }
  check_arrival(on, what, slow);
  CHECK(settled_census() == before);
}

TEST_CASE("destroying many plans in flight takes linear time, and frees them later", "[stand_in]") {
  stage on(64 * kib);
  const shape what = long_list(on);
  const stream in;
  churn(on);
  const cbx::stand_in::census before = settled_census();
  {
    const gate held(in);
    const std::uint64_t queries = stand_in_controls().calls_of("cuEventQuery");
    for (int i = 0; i < 100; ++i) {
      REQUIRE_OK(what.launch(what.plan({}, in).get(), nullptr, in));
    }
    CHECK(stand_in_controls().calls_of("cuEventQuery") - queries < 1500);
  }
  check_arrival(on, what, in);
  const std::uint64_t waiting = stand_in_controls().take_census().allocations;
  churn(on);
  CUDA(cuCtxSynchronize, 2000);
  CHECK(stand_in_controls().take_census().allocations <= waiting - 100);
  CHECK(settled_census() == before);
}

TEST_CASE("a graph keeps what it needs of a destroyed plan, until it goes itself", "[cuda]") {
  stage on(64 * kib);
  const shape what = long_list(on, GENERATE(memory::pinned, memory::pageable));
  const stream in;
  churn(on);
  const cbx::stand_in::census before = settled_census();
  {
    plan_owner plan = what.plan({CBX_ORDER_STREAM}, in);
    const executable replay(graph(graph(in, [&] {
      REQUIRE_OK(what.launch(plan.get(), nullptr, in));
      plan.reset();
    })));
    for (int round = 0; round < 3; ++round) {
      REQUIRE_OK(cbx_trim());
      churn(on);
      on.scramble_sources();
      replay.launch(in);
      check_arrival(on, what, in);
    }
  }
  CHECK(settled_census() == before);
}

TEST_CASE("a plan belongs to its context", "[stand_in]") {
  stage on(64 * kib);
  const shape what = long_list(on);
  const plan_owner plan = what.plan({}, nullptr);
  const cleanup entered = enter(primary_context(1));
  const stream elsewhere;
  CHECK(what.launch(plan.get(), nullptr, elsewhere) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("not of the context that the plan was made in"));
}

TEST_CASE("with no context, any of a shape's device memory picks the device", "[stand_in]") {
  const cleanup entered = enter(primary_context(1));
  stage on(64 * kib);
  const stream in(stream_kind::null);
  std::uint8_t* const host = on.dst(memory::pageable).at(0);
  std::uint8_t* const device = on.dst(memory::device).at(0);
  const cbx_view source = view_of(on.src(memory::pinned).at(0), 8, {100}, {16});
  const shape views = of_views(on, {view_of(host, 8, {100}, {8}), view_of(device, 8, {100}, {8})},
                               {source, source});
  const shape chunks = of_chunks(on, {{host, source.data, 8}, {device, source.data, 8}});
  for (const shape& what : {views, chunks}) {
    on.scramble_sources();
    on_new_thread([&] {
      cbx_report report{};
      report.struct_size = sizeof report;
      REQUIRE_OK(what.launch(what.plan(by_kernel, nullptr).get(), &report, nullptr));
      CHECK(report.kernel_launches == 1);
    });
    check_arrival(on, what, in);
  }
}

TEST_CASE("a plan whose device was reset is refused, and may be destroyed", "[.][reset][cuda]") {
  plan_owner stale;
  {
    stage on(64 * kib);
    const stream in;
    stale = long_list(on).plan({}, in);
    REQUIRE_OK(cbx_plan_launch(stale.get(), nullptr, in));
  }
  CUDA(cuDevicePrimaryCtxReset, 11000, 0);
  primary_context();
  stage on(64 * kib);
  const shape what = long_list(on);
  const stream in;
  CHECK(cbx_plan_launch(stale.get(), nullptr, in) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("reset"));
  REQUIRE_OK(cbx_plan_destroy(stale.release()));
  REQUIRE_OK(what.launch(what.plan({}, in).get(), nullptr, in));
  check_arrival(on, what, in);
  REQUIRE_OK(cbx_trim());
}

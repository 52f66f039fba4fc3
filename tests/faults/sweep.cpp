// Fails every driver call and every allocation in turn, through each public call.
#include <utility>

#include "faults/trial.hpp"
#include "support/catch.hpp"
#include "support/copy_list.hpp"
#include "support/graph.hpp"

using namespace cbx::test;

namespace {

// Runs `body` for each fault in turn, and checks that it leaks nothing. Each run has a new thread
// and no cached memory, so that it has everything to allocate.
void sweep(const std::function<void(trial&)>& body) {
  CUcontext context = ensure_context();
  const auto run = [&](trial& next) {
    on_new_thread([&] {
      const cleanup entered = enter(context);
      body(next);
    });
  };
  trial unharmed(fault::allocation, UINT32_MAX);
  run(unharmed);
  const cbx::stand_in::census before = settled_census();
  for (const fault kind : fault_kinds()) {
    for (unsigned position = 0;; ++position) {
      trial next(kind, position);
      run(next);
      INFO(next.describe());
      REQUIRE(settled_census() == before);
      if (!next.struck()) {
        break;
      }
    }
  }
}

cbx_status attempt_copy(trial& next, const copy_list& list, const how& way, cbx_stream in) {
  const cbx_options options = way.options();
  return next.attempt(
      [&] { return cbx_copy_bytes_ex(list.chunks().data(), list.chunks().size(), &options, in); });
}

// Throws unless the destination is what the status says, and the same copy then works.
void check_aftermath(const trial& next, cbx_status status, transfer& list, const how& way,
                     const stream& in) {
  in.sync();
  if (status == CBX_OK) {
    list.expect();
  } else if (status == CBX_ERROR_PARTIAL) {
    list.dst.scramble();
  }
  INFO(next.describe() << ", " << cbx_status_name(status));
  REQUIRE(list.mismatch() == all_well);
  list.verify(way, in);
}

void sweep_copy(transfer& list, const how& way) {
  INFO(describe(list.dst, list.src, way));
  const stream in;
  sweep([&](trial& next) {
    list.src.scramble();
    check_aftermath(next, attempt_copy(next, list, way, in), list, way, in);
  });
}

// Tries a call until it has worked, so that what it made can be undone.
void attempt_then_retry(trial& next, const std::function<cbx_status()>& call) {
  if (next.attempt(call) != CBX_OK) {
    check_cbx(call());
  }
}

const std::vector<std::size_t> few_sizes = {1, 24, 24, 24, 5000, 40'000};

}  // namespace

TEST_CASE("faults in a copy on each route, in each order", "[stand_in]") {
  const std::pair<memory, memory> pairs[] = {
      {memory::device, memory::pageable}, {memory::pageable, memory::device},
      {memory::device, memory::pinned},   {memory::device, memory::mapped},
      {memory::pinned, memory::pageable}, {memory::pageable, memory::pageable}};
  for (const auto& [to, from] : pairs) {
    transfer list(to, from, few_sizes);
    for (const how& way : every_way()) {
      const bool order_matters = is_host(to) || is_host(from);
      const bool route_matters = !is_host(to) || !is_host(from);
      if ((order_matters ? way.order != CBX_ORDER_ANY : way.order == CBX_ORDER_AUTO) &&
          route_matters == (way.route != CBX_ROUTE_AUTO)) {
        sweep_copy(list, way);
      }
    }
  }
}

TEST_CASE("faults in a copy of one chunk, or of a checked list") {
  for (const auto& shape : {std::vector<std::size_t>{64}, std::vector<std::size_t>(400, 30)}) {
    transfer up(memory::device, memory::pageable, shape);
    transfer down(memory::pageable, memory::device, shape);
    const how way{.flags = shape.size() > 1 ? unsigned{CBX_FLAG_CHECK} : 0U};
    sweep_copy(up, way);
    sweep_copy(down, way);
  }
}

TEST_CASE("faults in a copy that is many times the staging cap", "[stand_in]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "256K");
  const cleanup threads = set_setting("CBX_THREADS", "2");
  const how way{GENERATE(as<std::uint32_t>{}, CBX_ORDER_STREAM, CBX_ORDER_DURING_CALL)};
  transfer up(memory::device, memory::pageable, {900'000, 10, 10});
  transfer down(memory::pageable, memory::device, {900'000, 10, 10});
  sweep_copy(up, way);
  sweep_copy(down, way);
}

TEST_CASE("faults in a copy of large chunks, or whose list is checked in parts", "[stand_in]") {
  const auto [count, size] = GENERATE(std::pair(2100U, 1152U), std::pair(33'000U, 16U));
  transfer list(memory::device, memory::pinned, count, size);
  sweep_copy(list, {});
}

TEST_CASE("faults in a copy through scratch", "[stand_in]") {
  // With so slow a kernel, scratch takes a list that is short enough to sweep.
  const cleanup costs = set_setting("CBX_COSTS", "kernel_link=20,copy_next=1000,batch_next=1000");
  const cleanup threads = set_setting("CBX_THREADS", "0");
  const auto [to, from] = GENERATE(std::pair(memory::device, memory::pageable),
                                   std::pair(memory::pageable, memory::device));
  transfer list(to, from, 132, 16 * kib);
  // The upload's destinations touch, and would otherwise form a run.
  const cleanup gap = set_setting("CBX_COALESCE_MAX_GAP", "0");
  undo_warm_up();
  REQUIRE(list.verify({}, stream()).transfers >= 1);
  REQUIRE(counters().scratch_bytes != 0);
  sweep_copy(list, {});
}

TEST_CASE("faults in a context's first copy", "[stand_in]") {
  const how way{.route = CBX_ROUTE_KERNEL};
  sweep([&](trial& next) {
    const own_context unused;
    const cleanup entered = enter(unused.handle());
    transfer list(memory::device, memory::pageable, few_sizes);
    const stream in;
    const auto modules = [] { return stand_in_controls().take_census().modules; };
    const std::uint64_t before = modules();
    cbx_status status = CBX_OK;
    {
      const cleanup elsewhere = enter(primary_context());
      status = attempt_copy(next, list, way, in);
    }
    check_aftermath(next, status, list, way, in);
    INFO(next.describe());
    CHECK(list.verify(way, in).routes == bit(CBX_ROUTE_KERNEL));
    CHECK(modules() == before + 1);
  });
}

TEST_CASE("faults under capture never leave a valid graph without its copy", "[stand_in]") {
  const auto order = GENERATE(as<std::uint32_t>{}, CBX_ORDER_STREAM, CBX_ORDER_DURING_CALL);
  const how way{order, GENERATE(as<std::uint32_t>{}, CBX_ROUTE_ASYNC, CBX_ROUTE_KERNEL)};
  transfer list(memory::device, memory::pageable, few_sizes);
  const stream in;
  sweep([&](trial& next) {
    list.src.scramble();
    cbx_status status = CBX_OK;
    executable(graph(in, [&] { status = attempt_copy(next, list, way, in); })).launch(in);
    check_aftermath(next, status, list, way, in);
  });
}

TEST_CASE("faults in the calls that make and destroy things", "[stand_in]") {
  const buffer host(memory::pageable, 100);
  void* made = nullptr;
  using call = std::function<cbx_status()>;
  const call release = [&] { return cbx_free(made); };
  const std::pair<call, call> pairs[] = {
      {[&] { return cbx_alloc(100, CBX_SPACE_PAGEABLE, &made); }, release},
      {[&] { return cbx_alloc(100, CBX_SPACE_PINNED, &made); }, release},
      {[&] { return cbx_alloc(100, CBX_SPACE_DEVICE, &made); }, release},
      {[&] { return cbx_alloc(100, CBX_SPACE_MANAGED, &made); }, release},
      {[&] { return cbx_host_register(host.at(0), 100); },
       [&] { return cbx_host_unregister(host.at(0)); }},
      {[&] { return cbx_stream_create(&made); }, [&] { return cbx_stream_destroy(made); }},
      {[&] { return cbx_event_create(&made); }, [&] { return cbx_event_destroy(made); }}};
  for (const auto& pair : pairs) {
    INFO("pair " << &pair - pairs);
    sweep([&](trial& next) {
      attempt_then_retry(next, pair.first);
      check_cbx(pair.second());
    });
    sweep([&](trial& next) {
      check_cbx(pair.first());
      const cbx::stand_in::census held = stand_in_controls().take_census();
      // Where the driver's own release is what failed, the thing is gone.
      if (next.attempt(pair.second) != CBX_OK && stand_in_controls().take_census() == held) {
        check_cbx(pair.second());
      }
    });
  }
}

// The stand-in cannot play a resident kernel, so only allocations fail here.
TEST_CASE("faults in a ring's calls", "[host]") {
  cbx_ring* ring = nullptr;
  const int sent = 42;
  int received = 0;
  const cbx_ring_command echo{&sent, sizeof sent, CBX_RING_ECHO, 0, 0, 0};
  cbx_ring_result result{};
  cbx_ring_info info{};
  info.struct_size = sizeof info;
  void* payload = nullptr;
  std::uint64_t ticket = 0;
  constexpr std::int64_t patience = 20'000'000;
  const std::function<cbx_status()> life[] = {
      [&] { return cbx_ring_create(nullptr, &ring); },
      [&] { return cbx_ring_pause(ring, patience); },
      [&] { return cbx_ring_push(ring, &echo, 1, patience, nullptr); },
      [&] { return cbx_ring_resume(ring); },
      [&] { return cbx_ring_drain(ring, patience); },
      [&] { return cbx_ring_poll(ring, &result, &received, sizeof received); },
      [&] { return cbx_ring_reserve(ring, &echo, patience, &payload, &ticket); },
      [&] { return cbx_ring_cancel(ring, ticket); },
      [&] { return cbx_ring_wait(ring, &result, nullptr, 0, patience); },
      [&] { return cbx_ring_reserve(ring, &echo, patience, &payload, &ticket); },
      [&] {
        *static_cast<int*>(payload) = sent + 1;
        return cbx_ring_commit(ring, ticket);
      },
      [&] { return cbx_ring_wait(ring, &result, &received, sizeof received, patience); },
      [&] { return cbx_ring_get_info(ring, &info); },
      [&] { return cbx_ring_stop(ring, patience); },
      [&] { return cbx_ring_destroy(ring); }};
  for (const auto& victim : life) {
    INFO("call " << &victim - life);
    sweep([&](trial& next) {
      for (const auto& call : life) {
        &call == &victim ? attempt_then_retry(next, call) : check_cbx(call());
      }
      CHECK(std::exchange(received, 0) == sent + 1);
    });
  }
}

TEST_CASE("faults in the other calls", "[stand_in]") {
  const transfer list(memory::device, memory::pageable, few_sizes);
  const stream in;
  cbx_event event = nullptr;
  REQUIRE_OK(cbx_event_create(&event));
  const cleanup destroy([&] { cbx_event_destroy(event); });
  std::int32_t number = 0;
  std::uint32_t answer = 0;
  cbx_capabilities described = capabilities();
  cbx_counters totals = counters();
  cbx_setting setting{};
  setting.struct_size = sizeof setting;
  char text[500];
  const cbx_chunk* chunks = list.chunks().data();
  const cbx_view to{list.dst.at(0), 4, 1, {20}, {8}};
  const cbx_view from{list.src.at(0), 4, 1, {20}, {4}};
  const std::function<cbx_status()> calls[] = {
      [&] { return cbx_copy_bytes(chunks->dst, chunks->src, chunks->size, in); },
      [&] { return cbx_copy_explain(chunks, 6, nullptr, in, text, sizeof text, nullptr); },
      [&] {
        return cbx_copy_strided_explain(&to, &from, 1, nullptr, in, text, sizeof text, nullptr);
      },
      [&] { return cbx_stream_query(in); },
      [&] { return cbx_stream_sync(in); },
      [&] { return cbx_event_record(event, in); },
      [&] { return cbx_event_query(event); },
      [&] { return cbx_event_sync(event); },
      [&] { return cbx_stream_wait_event(in, event); },
      [&] { return cbx_stream_device(in, &number); },
      [&] { return cbx_pointer_space(chunks->dst, &answer, &number); },
      [&] { return cbx_can_use(0, chunks->dst, &answer); },
      [&] { return cbx_can_use_space(0, CBX_SPACE_DEVICE, 1, &answer); },
      [&] { return cbx_warm_up(in); },
      [&] { return cbx_trim(); },
      [&] { return cbx_device_count(&number); },
      [&] { return cbx_device_select(1); },
      [&] { return cbx_device_current(&number); },
      [&] { return cbx_device_capabilities(1, &described); },
      [&] { return cbx_counters_get(&totals); },
      [&] { return cbx_setting_set("CBX_COALESCE_MAX_GAP_DEV_1", "4 KiB"); },
      [&] { return cbx_setting_get("CBX_COSTS", &setting); },
      [&] { return cbx_log_set_callback(nullptr, nullptr); }};
  for (const auto& call : calls) {
    INFO("call " << &call - calls);
    sweep([&](trial& next) {
      // Leaves staging in the pool, for the calls that deal with it.
      on_new_thread([&] { list.copy({CBX_ORDER_STREAM}, in); });
      in.sync();
      attempt_then_retry(next, call);
    });
  }
}

// Copies in CUDA graphs.
#include <algorithm>
#include <optional>

#include "contract/common.hpp"

using namespace cbx::test;

namespace {

bool is_refused_under_capture(memory to, memory from, std::uint32_t order) {
  return is_filled_before_return(to, order) ||
         (from == memory::pageable && order == CBX_ORDER_AUTO);
}

// A captured copy, which knows what each replay should do.
class captured_copy {
 public:
  captured_copy(transfer& list, const how& way, const stream& in)
      : list_(list), keeps_source_(is_read_before_return(list.src.kind(), way.order)) {
    list.src.scramble();
    source.emplace(in, [&] { report = list.copy(way, in); });
    snapshot_.assign(list.src.model().begin(), list.src.model().end());
  }

  // "" if a replay over new bytes did what it should.
  std::string replay(const executable& launched, const stream& in) {
    list_.dst.scramble();
    list_.src.scramble();
    launched.launch(in);
    in.sync();
    if (keeps_source_) {
      std::ranges::copy(snapshot_, list_.src.model().begin());
    }
    list_.expect();
    return list_.dst.mismatch();
  }

  std::optional<graph> source;
  outcome report{};

 private:
  transfer& list_;
  bool keeps_source_;
  std::vector<std::uint8_t> snapshot_;
};

// The driver lets go of a graph's memory some time after the graph.
bool graph_memory_comes_back() {
  for (int tries = 0; tries < 2000; ++tries) {
    check_cbx(cbx_trim());
    if (counters().graph_bytes == 0) {
      return true;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

void make_traffic(const stream& in) {
  const transfer up(memory::device, memory::pageable, sizes(100, 10'000));
  for (const how& way : every_way()) {
    up.verify(way, in);
  }
  const graph other(in, [&] { up.copy({CBX_ORDER_DURING_CALL}, in); });
}

}  // namespace

TEST_CASE("every copy that can be captured replays, and the rest are refused", "[capture][cuda]") {
  const stream in;
  for (const memory to : four_spaces) {
    for (const memory from : four_spaces) {
      transfer list(to, from, {1, 24, 24, 24, 1000, 4097, 40'000});
      for (const how& way : every_way()) {
        INFO(describe(list.dst, list.src, way));
        if (is_refused_under_capture(to, from, way.order)) {
          outcome refused{};
          const graph empty(in, [&] { refused = try_copy(list.chunks(), way, in); });
          CHECK(refused.status == CBX_ERROR_UNSUPPORTED);
          CHECK_THAT(refused.error, contains("CBX_ORDER_STREAM"));
          CHECK(empty.node_count() == 0);
          continue;
        }
        captured_copy copy(list, way, in);
        CHECK(list.mismatch() == all_well);
        CHECK(copy.report.batch_calls == 0);
        if (way.route == CBX_ROUTE_KERNEL && !(is_host(to) && is_host(from))) {
          CHECK(copy.report.routes == bit(CBX_ROUTE_KERNEL));
        }
        const executable launched(*copy.source);
        CHECK(copy.replay(launched, in) == all_well);
        CHECK(copy.replay(launched, in) == all_well);
        list.src.scramble();
      }
    }
  }
}

TEST_CASE("a capture goes on after a refusal", "[capture][cuda]") {
  const transfer list(memory::device, memory::pageable, GENERATE(sizes{64}, sizes(50, 64)));
  const stream in(GENERATE(stream_kind::blocking, stream_kind::per_thread));
  const graph recorded(in, [&] {
    const outcome refused = try_copy(list.chunks(), {}, in);
    CHECK_THAT(refused.error, contains("CBX_ORDER_STREAM") && contains("CBX_ORDER_DURING_CALL"));
    const cbx_chunk& first = list.chunks()[0];
    CHECK(cbx_copy_bytes(first.dst, first.src, first.size, in) == CBX_ERROR_UNSUPPORTED);
    CHECK(cbx_copy_bytes(first.dst, nullptr, first.size, in) == CBX_ERROR_INVALID_ARGUMENT);
    list.copy({CBX_ORDER_STREAM}, in);
  });
  executable(recorded).launch(in);
  in.sync();
  list.expect();
  CHECK(list.mismatch() == all_well);
}

TEST_CASE("a copy outlives its source graph, cloning, trimming and traffic", "[capture][cuda]") {
  const auto order = GENERATE(as<std::uint32_t>{}, CBX_ORDER_STREAM, CBX_ORDER_DURING_CALL);
  const memory from = GENERATE(memory::pageable, memory::pinned);
  transfer list(memory::device, from, sizes(3000, 100));
  const stream in;
  const stream other;
  captured_copy copy(list, {order}, in);
  std::optional<graph> clone(copy.source);
  copy.source.reset();
  make_traffic(in);
  const executable launched(*clone);
  clone.reset();
  REQUIRE_OK(cbx_trim());
  make_traffic(in);
  CHECK(copy.replay(launched, in) == all_well);
  CHECK(copy.replay(launched, other) == all_well);
}

TEST_CASE("a graph that is destroyed while it is queued still copies", "[capture][cuda]") {
  transfer list(memory::device, memory::pageable, sizes(300, 1000));
  const transfer later(memory::device, memory::pageable, sizes(300, 1000));
  const stream in;
  const stream other;
  std::optional<executable> launched(std::in_place,
                                     graph(in, [&] { list.copy({CBX_ORDER_DURING_CALL}, in); }));
  list.expect();
  list.src.scramble();
  const gate held(in, 10 * gate::briefly);
  launched->launch(in);
  launched.reset();
  const graph would_reuse(other, [&] { later.copy({CBX_ORDER_DURING_CALL}, other); });
  in.sync();
  CHECK(list.mismatch() == all_well);
}

TEST_CASE("a captured copy may be many times the staging cap", "[capture][cuda][bulk]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "512K");
  const sizes shape = GENERATE(sizes{9 * mib + 1}, sizes(3000, 3001));
  transfer up(memory::device, memory::pageable, shape);
  transfer down(memory::pageable, memory::device, shape);
  const stream in;
  for (auto [list, order] :
       {std::pair{&up, CBX_ORDER_STREAM}, std::pair{&up, CBX_ORDER_DURING_CALL},
        std::pair{&down, CBX_ORDER_STREAM}}) {
    captured_copy copy(*list, {order}, in);
    const executable launched(*copy.source);
    CHECK(copy.replay(launched, in) == all_well);
    CHECK(copy.replay(launched, in) == all_well);
  }
}

TEST_CASE("copies on the branches of one graph keep apart", "[capture][cuda]") {
  const transfer left(memory::device, memory::pageable, sizes(200, 2000));
  const transfer right(memory::pageable, memory::device, sizes(200, 2000));
  const stream in;
  const stream branch;
  cbx_event event = nullptr;
  REQUIRE_OK(cbx_event_create(&event));
  const cleanup destroy([&] { cbx_event_destroy(event); });
  const graph recorded(in, [&] {
    REQUIRE_OK(cbx_event_record(event, in));
    REQUIRE_OK(cbx_stream_wait_event(branch, event));
    left.copy({CBX_ORDER_STREAM}, in);
    right.copy({CBX_ORDER_STREAM}, branch);
    REQUIRE_OK(cbx_event_record(event, branch));
    REQUIRE_OK(cbx_stream_wait_event(in, event));
  });
  executable(recorded).launch(in);
  in.sync();
  for (const transfer* list : {&left, &right}) {
    list->expect();
    CHECK(list->mismatch() == all_well);
  }
}

TEST_CASE("a graph's memory returns to the cache, and leaves it on request", "[capture][cuda]") {
  const transfer list(memory::device, memory::pageable, {1 * mib});
  const stream in;
  const auto capture = [&] { return graph(in, [&] { list.copy({CBX_ORDER_DURING_CALL}, in); }); };
  REQUIRE(graph_memory_comes_back());
  std::uint64_t one_graph = 0;
  {
    const graph kept = capture();
    REQUIRE_OK(cbx_trim());
    one_graph = counters().graph_bytes;
    CHECK(one_graph >= 1 * mib);
  }
  const std::uint64_t frees = on_stand_in() ? stand_in_controls().calls_of("cuMemFreeHost") : 0;
  constexpr int graphs = 40;
  for (int i = 0; i < graphs; ++i) {
    capture();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  CHECK(counters().graph_bytes >= one_graph);
  CHECK(counters().graph_bytes < graphs / 2 * one_graph);
  CHECK(frees == (on_stand_in() ? stand_in_controls().calls_of("cuMemFreeHost") : 0));
  CHECK(graph_memory_comes_back());
}

TEST_CASE("growing the pool does not break a capture", "[capture][cuda]") {
  const bool same_thread = GENERATE(false, true);
  const transfer up(memory::device, memory::pageable, sizes(300, 20'000));
  const transfer down(memory::pageable, memory::device, sizes(300, 2000));
  const transfer recorded(memory::device, memory::pinned);
  const stream in;
  const stream other;
  REQUIRE_OK(cbx_trim());
  const auto traffic = [&] {
    for (const std::uint32_t order : all_orders) {
      up.copy({order}, other);
      down.copy({order}, other);
    }
    REQUIRE_OK(cbx_stream_sync(other));
  };
  const graph survivor(in, [&] {
    same_thread ? traffic() : on_new_thread(traffic);
    recorded.copy({}, in);
  });
  executable(survivor).launch(in);
  in.sync();
  for (const transfer* list : {&up, &down, &recorded}) {
    list->expect();
    CHECK(list->mismatch() == all_well);
  }
}

TEST_CASE("a copy on the legacy stream spares a blocking stream's capture", "[capture][cuda]") {
  const transfer list(memory::device, memory::pinned);
  const stream blocking(stream_kind::blocking);
  const graph survivor(blocking, [&] {
    CHECK_THAT(try_copy(list.chunks(), {}, nullptr).error, contains("nothing was queued"));
  });
  CHECK(survivor.node_count() == 0);
  CHECK(list.mismatch() == all_well);
}

// Both write the same bytes to the same places, on purpose.
TEST_CASE("two executables of one graph may run at once", "[capture][cuda][races]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "256K");
  const bool up = GENERATE(true, false);
  const transfer list(up ? memory::device : memory::pageable,
                      up ? memory::pageable : memory::device, sizes(200, 3000));
  const buffer scratch(memory::device, 1);
  const stream first;
  const stream second;
  const graph recorded(first, [&] { list.copy({CBX_ORDER_STREAM}, first); });
  const executable one(recorded);
  const executable other(recorded);
  for (int lead = 0; lead < 8; ++lead) {
    list.scramble_sources();
    for (int i = 0; i < lead; ++i) {
      CUDA(cuMemsetD8Async, 3020, device_pointer(scratch.at(0)), 0, 1, second);
    }
    one.launch(first);
    other.launch(second);
    CUDA(cuCtxSynchronize, 2000);
    list.expect();
    CHECK(list.mismatch() == all_well);
  }
}

TEST_CASE("a call leaves its thread's capture mode as it was", "[capture][cuda]") {
  const transfer list(memory::device, memory::pageable);
  const stream in;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
  CUDA(cuThreadExchangeStreamCaptureMode, 10010, &mode);
  list.verify({}, in);
  CHECK(try_copy(list.chunks(), {.dst_space = CBX_SPACE_PINNED, .flags = CBX_FLAG_CHECK}, in)
            .status == CBX_ERROR_INVALID_ARGUMENT);
  CUDA(cuThreadExchangeStreamCaptureMode, 10010, &mode);
  CHECK(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

TEST_CASE("memory that the graph itself allocates", "[capture][gpu]") {
  const memory host = GENERATE(memory::pinned, memory::pageable);
  buffer src(host, 64 * kib);
  buffer dst(host, 64 * kib);
  const stream in;
  for (const std::uint32_t route : all_routes) {
    INFO("route " << route);
    const graph recorded(in, [&] {
      CUdeviceptr scratch = 0;
      CUDA(cuMemAllocAsync, 11020, &scratch, 64 * kib, in);
      std::vector<cbx_chunk> up;
      std::vector<cbx_chunk> down;
      for (std::size_t offset = 0; offset < 64 * kib; offset += 4 * kib) {
        auto* between = reinterpret_cast<void*>(scratch + 60 * kib - offset);
        up.push_back({between, src.at(offset), 4 * kib});
        down.push_back({dst.at(offset), between, 4 * kib});
      }
      CHECK(try_copy(up, {CBX_ORDER_STREAM, route}, in).error == all_well);
      CHECK(try_copy(down, {CBX_ORDER_STREAM, route}, in).error == all_well);
      CUDA(cuMemFreeAsync, 11020, scratch, in);
    });
    src.scramble();
    executable(recorded).launch(in);
    in.sync();
    CHECK(difference(dst.read(0, dst.size()), src.model()) == all_well);
  }
}

TEST_CASE("a plan over memory that a graph has yet to allocate is refused", "[capture][cuda]") {
  buffer src(memory::pinned, 4 * kib);
  const buffer dst(memory::pinned, 4 * kib);
  const stream in;
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemoryPool pool = nullptr;
  CUDA(cuMemPoolCreate, 11020, &pool, &properties);
  cleanup undo([&] { CUDA(cuMemPoolDestroy, 11020, pool); });
  CUdeviceptr later = 0;
  const graph allocating(in, [&] {
    CUDA(cuMemAllocFromPoolAsync, 11020, &later, src.size(), pool, in);
    check_cbx(cbx_copy_bytes(reinterpret_cast<void*>(later), src.at(0), src.size(), in));
  });
  const cbx_chunk down{dst.at(0), reinterpret_cast<void*>(later), src.size()};
  cbx_plan* plan = nullptr;
  CHECK(cbx_plan_create(&down, 1, nullptr, in, &plan) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("run the graph first"));

  const cbx_options promised = how{.src_space = CBX_SPACE_DEVICE}.options();
  REQUIRE_OK(cbx_plan_create(&down, 1, &promised, in, &plan));
  undo.add([&] { cbx_plan_destroy(plan); });
  executable(allocating).launch(in);
  REQUIRE_OK(cbx_plan_launch(plan, nullptr, in));
  CUDA(cuMemFreeAsync, 11020, later, in);
  in.sync();
  CHECK(difference(dst.read(0, dst.size()), src.model()) == all_well);
}

TEST_CASE("the library's first call may be captured", "[.][first_call][cuda]") {
  transfer list(memory::device, memory::pageable, sizes(500, 100));
  const stream in;
  captured_copy copy(list, {CBX_ORDER_DURING_CALL, CBX_ROUTE_KERNEL}, in);
  CHECK(copy.report.routes == bit(CBX_ROUTE_KERNEL));
  CHECK(copy.replay(executable(*copy.source), in) == all_well);
  CHECK(counters().calls == 1);
}

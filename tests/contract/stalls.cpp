// No call waits for another stream, for the program's host functions, or for a thread that is
// blocked in the driver. Each case holds something up with a deadline, and checks afterwards that
// it was still held.
#include "support/stalls.hpp"

#include <sys/resource.h>

#include <list>

#include "contract/common.hpp"

using namespace cbx::test;
using namespace std::chrono_literals;

namespace {

// Without stream memory operations cbx has to use host functions.
bool has_stream_flags() {
  int has = 0;
  ensure_context();
  CUDA(cuDeviceGetAttribute, 2000, &has, CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, 0);
  if (has == 0) {
    WARN("skipped: this driver has no stream memory operations");
  }
  return has != 0;
}

// Checking a list allocates nothing and uses other streams, so it is left until nothing is held.
void check_arrived(const copy_list& list, const stream& in) {
  in.sync();
  list.expect();
  CHECK(list.mismatch() == all_well);
}

std::chrono::microseconds cpu_time() {
  rusage used{};
  getrusage(RUSAGE_SELF, &used);
  return std::chrono::seconds(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
         std::chrono::microseconds(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

}  // namespace

TEST_CASE("the program's own host function holds up no copy", "[stalls][cuda]") {
  if (!has_stream_flags()) {
    return;
  }
  const auto [to, from] = GENERATE(
      std::pair(memory::device, memory::pageable), std::pair(memory::pageable, memory::device),
      std::pair(memory::pinned, memory::pinned), std::pair(memory::pageable, memory::pageable));
  const transfer list(to, from, GENERATE(awkward_sizes(), sizes{5 * mib, 7}));
  const stream theirs;
  const stream in;
  start_afresh(in);
  {
    const waiting_host_function held(theirs);
    list.copy({CBX_ORDER_STREAM}, in);
    in.sync();
    CHECK(held.is_waiting());
  }
  check_arrived(list, in);
}

TEST_CASE("a thread that is blocked in the driver holds up no copy", "[stalls][cuda]") {
  const transfer small(memory::device, memory::pageable, sizes(64, 64));
  const transfer large(memory::device, memory::pageable, 1100, 16 * kib);
  const transfer down(memory::pageable, memory::device, 1100, 16 * kib);
  const transfer sparse(memory::device, memory::pageable, sizes(300, 3000));
  const transfer table(memory::device, memory::pinned, sizes(3000, 50));
  const stream in(GENERATE(stream_kind::non_blocking, stream_kind::blocking));
  start_afresh(in);
  {
    const blocked_thread held;
    for (const std::uint32_t order : all_orders) {
      for (const transfer* list : {&small, &large, &down, &sparse}) {
        list->copy({order}, in);
        in.sync();
      }
    }
    cbx_plan* plan = nullptr;
    REQUIRE_OK(cbx_plan_create(table.chunks().data(), table.chunks().size(), nullptr, in, &plan));
    const cleanup destroy([&] { cbx_plan_destroy(plan); });
    REQUIRE_OK(cbx_plan_launch(plan, nullptr, in));
    in.sync();
    CHECK(held.is_blocked());
  }
  for (const transfer* list : {&small, &large, &down, &sparse, &table}) {
    check_arrived(*list, in);
  }
}

TEST_CASE("the reserve serves new streams when a stalled one holds the rest", "[stalls][cuda]") {
  const transfer hog(memory::device, memory::pageable, sizes(40, mib));
  const transfer list(memory::device, memory::pageable, sizes(100, 30'000));
  const stream stalled;
  const std::array<stream, 3> others;
  start_afresh(stalled);
  gate closed(stalled);
  {
    const blocked_thread held;
    hog.copy({CBX_ORDER_ANY}, stalled);
    for (const stream& in : others) {
      list.copy({}, in);
      in.sync();
    }
    CHECK(held.is_blocked());
    CHECK(closed.is_closed());
    // Freeing the blocked thread's memory waits for every stream.
    closed.open();
  }
  check_arrived(hog, stalled);
  check_arrived(list, others[0]);
}

TEST_CASE("many small STREAM calls return on a held stream", "[stalls][cuda]") {
  if (!has_stream_flags()) {
    return;
  }
  const bool upload = GENERATE(true, false);
  const transfer list(upload ? memory::device : memory::pageable,
                      upload ? memory::pageable : memory::device, sizes(16, 250));
  const stream in;
  start_afresh(in);
  gate held(in);
  for (int call = 0; call < 200; ++call) {
    list.copy({CBX_ORDER_STREAM}, in);
  }
  CHECK(held.is_closed());
  held.open();
  check_arrived(list, in);
}

TEST_CASE("STREAM and ANY calls of many times the cap return on a held stream",
          "[stalls][cuda][bulk]") {
  if (!has_stream_flags()) {
    return;
  }
  // That makes 128 waves, as 512 MiB does under the default cap.
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "512K");
  constexpr std::size_t total = 16 * mib;
  const auto [order, upload] =
      GENERATE(std::pair(CBX_ORDER_STREAM, true), std::pair(CBX_ORDER_STREAM, false),
               std::pair(CBX_ORDER_ANY, true));
  const std::size_t size = order == CBX_ORDER_ANY ? 4 * kib : total;
  const transfer list(upload ? memory::device : memory::pageable,
                      upload ? memory::pageable : memory::device, total / size, size);
  const stream in;
  start_afresh(in);
  const std::uint64_t waits = counters().staging_waits;
  gate held(in);
  list.copy({order}, in);
  CHECK(held.is_closed());
  CHECK(counters().staging_waits == waits);
  held.open();
  check_arrived(list, in);
}

TEST_CASE("calls of 512 MiB return on a held stream", "[stalls][gpu]") {
  const block host(memory::pageable, 512 * mib);
  const block device(memory::device, host.size());
  const stream in;
  std::vector<cbx_chunk> scattered;
  for (std::size_t at = 0; at < host.size(); at += 8 * kib) {
    scattered.push_back({device.at(at), host.at(at), 8 * kib - 16});
  }
  const std::vector<cbx_chunk> whole{{device.at(0), host.at(0), host.size()}};
  std::vector<std::uint8_t> last(mib);
  const std::size_t offset = host.size() - last.size();
  for (const auto& [chunks, order] : {std::pair(whole, CBX_ORDER_STREAM),
                                      {scattered, CBX_ORDER_STREAM},
                                      {scattered, CBX_ORDER_ANY}}) {
    fill_pattern(last, chunks.size() + order);
    host.write(offset, last);
    start_afresh(in);
    gate held(in, 3s);
    CHECK(try_copy(chunks, {order}, in).error == all_well);
    CHECK(held.is_closed());
    held.open();
    in.sync();
    CHECK(difference(device.read(offset, 8000), std::span(last).first(8000)) == all_well);
  }
}

TEST_CASE("many waiting streams take little staging", "[stalls][cuda]") {
  const transfer list(memory::device, memory::pageable, sizes(16, 250));
  const std::vector<stream> streams(300);
  const stream first;
  start_afresh(first);
  const std::uint64_t before = counters().staging_bytes;
  cbx_event opened = nullptr;
  REQUIRE_OK(cbx_event_create(&opened));
  const cleanup destroy([&] { cbx_event_destroy(opened); });
  gate held(first);
  REQUIRE_OK(cbx_event_record(opened, first));
  for (const stream& in : streams) {
    REQUIRE_OK(cbx_stream_wait_event(in, opened));
    list.copy({}, in);
  }
  CHECK(held.is_closed());
  CHECK(counters().staging_bytes == before);
  held.open();
  std::ranges::for_each(streams, &stream::sync);
  check_arrived(list, first);
}

TEST_CASE("a copy without kernels passes many stalled streams", "[stalls][cuda]") {
  const transfer waiting(memory::device, memory::pinned, sizes(64, 64));
  const transfer list(memory::pageable, memory::device, sizes(64, 64));
  const std::array<stream, 16> stalled;
  const stream in;
  start_afresh(in);
  std::list<gate> gates;
  for (const stream& each : stalled) {
    gates.emplace_back(each);
    waiting.copy({.route = CBX_ROUTE_KERNEL}, each);
  }
  list.copy({.flags = CBX_FLAG_NO_KERNEL}, in);
  CHECK(gates.front().is_closed());
  gates.clear();
  check_arrived(list, in);
}

TEST_CASE("making a plan waits for no stream", "[stalls][cuda]") {
  const transfer waiting(memory::device, memory::pinned, sizes(64, 64));
  const transfer list(memory::device, memory::pinned, sizes(20'000, 50));
  // On a GPU these take up every hardware queue, including that of cbx's own stream.
  const std::array<stream, 16> stalled;
  const stream in;
  start_afresh(in);
  const auto waits = [] {
    return on_stand_in() ? stand_in_controls().calls_of("cuStreamSynchronize") +
                               stand_in_controls().calls_of("cuEventSynchronize")
                         : 0;
  };
  std::list<gate> gates;
  for (const stream& each : stalled) {
    gates.emplace_back(each);
    waiting.copy({.route = CBX_ROUTE_KERNEL}, each);
  }
  const std::uint64_t before = waits();
  cbx_plan* plan = nullptr;
  REQUIRE_OK(cbx_plan_create(list.chunks().data(), list.chunks().size(), nullptr, in, &plan));
  const cleanup destroy([&] { cbx_plan_destroy(plan); });
  REQUIRE_OK(cbx_plan_launch(plan, nullptr, in));
  CHECK(gates.front().is_closed());
  CHECK(waits() == before);
  gates.clear();
  check_arrived(list, in);
}

// This compares CPU time with the time that passes, and so is no test of speed: a thread that spins
// takes all of it on an idle machine, and a busy machine only lowers the share.
TEST_CASE("a task that waits for a stalled stream takes little CPU", "[stalls][cuda]") {
  const transfer list(memory::device, memory::pageable);
  const stream in;
  start_afresh(in);
  gate held(in);
  list.copy({CBX_ORDER_STREAM}, in);
  const auto before = cpu_time();
  std::this_thread::sleep_for(300ms);
  CHECK(cpu_time() - before < 150ms);
  held.open();
  check_arrived(list, in);
}

TEST_CASE("a captured copy between pinned buffers needs no host function", "[stalls][cuda]") {
  const transfer list(memory::pinned, memory::pinned, GENERATE(sizes{100}, sizes(3000, 50)));
  const how way{.order = GENERATE(as<std::uint32_t>{}, CBX_ORDER_AUTO, CBX_ORDER_DURING_CALL),
                .flags = GENERATE(0U, unsigned{CBX_FLAG_NO_KERNEL})};
  const bool planned = GENERATE(false, true);
  const stream in;
  const cbx_options options = way.options();
  cbx_plan* plan = nullptr;
  REQUIRE_OK(cbx_plan_create(list.chunks().data(), list.chunks().size(), &options, in, &plan));
  const cleanup destroy([&] { cbx_plan_destroy(plan); });
  const auto copy = [&] {
    planned ? check_cbx(cbx_plan_launch(plan, nullptr, in)) : static_cast<void>(list.copy(way, in));
  };
  if (on_gpu()) {
    run_as_conditional_body(in, copy);
  } else {
    const std::uint64_t before = stand_in_controls().calls_of("cuLaunchHostFunc");
    executable(graph(in, copy)).launch(in);
    CHECK(stand_in_controls().calls_of("cuLaunchHostFunc") == before);
  }
  check_arrived(list, in);
}

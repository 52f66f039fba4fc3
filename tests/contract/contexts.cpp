// Contexts, threads and devices.
#include <future>

#include "contract/common.hpp"

using namespace cbx::test;

namespace {

void check_both_ways(const stream& in) {
  for (const memory host : {memory::pageable, memory::pinned}) {
    for (const transfer& list : {transfer(memory::device, host), transfer(host, memory::device)}) {
      for (const how& way : every_way()) {
        const outcome done = list.verify(way, in);
        CHECK((way.route != CBX_ROUTE_KERNEL || done.kernel_launches > 0));
      }
    }
  }
}

// From a thread that has no current context, and must be left with none.
void copy_without_context(const copy_list& list, const how& way, cbx_stream in, int selected = -1) {
  on_new_thread([&] {
    REQUIRE_OK(cbx_device_select(selected));
    list.copy(way, in);
    REQUIRE_OK(cbx_stream_sync(in));
    CHECK(current_context() == nullptr);
  });
}

int device_of(const void* pointer) {
  int device = -1;
  CUDA(cuPointerGetAttribute, 4000, &device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
       device_pointer(pointer));
  return device;
}

}  // namespace

TEST_CASE("a thread with no current context", "[contexts][cuda]") {
  const transfer up(memory::device, memory::pageable);
  const transfer down(memory::pinned, memory::device);
  for (const stream_kind kind : stream_kinds()) {
    const stream in(kind);
    for (const how& way : every_way()) {
      for (const transfer* list : {&up, &down}) {
        INFO(name_of(kind) << " stream, " << describe(list->dst, list->src, way));
        list->scramble_sources();
        copy_without_context(*list, way, in);
        list->expect();
        CHECK(list->mismatch() == all_well);
      }
    }
  }
}

TEST_CASE("work uses the stream's context, whichever is current", "[contexts][cuda]") {
  CUcontext primary = ensure_context();
  const stream of_primary;
  // The second may get the handle of the first, whose staging and kernels are gone.
  for (int generation = 0; generation < 2; ++generation) {
    const own_context second;
    const cleanup entered = enter(second.handle());
    const stream of_second;
    const transfer list(memory::device, memory::pageable);
    check_both_ways(stream(stream_kind::null));
    for (const how& way : every_way()) {
      list.verify(way, of_primary);
      CHECK(current_context() == second.handle());
      const cleanup back = enter(primary);
      list.verify(way, of_second);
      CHECK(current_context() == primary);
    }
  }
  REQUIRE_OK(cbx_trim());
  CHECK(counters().staging_bytes == 0);
}

TEST_CASE("green contexts", "[contexts][cuda]") {
  if (!green_context::available()) {
    WARN("skipped: green contexts need CUDA 12.5");
    return;
  }
  for (int generation = 0; generation < 2; ++generation) {
    const green_context green;
    check_both_ways(stream(green.stream(), green.handle()));
    const transfer list(memory::device, memory::pageable);
    const cleanup entered = enter(green.handle());
    for (const how& way : every_way()) {
      list.verify(way, stream(CU_STREAM_LEGACY, green.handle()));
    }
    // A green context may have no per-thread stream; then the driver's own calls refuse it too.
    if (TRY_CUDA(cuStreamSynchronize, 2000, CU_STREAM_PER_THREAD) == CUDA_SUCCESS) {
      list.verify({}, stream(CU_STREAM_PER_THREAD, green.handle()));
    } else {
      list.scramble_sources();
      CHECK_THAT(try_copy(list.chunks(), {}, CU_STREAM_PER_THREAD).error,
                 contains("nothing was queued"));
      CHECK(list.mismatch() == all_well);
    }
    CHECK(current_context() == green.handle());
  }
  REQUIRE_OK(cbx_trim());
  CHECK(counters().staging_bytes == 0);
}

TEST_CASE("each thread's per-thread stream is its own", "[contexts][cuda]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "256K");
  const cleanup workers = set_setting("CBX_THREADS", "2");
  const transfer held_up(memory::device, memory::pageable, sizes(40, 30'000));
  std::vector<std::unique_ptr<transfer>> lists(3);
  for (auto& list : lists) {
    list = std::make_unique<transfer>(memory::device, memory::pageable, sizes(12, 30'000));
  }
  const stream mine(stream_kind::per_thread);
  start_afresh(mine);
  gate held(mine);
  held_up.copy({CBX_ORDER_STREAM}, mine);

  std::vector<std::future<void>> threads;
  threads.reserve(lists.size());
  for (const auto& list : lists) {
    threads.push_back(std::async(std::launch::async, [&list] {
      const stream theirs(stream_kind::per_thread);
      for (const how& way : every_way()) {
        list->verify(way, theirs);
      }
    }));
  }
  for (auto& thread : threads) {
    CHECK_NOTHROW(thread.get());
  }
  CHECK(held.is_closed());
  held.open();
  mine.sync();
  held_up.expect();
  CHECK(held_up.mismatch() == all_well);
}

TEST_CASE("several threads may share one stream", "[contexts]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "256K");
  const stream shared;
  std::vector<std::future<void>> threads(4);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::async(std::launch::async, [&shared, down = i % 2 == 0] {
      const transfer list(down ? memory::pageable : memory::device,
                          down ? memory::device : memory::pageable, sizes(12, 30'000));
      for (const how& way : every_way()) {
        list.verify(way, shared);
      }
    });
  }
  for (auto& thread : threads) {
    CHECK_NOTHROW(thread.get());
  }
}

TEST_CASE("two devices, with and without peer access", "[contexts][stand_in]") {
  const bool peer_access = GENERATE(false, true);
  ensure_context();
  cleanup undo;
  if (peer_access) {
    CUDA(cuCtxEnablePeerAccess, 4000, primary_context(1), 0);
    undo.add([] { CUDA(cuCtxDisablePeerAccess, 4000, primary_context(1)); });
  }
  stand_in_controls().hide_device_memory(true);
  undo.add([] { stand_in_controls().hide_device_memory(false); });
  const sizes shape = {1, 30, 30, 30, 5000};
  const std::size_t room = copy_list::room_for(shape);
  const stream in;
  for (const memory far_kind : {memory::device, memory::pooled, memory::mapped}) {
    buffer far = [&] {
      const cleanup entered = enter(primary_context(1));
      return buffer(far_kind, room);
    }();
    const bool reachable = peer_access && far_kind == memory::device;
    for (const memory near_kind : {memory::pageable, memory::pinned, memory::device}) {
      buffer near(near_kind, room);
      for (const copy_list& list :
           {copy_list().scatter(far, near, shape), copy_list().scatter(near, far, shape)}) {
        for (const how& way : every_way()) {
          INFO(name_of(far_kind) << " and " << name_of(near_kind) << ", " << describe(way));
          const bool used_kernel = list.verify(way, in).kernel_launches > 0;
          CHECK((used_kernel == reachable || (reachable && way.route != CBX_ROUTE_KERNEL)));
        }
      }
    }
  }
}

TEST_CASE("a default stream's device is the selected one, else the memory's", "[stand_in]") {
  const cleanup entered = enter(primary_context(1));
  const transfer list(memory::device, memory::pageable);
  const how by_kernel{.route = CBX_ROUTE_KERNEL};
  on_new_thread([&] {
    // A kernel shows that the work ran on the device that has the memory.
    CHECK(list.copy(by_kernel, nullptr).kernel_launches > 0);
    REQUIRE_OK(cbx_device_select(0));
    CHECK(list.copy(by_kernel, nullptr).kernel_launches == 0);
    REQUIRE_OK(cbx_stream_sync(nullptr));
    const cleanup current = enter(primary_context(1));
    CHECK(list.copy(by_kernel, nullptr).kernel_launches > 0);
    REQUIRE_OK(cbx_stream_sync(nullptr));
  });
  list.expect();
  CHECK(list.mismatch() == all_well);
  copy_without_context(list, by_kernel, nullptr, 1);
}

TEST_CASE("allocations go to the current context, else the selected device", "[stand_in]") {
  on_new_thread([] {
    const auto allocates_on = [] {
      void* made = nullptr;
      std::int32_t told = -1;
      REQUIRE_OK(cbx_device_current(&told));
      REQUIRE_OK(cbx_alloc(100, CBX_SPACE_DEVICE, &made));
      CHECK(device_of(made) == told);
      REQUIRE_OK(cbx_free(made));
      return told;
    };
    CHECK(allocates_on() == 0);
    REQUIRE_OK(cbx_device_select(1));
    CHECK(allocates_on() == 1);
    CHECK(cbx_device_select(2) == CBX_ERROR_INVALID_ARGUMENT);
    CHECK(allocates_on() == 1);
    const cleanup entered = enter(primary_context(0));
    CHECK(allocates_on() == 0);
  });
}

TEST_CASE("the device may be reset between calls", "[.][reset][cuda]") {
  check_both_ways(stream());
  for (const bool restarted_by_cbx : {false, true}) {
    {
      const transfer list(memory::device, memory::pageable, sizes(100, 1000));
      const stream in;
      const graph dropped(in, [&] { list.copy({CBX_ORDER_DURING_CALL}, in); });
    }
    CUDA(cuDevicePrimaryCtxReset, 11000, 0);
    if (restarted_by_cbx) {
      REQUIRE_OK(cbx_warm_up(nullptr));
    } else {
      REQUIRE_OK(cbx_trim());
      CHECK(counters().staging_bytes == 0);
      primary_context();
    }
    check_both_ways(stream());
    const transfer list(memory::device, memory::pageable, sizes(100, 1000));
    const stream in;
    executable(graph(in, [&] { list.copy({CBX_ORDER_DURING_CALL}, in); })).launch(in);
    in.sync();
    list.expect();
    CHECK(list.mismatch() == all_well);
  }
}

TEST_CASE("a fault in the context gives errors, not a hang", "[contexts][stand_in]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "1M");
  buffer host(memory::pageable, 4 * mib);
  {
    const own_context doomed;
    const cleanup entered = enter(doomed.handle());
    CUdeviceptr device = 0;
    CUDA(cuMemAlloc, 3020, &device, host.size());
    const cbx_chunk down{host.at(0), reinterpret_cast<void*>(device), host.size()};
    gate held(stream(CU_STREAM_LEGACY, doomed.handle()));
    CHECK(try_copy({&down, 1}, {CBX_ORDER_STREAM}, nullptr).error == all_well);
    stand_in_controls().break_context();
    for (const std::uint32_t order : all_orders) {
      const outcome failed = try_copy({&down, 1}, {order}, nullptr);
      CHECK(failed.status == CBX_ERROR_DRIVER);
      CHECK_THAT(failed.error, contains("CUDA_ERROR_ILLEGAL_ADDRESS"));
    }
    CHECK(cbx_stream_sync(nullptr) == CBX_ERROR_DRIVER);
  }
  CHECK(host.mismatch() == all_well);
  check_both_ways(stream());
}

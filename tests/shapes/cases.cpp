// What random shapes seldom meet, and what a plain loop cannot show.
#include <algorithm>
#include <numeric>

#include "shapes/rig.hpp"
#include "support/catch.hpp"
#include "support/explained.hpp"

using namespace cbx::test;

namespace {

// Every other element of the source, to a dense destination.
shape gather(stage& on, memory to, memory from, std::size_t count, std::ptrdiff_t size) {
  const auto bytes = static_cast<std::size_t>(size);
  return of_views(on, {view_of(on.dst(to).at(0), bytes, {count}, {size})},
                  {view_of(on.src(from).at(0), bytes, {count}, {2 * size})});
}

std::vector<std::int64_t> countdown(std::size_t count) {
  std::vector<std::int64_t> values(count);
  std::iota(values.rbegin(), values.rend(), 0);
  return values;
}

std::uint32_t word_in(const block& status) { return status.read(0, 4)[0]; }

}  // namespace

TEST_CASE("what is contiguous on both sides is one copy, however it is described") {
  stage on(64 * kib);
  const stream in;
  // The middle axis runs backwards, and the one of extent 1 has a stride that is never used.
  const auto dense = [](const buffer& whole) {
    return view_of(whole.at(19 * 80), 8, {30, 20, 1, 10}, {1600, -80, 12345, 8});
  };
  const shape what = of_views(on, {dense(on.dst(memory::device))}, {dense(on.src(memory::pinned))});
  const cbx_report report = verify(on, what, {}, in);
  CHECK(report.transfers == 1);
  CHECK(report.kernel_launches == 0);
}

TEST_CASE("the six faces of an array take one launch and no staging") {
  constexpr std::size_t n = 24;
  constexpr std::ptrdiff_t steps[] = {8, 8 * n, 8 * n * n};
  stage on(8 * n * n * n);
  std::vector<cbx_view> dsts;
  std::vector<cbx_view> srcs;
  for (std::size_t face = 0; face < 6; ++face) {
    const std::size_t axis = face / 2;
    const std::size_t first = face % 2 * (n - 1) * static_cast<std::size_t>(steps[axis]);
    dsts.push_back(view_of(on.dst(memory::pinned).at(face * 8 * n * n), 8, {n, n}, {8, 8 * n}));
    srcs.push_back(view_of(on.src(memory::device).at(first), 8, {n, n},
                           {steps[axis == 0 ? 1 : 0], steps[axis == 2 ? 1 : 2]}));
  }
  const how way{.route = on_host() ? CBX_ROUTE_KERNEL : CBX_ROUTE_AUTO};
  const cbx_report report = verify(on, of_views(on, dsts, srcs), way, stream());
  CHECK(report.kernel_launches == 1);
  CHECK(report.transfers + report.staged_bytes == 0);
}

TEST_CASE("with kernels off, a view takes a driver copy for each plane along its longest axis") {
  stage on(mib);
  const auto [to, from] =
      GENERATE(std::pair(memory::device, memory::pinned), std::pair(memory::pinned, memory::device),
               std::pair(memory::device, memory::device));
  const stream in;
  const how way{.route = on_host() ? CBX_ROUTE_ASYNC : CBX_ROUTE_AUTO, .flags = CBX_FLAG_NO_KERNEL};
  const auto transfers = [&, to = to, from = from](std::size_t first, std::ptrdiff_t step) {
    const std::vector<std::size_t> extents{3, 100, 5};
    const shape what = of_views(on, {view_of(on.dst(to).at(0), 8, extents, {16, 64, 8000})},
                                {view_of(on.src(from).at(first), 8, extents, {8, step, 9000})});
    return verify(on, what, way, in).transfers;
  };
  CHECK(transfers(0, 32) == 3 * 5);
  // The driver has no negative pitch, and none of zero.
  CHECK(transfers(4000, -32) == 3 * 100);
  CHECK(transfers(0, 0) == 3 * 100);
}

TEST_CASE("a plane that the driver refuses goes row by row", "[cuda]") {
  stage on(64 * kib);
  const cleanup low = on.src(memory::pageable).register_part(0, 32 * kib);
  const cleanup high = on.src(memory::pageable).register_part(32 * kib, 32 * kib);
  const shape what = gather(on, memory::device, memory::pageable, 100, 320);
  const stream in;
  CHECK(verify(on, what, {}, in).staged_bytes == 0);
  // A promise hides the second registration until the driver refuses.
  CHECK(verify(on, what, {.src_space = CBX_SPACE_PINNED}, in).transfers >= 100);
  on.scramble_sources();
  executable(graph(in, [&] { REQUIRE_OK(what.copy(nullptr, in)); })).launch(in);
  check_arrival(on, what, in);
}

TEST_CASE("a view may have fifteen dimensions that do not collapse") {
  stage on(128 * kib);
  const memory to = GENERATE(memory::device, memory::pageable);
  const memory from = GENERATE(memory::device, memory::pageable);
  std::vector<std::ptrdiff_t> strides(CBX_MAX_RANK);
  for (std::size_t i = 0; i < strides.size(); ++i) {
    strides[i] = std::ptrdiff_t{4} << i;
  }
  const std::vector<std::size_t> twos(CBX_MAX_RANK, 2);
  const shape reversal =
      of_views(on, {view_of(on.dst(to).at(0), 4, twos, strides)},
               {view_of(on.src(from).at(0), 4, twos, {strides.rbegin(), strides.rend()})});
  CHECK(verify(on, reversal, {.route = CBX_ROUTE_KERNEL}, stream()).transfers == 0);
}

TEST_CASE("thousands of views, long and short, go in a few launches") {
  const std::size_t rows = GENERATE(1U, 9U);
  stage on(2 * mib);
  std::vector<cbx_view> dsts{view_of(on.dst(memory::device).at(mib), 4, {50'000}, {8})};
  std::vector<cbx_view> srcs{view_of(on.src(memory::pinned).at(mib), 4, {50'000}, {4})};
  for (std::size_t i = 0; i < 7000; ++i) {
    dsts.push_back(view_of(on.dst(memory::device).at(i * 100), 5, {rows}, {11}));
    srcs.push_back(view_of(on.src(memory::pinned).at(i * 50), 5, {rows}, {5}));
  }
  CHECK(
      verify(on, of_views(on, dsts, srcs), {.route = CBX_ROUTE_KERNEL}, stream()).kernel_launches ==
      2);
}

TEST_CASE("many contiguous views beside a strided one are chunks, and errors still name the view") {
  stage on(64 * kib);
  buffer& dst = on.dst(memory::device);
  buffer& src = on.src(memory::pageable);
  std::vector<cbx_view> dsts{view_of(dst.at(0), 4, {100}, {8})};
  std::vector<cbx_view> srcs{view_of(src.at(0), 4, {100}, {4})};
  for (std::size_t i = 1; i < 60; ++i) {
    const std::vector<std::ptrdiff_t> strides =
        i % 2 == 0 ? std::vector<std::ptrdiff_t>{40, 0, 8} : std::vector<std::ptrdiff_t>{8, 7, 24};
    dsts.push_back(view_of(dst.at(i * kib), 8, {3, 1, 5}, strides));
    srcs.push_back(view_of(src.at(i * kib + 1), 8, {3, 1, 5}, strides));
  }
  const stream in;
  const lines log =
      debug_log([&] { verify(on, of_views(on, dsts, srcs), {.flags = CBX_FLAG_CHECK}, in); });
  REQUIRE(!log.empty());
  CHECK(log[0].starts_with("59 chunks, 7080 bytes"));

  const auto refusal = [&](std::size_t index, std::size_t offset, std::uint32_t flags) {
    std::vector<cbx_view> wrong = dsts;
    wrong[index].data = dst.at(offset);
    cbx_report report{};
    report.struct_size = sizeof report;
    const cbx_options options = how{.flags = flags}.options(&report);
    CHECK(cbx_copy_strided(wrong.data(), srcs.data(), wrong.size(), &options, in) ==
          CBX_ERROR_INVALID_ARGUMENT);
    CHECK(report.routes == 0);
    CHECK(report.failed_chunk == index);
    return std::string(cbx_last_error());
  };
  CHECK_THAT(refusal(57, dst.size() - 8, 0), contains("view 57") && contains("112 bytes past"));
  CHECK_THAT(refusal(0, dst.size() - 8, 0), contains("view 0"));
  CHECK_THAT(refusal(33, 16, CBX_FLAG_CHECK), contains("view 33") && contains("of view 0"));
}

TEST_CASE("a large view of pageable memory goes through scratch", "[cuda]") {
  stage on(20 * mib);
  const auto [to, from] = GENERATE(std::pair(memory::device, memory::pageable),
                                   std::pair(memory::pageable, memory::device));
  const shape what = of_views(on, {view_of(on.dst(to).at(3), 1001, {9000}, {2100})},
                              {view_of(on.src(from).at(0), 1001, {9000}, {2048})});
  undo_warm_up();
  const cbx_report report = verify(on, what, {}, stream());
  CHECK((report.routes == bit(CBX_ROUTE_KERNEL) && report.transfers > 3));
}

TEST_CASE("rows on both sides of each limit on their size arrive") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "256K");
  const auto order = GENERATE(as<std::uint32_t>{}, CBX_ORDER_AUTO, CBX_ORDER_STREAM);
  const stream in;
  stage small(mib);
  for (const std::ptrdiff_t size : {511, 512, 48 * 1024, 48 * 1024 + 1}) {
    CHECK(verify(small, gather(small, memory::device, memory::pageable, 9, size), {order}, in)
              .staged_bytes == (on_host() ? 0 : 9 * static_cast<std::size_t>(size)));
    verify(small, gather(small, memory::pageable, memory::device, 9, size), {order}, in);
  }
  if (order == CBX_ORDER_AUTO) {
    stage large(10 * mib);
    for (const std::size_t size : {mib, mib + 1}) {
      const cbx_tensor_pair pair{
          large.dst(memory::device).at(0), large.src(memory::device).at(0), size, size, size, 9, 9};
      verify(large, of_tensors(large, {pair}, {{countdown(9)}, {}, 9}), {}, in);
    }
  }
}

TEST_CASE("a view may run from a registration into pageable memory") {
  stage on(64 * kib);
  const cleanup one = on.src(memory::pageable).register_part(0, 16 * kib);
  const cleanup other = on.dst(memory::pageable).register_part(0, 16 * kib);
  const stream in;
  for (const how& way : every_way()) {
    INFO(describe(way));
    for (const bool up : {true, false}) {
      const shape what = gather(on, up ? memory::device : memory::pageable,
                                up ? memory::pageable : memory::device, 90, 300);
      verify(on, what, way, in);
      on.scramble_sources();
      const plan_owner plan = what.plan(way, in);
      REQUIRE_OK(what.launch(plan.get(), nullptr, in));
      check_arrival(on, what, in);
      if (up && way.order != CBX_ORDER_AUTO && !on_host()) {
        on.scramble_sources();
        executable(graph(in, [&] { REQUIRE_OK(what.launch(plan.get(), nullptr, in)); })).launch(in);
        check_arrival(on, what, in);
      }
    }
  }
}

TEST_CASE("views work in every kind of memory that a driver has", "[cuda]") {
  const memory kind =
      GENERATE(memory::registered, memory::write_combined, memory::pooled, memory::mapped);
  INFO(name_of(kind));
  stage on(kind == memory::mapped ? 2 * mapping_size : 64 * kib);
  const stream in;
  const auto size = static_cast<std::ptrdiff_t>(on.size() / 200);
  for (const memory other : {memory::device, memory::pageable}) {
    for (const std::uint32_t route : {CBX_ROUTE_KERNEL, CBX_ROUTE_ASYNC, CBX_ROUTE_BATCH}) {
      const how way{CBX_ORDER_STREAM, route};
      verify(on, gather(on, kind, other, 100, size), way, in);
      CHECK(verify(on, gather(on, other, kind, 100, size), way, in).routes != 0);
    }
  }
}

TEST_CASE("memory that kernels do not reach goes by driver copies", "[stand_in]") {
  stage on(64 * kib);
  stand_in_controls().alias_registrations(true);
  on.src(memory::registered);
  stand_in_controls().alias_registrations(false);
  const shape what = gather(on, memory::device, memory::registered, 100, 40);
  CHECK(verify(on, what, {.route = CBX_ROUTE_KERNEL}, stream()).kernel_launches == 0);
}

TEST_CASE("a long list of host indices is read before return", "[cuda]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "256K");
  const memory from = GENERATE(memory::pinned, memory::pageable);
  constexpr std::size_t count = 10'000;
  stage on(3 * count * 6);
  std::vector<cbx_tensor_pair> tensors;
  for (std::size_t first = 0; first < on.size(); first += count * 6) {
    tensors.push_back(
        {on.dst(memory::device).at(first), on.src(from).at(first), 6, 6, 6, count, count});
  }
  const auto list = block_of(memory::pinned, countdown(count));
  const cbx_indices indices = indices_of(8, list->at(0), nullptr, count);
  const shape same = of_tensors(on, tensors, {{countdown(count)}, {}, count});
  const cbx_options options = how{CBX_ORDER_STREAM}.options();
  const stream in;
  REQUIRE_OK(cbx_warm_up(in));
  gate held(in);
  REQUIRE_OK(cbx_copy_indexed(tensors.data(), tensors.size(), &indices, &options, in));
  CHECK(held.is_closed());
  std::fill_n(list->at(0), list->size(), 0);
  held.open();
  check_arrival(on, same, in);
}

TEST_CASE("a device index that is out of range moves nothing, and sets the status") {
  const std::uint32_t index_size = GENERATE(4U, 8U);
  const bool in_dst = GENERATE(true, false);
  stage on(4000);
  const stream in;
  // Each ends with its allocation, and the second pair has fewer blocks than the first.
  const std::vector<cbx_tensor_pair> tensors = {
      {on.dst(memory::device).at(0), on.src(memory::registered).at(0), 100, 100, 100, 40, 40},
      {on.dst(memory::registered).at(1000), on.src(memory::device).at(1000), 99, 100, 100, 30, 30}};
  std::vector<std::int64_t> indices = {29, 30, 39, 40, -1, INT32_MAX, INT32_MIN};
  if (index_size == 8) {
    indices.insert(indices.end(), {std::int64_t{1} << 32, std::int64_t{1} << 62, INT64_MIN});
  }
  for (const std::int64_t index : indices) {
    CAPTURE(index_size, in_dst, index);
    const auto status =
        block_of(index % 2 == 0 ? memory::device : memory::pinned, std::vector<std::uint32_t>{7});
    const index_list suspect{{3, index, 5}, memory::device};
    const index_list sound{{0, 1, 2}};
    indexing lists{in_dst ? suspect : sound, in_dst ? sound : suspect, 3, index_size};
    verify(on, of_tensors(on, tensors, lists), {}, in);
    lists.status = reinterpret_cast<std::uint32_t*>(status->at(0));
    verify(on, of_tensors(on, tensors, lists), {}, in);
    CHECK(word_in(*status) == (index == 29 ? 7 : 1));
  }
}

TEST_CASE("descriptions on the device are read when the stream gets there", "[cuda]") {
  stage on(64 * kib);
  std::uint8_t* const dst = on.dst(memory::device).at(0);
  const std::uint8_t* const src = on.src(memory::pinned).at(0);
  const cbx_tensor_pair pair{dst, src, 50, 50, 50, 1000, 1000};
  const block list(memory::device, 1000 * sizeof(cbx_chunk));
  const block count(memory::device, 8);
  const block draft(memory::pinned, list.size() + 8);
  auto* const chunks = reinterpret_cast<cbx_chunk*>(draft.at(0));
  auto* const numbers = reinterpret_cast<std::int64_t*>(draft.at(0));
  const bool indexed = GENERATE(true, false);
  const bool captured = GENERATE(true, false);
  const stream in;
  REQUIRE_OK(cbx_warm_up(in));
  const auto queue = [&] {
    REQUIRE_OK(cbx_copy_bytes(list.at(0), draft.at(0), list.size(), in));
    REQUIRE_OK(cbx_copy_bytes(count.at(0), draft.at(list.size()), 8, in));
    const cbx_indices indices = indices_of(8, nullptr, list.at(0), 1000);
    REQUIRE_OK(indexed ? cbx_copy_indexed(&pair, 1, &indices, nullptr, in)
                       : cbx_copy_device_list(reinterpret_cast<cbx_chunk*>(list.at(0)),
                                              reinterpret_cast<std::uint64_t*>(count.at(0)), 1000,
                                              nullptr, in));
  };
  const executable replay(graph(in, queue));
  for (const std::size_t used : {600U, 0U, 1000U}) {
    gate held(in);
    captured ? replay.launch(in) : queue();
    CHECK(held.is_closed());
    on.scramble_sources();
    for (std::size_t i = 0; i < 1000; ++i) {
      const std::size_t from = (i * 7 + used) % 1000;
      if (indexed) {
        numbers[i] = static_cast<std::int64_t>(from);
      } else {
        chunks[i] = {dst + 50 * i, src + 50 * from, 50};
      }
      on.move(dst + 50 * i, src + 50 * from, indexed || i < used ? 50 : 0);
    }
    numbers[list.size() / 8] = static_cast<std::int64_t>(used);
    held.open();
    in.sync();
    REQUIRE(on.mismatch() == all_well);
  }
}

TEST_CASE("large chunks anywhere in a list on the device arrive, and none beyond its count") {
  constexpr std::size_t small = 24;
  constexpr std::size_t large = 256 * kib;
  // For one launch, for two, and for several with batches that share a mark.
  const std::size_t count = GENERATE(1000U, 2100U, 9000U);
  const auto [to, from] =
      GENERATE(std::pair(memory::device, memory::pinned), std::pair(memory::pinned, memory::device),
               std::pair(memory::device, memory::device));
  stage on(count * small + 9 * large);
  const stream in;
  std::vector<cbx_chunk> chunks;
  for (std::size_t i = 0, at = 0; i < count; at += chunks[i++].size) {
    const std::size_t size = i == 0           ? large - 1
                             : i == 7         ? large
                             : i == 31        ? 3 * large + 77
                             : i + 2 >= count ? large + 4097
                                              : small;
    chunks.push_back({on.dst(to).at(at), on.src(from).at(at + i % 3), size});
  }
  const how promised{.dst_space = space_of(to), .src_space = space_of(from)};
  const shape what = of_device_list(on, chunks, count - 1, memory::device);
  CHECK(verify(on, what, promised, in).kernel_launches >= (count > 2048 ? 2 : 1));
  const plan_owner plan = what.plan(promised, in);
  on.scramble_sources();
  REQUIRE_OK(cbx_plan_launch(plan.get(), nullptr, in));
  check_arrival(on, what, in);
}

TEST_CASE("a list on the device arrives whatever share of its chunks is short") {
  // The kernel judges the list by 32 samples. These lie on both sides of the eight that decide.
  constexpr std::size_t count = 6400;
  const std::size_t long_ones = GENERATE(0U, 1300U, 1500U, 6400U);
  const auto [to, from] = GENERATE(std::pair(memory::device, memory::pinned),
                                   std::pair(memory::pinned, memory::device));
  stage on(count * 40 + long_ones * 1030 + 9001);
  std::vector<cbx_chunk> chunks;
  for (std::size_t i = 0, at = 0; i < count; at += chunks[i++].size) {
    const std::size_t size = i == count - 2 ? 9001 : i < long_ones ? 1030 : i % 41;
    chunks.push_back({on.dst(to).at(at), on.src(from).at(at), size});
  }
  const how promised{.dst_space = space_of(to), .src_space = space_of(from)};
  CHECK(verify(on, of_device_list(on, chunks, count - 1, memory::device), promised, stream())
            .kernel_launches >= 2);
}

TEST_CASE("empty shapes succeed whatever their pointers, and do nothing") {
  stage on(kib);
  const stream in;
  const cbx_view no_elements = view_of(nullptr, 8, {4, 0}, {0, 0});
  const cbx_view no_bytes = view_of(nullptr, 0, {4}, {0});
  const cbx_tensor_pair pair{
      on.dst(memory::device).at(0), on.src(memory::device).at(0), 8, 8, 8, 4, 4};
  for (const shape& what :
       {of_chunks(on, {}), of_views(on, {}, {}),
        of_views(on, {no_elements, no_bytes}, {no_elements, no_bytes}),
        of_tensors(on, {}, {{{1}}, {}, 1}), of_tensors(on, {cbx_tensor_pair{}}, {{{1}}, {}, 1}),
        of_tensors(on, {pair}, {{}, {}, 0})}) {
    INFO(what.name);
    CHECK(verify(on, what, {}, in).routes == 0);
    REQUIRE_OK(what.launch(what.plan({}, in).get(), nullptr, in));
    check_arrival(on, what, in);
  }
  REQUIRE_OK(cbx_copy_device_list(nullptr, nullptr, 0, nullptr, in));
}

TEST_CASE("the counters count a shape's bytes once, on every route") {
  stage on(64 * kib);
  const stream in;
  const shape what = gather(on, memory::device, memory::pinned, 100, 24);
  for (const std::uint32_t route : all_routes) {
    const plan_owner plan = what.plan({.route = route}, in);
    const cbx_counters before = counters();
    REQUIRE_OK(what.launch(plan.get(), nullptr, in));
    check_arrival(on, what, in);
    verify(on, what, {.route = route}, in);
    CHECK(counters().bytes - before.bytes == 2 * 2400);
    CHECK(counters().chunks - before.chunks == 2 * 100);
  }
}

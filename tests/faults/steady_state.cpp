// How much memory the library takes.
#include <cstdio>
#include <cstring>

#include "faults/heap.hpp"
#include "support/catch.hpp"
#include "support/copy_list.hpp"

using namespace cbx::test;

namespace {

// From the heap and from the driver.
std::uint64_t allocations() {
  std::uint64_t count = heap::allocations();
  if (on_stand_in()) {
    for (const char* name : {"cuMemAlloc", "cuMemHostAlloc", "cuMemHostRegister", "cuEventCreate",
                             "cuStreamCreate", "cuModuleLoadData"}) {
      count += stand_in_controls().calls_of(name);
    }
  }
  return count;
}

std::uint64_t allocations_of(const copy_list& list, const how& way, const stream& in) {
  const cbx_options options = way.options();
  const std::uint64_t before = allocations();
  check_cbx(cbx_copy_bytes_ex(list.chunks().data(), list.chunks().size(), &options, in));
  check_cbx(cbx_stream_sync(in));
  return allocations() - before;
}

}  // namespace

TEST_CASE("a call in the steady state allocates nothing") {
  const cleanup threads = set_setting("CBX_THREADS", "2");
  const std::vector<std::size_t> shapes[] = {
      {64}, awkward_sizes(), std::vector<std::size_t>(1500, 40), {3 * mib, 100'000}};
  const std::pair<memory, memory> pairs[] = {
      {memory::device, memory::pageable}, {memory::pageable, memory::device},
      {memory::device, memory::pinned},   {memory::pinned, memory::device},
      {memory::device, memory::device},   {memory::pinned, memory::pageable}};
  const stream in;
  std::uint64_t while_warming = 0;
  // How much staging a call takes depends on how soon its first slices come back.
  const auto check_settles = [&](const copy_list& list, const how& way) {
    int quiet_calls = 0;
    for (int calls = 0; calls < 20 && quiet_calls < 3; ++calls) {
      const std::uint64_t made = allocations_of(list, way, in);
      while_warming += made;
      quiet_calls = made == 0 ? quiet_calls + 1 : 0;
    }
    CHECK(quiet_calls == 3);
  };
  for (const auto& shape : shapes) {
    for (const auto& [to, from] : pairs) {
      const transfer list(to, from, shape);
      for (const how& way : every_way()) {
        if (way.route != CBX_ROUTE_AUTO && way.route != CBX_ROUTE_KERNEL && shape.size() > 100) {
          continue;
        }
        INFO(shape.size() << " chunks, " << describe(list.dst, list.src, way));
        check_settles(list, way);
      }
    }
  }
  for (const auto& [count, size] : {std::pair(2100U, 1152U), std::pair(70'000U, 16U)}) {
    for (const memory from : {memory::pinned, memory::pageable}) {
      INFO(count << " uniform chunks from " << name_of(from) << " memory");
      check_settles(transfer(memory::device, from, count, size), {});
    }
  }
  CHECK(while_warming > 0);
}

TEST_CASE("ten million chunks run under a memory cap", "[.][ten_million]") {
  constexpr std::size_t count = 10'000'000;
  constexpr std::size_t size = 5;
  constexpr std::size_t stride = 6;
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "16M");
  buffer device(memory::device, count * stride);
  buffer host(memory::pageable, count * stride);
  std::vector<cbx_chunk> chunks(count);
  const stream in;
  for (const bool up : {true, false}) {
    buffer& dst = up ? device : host;
    buffer& src = up ? host : device;
    src.scramble();
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t offset = i * stride;
      const std::size_t mirrored = (count - 1 - i) * stride;
      chunks[i] = {dst.at(offset), src.at(mirrored), size};
      std::memcpy(dst.model().data() + offset, src.model().data() + mirrored, size);
    }
    heap::cap_growth(64 * mib);
    const cbx_status status = cbx_copy_bytes_ex(chunks.data(), count, nullptr, in);
    std::printf("the heap grew by %zu MiB\n", heap::lift_cap() / mib);
    REQUIRE_OK(status);
    in.sync();
    CHECK(dst.mismatch() == all_well);
    CHECK(counters().staging_bytes <= 16 * mib);
  }
}

TEST_CASE("checking a view takes memory for its description, or is refused at once") {
  constexpr std::size_t side = 4096;
  const block device(memory::device, 2 * side * side);
  const stream in;
  const cbx_options options = how{.flags = CBX_FLAG_CHECK}.options();
  const auto explain = [&](const cbx_view& dst, const cbx_view& src) {
    heap::cap_growth(mib);
    const cbx_status status =
        cbx_copy_strided_explain(&dst, &src, 1, &options, in, nullptr, 0, nullptr);
    heap::lift_cap();
    return status;
  };
  // Loads the kernels.
  REQUIRE_OK(cbx_warm_up(in));
  const cbx_view rows{device.at(0), 1, 2, {side, side}, {side, 1}};
  CHECK(explain(rows, {device.at(side * side), 1, 2, {side, side}, {1, side}}) == CBX_OK);
  CHECK(explain(rows, {device.at(side * side - 1), 1, 2, {side, side}, {1, side}}) ==
        CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("overlaps"));

  const cbx_view even{device.at(0), 1, 1, {side * side}, {2}};
  CHECK(explain(even, {device.at(1), 1, 1, {side * side}, {2}}) == CBX_ERROR_UNSUPPORTED);
  CHECK_THAT(cbx_last_error(), contains("view 0") && contains("CBX_FLAG_CHECK"));
  const cbx_view first_half{device.at(0), 1, 1, {side * side / 2}, {2}};
  CHECK(explain(first_half, {device.at(side * side), 1, 1, {side * side / 2}, {2}}) == CBX_OK);
}

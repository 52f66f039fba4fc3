// A long list is classified by pages, by mappings and in address order. None of that may show.
#include <algorithm>
#include <deque>
#include <numeric>
#include <random>

#include "common.hpp"

using namespace cbx::test;

namespace {

std::vector<std::size_t> shuffled(std::size_t count) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::shuffle(order.begin(), order.end(), std::mt19937(1));
  return order;
}

}  // namespace

TEST_CASE(
    "a registration that shares its pages with pageable sources is still read in stream order",
    "[memory][cuda]") {
  constexpr std::size_t page = 4096;
  constexpr std::size_t size = 16;
  const std::size_t count = GENERATE(24U, 300U, 9000U);
  // The legacy stream and the blocking ones hold each other up.
  const auto [own, held_in] =
      GENERATE(std::pair(stream_kind::non_blocking, stream_kind::non_blocking),
               std::pair(stream_kind::blocking, stream_kind::legacy),
               std::pair(stream_kind::per_thread, stream_kind::legacy),
               std::pair(stream_kind::legacy, stream_kind::blocking));
  // The last three chunks lie across a page's edge, and a registration covers them.
  const std::size_t end = (count * size / page + 2) * page + size;
  const std::size_t begin = end - count * size;
  buffer dst(memory::device, end);
  buffer src(memory::pageable, end - size + page);  // whole pages, so it starts on one
  const cleanup registered = src.register_part(end - 3 * size, 3 * size);
  const stream in(own);
  const stream other(held_in);

  copy_list pageable;
  copy_list pinned;
  copy_list all;
  for (const std::size_t i : shuffled(count - 3)) {
    pageable.add(dst, begin + i * size, src, begin + i * size, size);
    all.add(dst, begin + i * size, src, begin + i * size, size);
  }
  for (std::size_t at = end - 3 * size; at < end; at += size) {
    pinned.add(dst, at, src, at, size);
    all.add(dst, at, src, at, size);
  }
  INFO(count << " chunks, " << name_of(own) << " stream, held by " << name_of(held_in));
  start_afresh(in);
  gate held(own == held_in ? in : other);
  all.copy({}, in);
  pageable.expect();
  src.scramble();
  pinned.expect();
  held.open();
  in.sync();
  CHECK(all.mismatch() == all_well);
}

TEST_CASE("a sparse pageable list costs few questions on every kind of idle stream",
          "[memory][stand_in]") {
  const std::size_t count = GENERATE(256U, 1500U);
  buffer dst(memory::device, count * 64);
  buffer src(memory::pageable, count * 4096);
  copy_list list;
  for (const std::size_t i : shuffled(count)) {
    list.add(dst, i * 64, src, i * 4096, 64);
  }
  const auto questions = [&](stream_kind kind, std::uint32_t order) {
    const stream in(kind);
    stand_in_controls().finish_all_work();
    const std::uint64_t before = stand_in_controls().calls_of("cuPointerGetAttributes");
    list.verify({order}, in);
    return stand_in_controls().calls_of("cuPointerGetAttributes") - before;
  };
  // This order needs no idle stream. Before Linux 6.11 it too asks about every page.
  const std::uint64_t least = questions(stream_kind::non_blocking, CBX_ORDER_DURING_CALL);
  for (const stream_kind kind : stream_kinds()) {
    INFO(name_of(kind) << " stream");
    CHECK(questions(kind, CBX_ORDER_AUTO) <= least + 8);
  }
}

TEST_CASE("a few device chunks among thousands of pageable ones", "[memory]") {
  constexpr std::size_t count = 3000;
  const std::uint32_t order = GENERATE(from_range(std::begin(all_orders), std::end(all_orders)));
  const bool upload = GENERATE(false, true);
  buffer near(memory::device, count * 64);
  buffer other(memory::device, count * 64);
  buffer host(memory::pageable, count * 640);
  const stream in;
  copy_list list;
  for (const std::size_t i : shuffled(count)) {
    buffer& far = i % 500 == 7 ? other : host;
    const std::size_t offset = i * (far.size() / count);
    upload ? list.add(near, i * 64, far, offset, 40) : list.add(far, offset, near, i * 64, 40);
  }
  CHECK(list.verify({.order = order}, in).status == CBX_OK);
}

TEST_CASE("among hundreds of allocations, each chunk has its own kind and bounds", "[memory]") {
  constexpr std::size_t count = 400;
  constexpr std::size_t size = 200;
  constexpr std::size_t odd_one = count - 20;
  const memory odd_kind = GENERATE(memory::device, memory::pinned, memory::pageable);
  buffer src(memory::pinned, 2 * size);
  std::deque<buffer> destinations;
  for (std::size_t i = 0; i < count; ++i) {
    destinations.emplace_back(i == odd_one ? odd_kind : memory::device, size);
  }
  const stream in;
  copy_list list;
  for (buffer& dst : destinations) {
    list.add(dst, 0, src, 1, size);
  }
  list.verify({}, in);

  std::vector<cbx_chunk> overrun(list.chunks().begin(), list.chunks().end());
  ++overrun[count - 3].size;
  src.scramble();
  const outcome refused = try_copy(overrun, {}, in);
  CHECK(refused.failed_chunk == count - 3);
  CHECK_THAT(refused.error, contains("1 bytes past its device allocation"));
  in.sync();
  CHECK(list.mismatch() == all_well);
}

TEST_CASE("a list that workers check in parts, with strangers in its later ones",
          "[memory][bulk]") {
  constexpr std::size_t count = 140'000;
  const cleanup threads = set_setting("CBX_THREADS", GENERATE("0", "3"));
  const memory near = GENERATE(memory::pageable, memory::pinned);
  buffer dst(memory::device, count * 32);
  buffer src(near, count * 32);
  buffer stranger(near == memory::pinned ? memory::pageable : memory::device, 64);
  const stream in;
  copy_list list;
  const std::vector<std::size_t> slots = shuffled(count);
  for (std::size_t i = 0; i < count; ++i) {
    const bool strange = i == 65'536 || i == 100'001;
    list.add(dst, slots[i] * 32, strange ? stranger : src, strange ? 0 : i * 32, 16);
  }
  list.verify({}, in);

  std::vector<cbx_chunk> overrun(list.chunks().begin(), list.chunks().end());
  overrun[131'072].dst = overrun[count - 1].dst = dst.at(dst.size() - 15);
  src.scramble();
  CHECK(try_copy(overrun, {}, in).failed_chunk == 131'072);
  in.sync();
  CHECK(list.mismatch() == all_well);
}

TEST_CASE("lists of one size, on both sides of each limit of the kernel's arguments", "[memory]") {
  const memory near = GENERATE(memory::pageable, memory::pinned, memory::device);
  const stream in;
  for (const std::size_t count : {40U, 41U, 42U, 123U, 124U, 160U, 161U, 169U, 170U, 507U, 508U}) {
    for (const auto& [size, slot] :
         {std::pair(16U, 32U), std::pair(7U, 9U), std::pair(640U, 768U), std::pair(641U, 643U)}) {
      buffer device(memory::device, count * 768);
      buffer other(near, count * 768);
      copy_list up;
      copy_list down;
      for (const std::size_t i : shuffled(count)) {
        up.add(device, i * slot, other, (count - 1 - i) * slot, size);
        down.add(other, i * slot, device, i * slot, size);
      }
      INFO(count << " x " << size);
      CHECK(up.verify({.route = CBX_ROUTE_KERNEL}, in).routes == bit(CBX_ROUTE_KERNEL));
      CHECK(down.verify({.route = CBX_ROUTE_KERNEL}, in).routes == bit(CBX_ROUTE_KERNEL));
    }
  }
}

TEST_CASE("whole words of one size, but for one chunk that is misaligned", "[memory]") {
  const memory near = GENERATE(memory::pageable, memory::pinned, memory::device);
  // The last list gives each warp several turns.
  const std::size_t count = GENERATE(9U, 300U, 4001U);
  const cleanup blocks = set_setting("CBX_KERNEL_BLOCKS", "2");
  const stream in;
  buffer device(memory::device, count * 64);
  buffer other(near, count * 64);
  for (const std::size_t odd_one : {std::size_t{0}, count / 2, count - 1, count}) {
    copy_list up;
    copy_list down;
    const std::vector<std::size_t> slots = shuffled(count);
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t at = slots[i] * 64 + (i == odd_one ? 8 : 0);
      up.add(device, at, other, i * 64, 48);
      down.add(other, i * 64, device, at, 48);
    }
    INFO(count << " chunks, and the odd one is " << odd_one);
    CHECK(up.verify({.route = CBX_ROUTE_KERNEL}, in).routes == bit(CBX_ROUTE_KERNEL));
    CHECK(down.verify({.route = CBX_ROUTE_KERNEL}, in).routes == bit(CBX_ROUTE_KERNEL));
  }
}

TEST_CASE("a list that goes in several launches is still ordered as a whole",
          "[memory][cuda][bulk]") {
  constexpr std::size_t count = 8300;
  constexpr std::size_t size = 512;
  const stream in(GENERATE(from_range(stream_kinds())));
  // With a misaligned chunk, the second launch is of another kernel.
  const std::size_t last_shift = GENERATE(0U, 4U);
  buffer first(memory::pinned, (count + 1) * size);
  buffer middle(memory::device, (count + 1) * size);
  buffer last(memory::pinned, (count + 1) * size);
  copy_list up;
  copy_list down;
  const std::vector<std::size_t> slots = shuffled(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto place = [&](std::size_t n) {
      return slots[n] * size + (slots[n] == count - 1 ? last_shift : 0);
    };
    up.add(middle, place(i), first, i * size, size);
    // Each call starts on the chunks that the one before wrote last.
    down.add(last, i * size, middle, place(count - 1 - i), size);
  }
  start_afresh(in);
  gate held(in);
  const outcome queued = up.copy({}, in);
  down.copy({}, in);
  first.scramble();
  up.expect();
  down.expect();
  middle.fill_in_stream(7, in);
  held.open();
  in.sync();
  CHECK(down.mismatch() == all_well);
  CHECK(queued.kernel_launches >= 2);
}

TEST_CASE("tables that outgrow the staging cap on a stalled stream are written in stream order",
          "[memory][cuda]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "256K");
  const memory from = GENERATE(memory::pinned, memory::pageable);
  // The second size is no whole word.
  const transfer list(memory::device, from, 50'000, GENERATE(16U, 12U));
  const stream in;
  start_afresh(in);
  gate held(in);
  list.copy({CBX_ORDER_STREAM}, in);
  list.scramble_sources();
  list.expect();
  held.open();
  in.sync();
  CHECK(list.mismatch() == all_well);
  CHECK(counters().staging_bytes <= 256 * kib);
}

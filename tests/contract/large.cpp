// Sizes, offsets and counts past what 32 bits, or one driver call, can hold.
#include "contract/common.hpp"

using namespace cbx::test;

namespace {

constexpr std::size_t past_32_bits = 4 * gib + 3 * mib + 5;
constexpr std::size_t window = 64 * kib;

// Places in a block of `past_32_bits` whose bytes stand for the whole.
constexpr std::size_t windows[] = {0, 3 * mib - window / 2, 2 * gib - window / 2,
                                   4 * gib - window / 2, past_32_bits - window};

std::vector<std::uint8_t> pattern(std::size_t size, std::uint64_t seed) {
  std::vector<std::uint8_t> bytes(size);
  fill_pattern(bytes, seed);
  return bytes;
}

}  // namespace

TEST_CASE("offsets past 4 GiB", "[large]") {
  const block device(memory::device, past_32_bits);
  const block host(memory::pageable, past_32_bits);
  const stream in;
  std::uint64_t seed = 0;
  for (const auto& [dst, src] : {std::pair{&device, &host}, std::pair{&host, &device}}) {
    // Offsets that are the same in their low 32 bits, and chunks that touch across the boundary.
    const std::size_t offsets[] = {1000, 4 * gib + 1000, 4 * gib - 300, 4 * gib,
                                   past_32_bits - 300};
    for (const how& way : every_way()) {
      INFO(describe(*dst, *src, way));
      std::vector<cbx_chunk> chunks;
      for (const std::size_t offset : offsets) {
        src->write(offset, pattern(300, seed + offset / 7));
        chunks.push_back({dst->at(offset), src->at(offset), 300});
      }
      CHECK(try_copy(chunks, way, in).error == all_well);
      in.sync();
      for (const std::size_t offset : offsets) {
        CHECK(difference(dst->read(offset, 300), pattern(300, seed + offset / 7)) == all_well);
      }
      ++seed;
    }
  }
}

// Only on the GPU: anywhere else it takes too much of the host's memory and time.
TEST_CASE("one chunk of more than 4 GiB", "[large][gpu]") {
  const block first(memory::device, past_32_bits + 1);
  const block second(memory::device, past_32_bits + 1);
  const block host(memory::pageable, past_32_bits + 1);
  const stream in;
  std::uint64_t seed = 0;
  const auto check = [&](const block& dst, const block& src, const how& way) {
    INFO(describe(dst, src, way));
    seed += 100;
    for (const std::size_t offset : windows) {
      src.write(offset, pattern(window, seed + offset / mib));
    }
    const std::vector<std::uint8_t> guard = pattern(1, seed);
    dst.write(0, guard);
    const cbx_chunk whole{dst.at(1), src.at(0), past_32_bits};
    CHECK(try_copy({&whole, 1}, way, in).error == all_well);
    in.sync();
    CHECK(dst.read(0, 1) == guard);
    for (const std::size_t offset : windows) {
      CHECK(difference(dst.read(offset + 1, window), pattern(window, seed + offset / mib)) ==
            all_well);
    }
  };
  for (const std::uint32_t route : all_routes) {
    check(second, first, {.route = route});
  }
  check(host, first, {});
  check(first, host, {});
}

TEST_CASE("hundreds of thousands of entries on the batch route", "[large]") {
  constexpr std::size_t count = 200'000;
  const transfer list(memory::device, memory::pinned, sizes(count, 24));
  const stream in;
  const outcome done = list.verify({.route = CBX_ROUTE_BATCH}, in);
  CHECK(done.transfers == count);
  CHECK((done.batch_calls > 1) == has_route(CBX_ROUTE_BATCH));
}

TEST_CASE("long lists, with and without worker threads", "[large]") {
  const cleanup threads = set_setting("CBX_THREADS", GENERATE("0", "3"));
  const stream in;
  sizes shape(30'000);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    shape[i] = i % 5000 == 0 ? 700'001 : 1 + i * 7 % 200;
  }
  for (const memory host : {memory::pageable, memory::pinned}) {
    for (const transfer& list :
         {transfer(memory::device, host, shape), transfer(host, memory::device, shape)}) {
      for (const std::uint32_t order : all_orders) {
        CHECK_NOTHROW(list.verify({order}, in));
      }
    }
  }
}

// The rule that forms runs, to the byte.
#include <algorithm>

#include "contract/common.hpp"

using namespace cbx::test;

namespace {

struct placed {
  std::size_t offset;  // on the device
  std::size_t size;
};

struct runs {
  std::uint64_t count;
  std::uint64_t chunks;

  bool operator==(const runs&) const = default;
};

std::ostream& operator<<(std::ostream& out, const runs& formed) {
  return out << formed.count << " runs of " << formed.chunks << " chunks";
}

// Lists that have the given layout on the device, and are in neither side's address order.
class layout {
 public:
  explicit layout(const std::vector<placed>& chunks, std::size_t room = 256 * kib)
      : device(memory::device, room), host(memory::pageable, room) {
    std::size_t host_offset = 1;
    for (std::size_t i = 0; i < chunks.size(); ++i) {
      const placed& next = chunks[i % 2 == 0 ? chunks.size() - 1 - i / 2 : i / 2];
      up.add(device, next.offset, host, host_offset, next.size);
      down.add(host, host_offset, device, next.offset, next.size);
      host_offset += next.size + 1;
    }
  }

  runs download() {
    last = down.verify({.route = CBX_ROUTE_COALESCE}, in);
    return {last.runs, last.coalesced_chunks};
  }

  // `zeroed` are the gaps that should be bridged; every other byte must stay as it is.
  runs upload(placed fresh = {0, 0}, const std::vector<placed>& zeroed = {}) {
    device.scramble();
    for (const placed& gap : zeroed) {
      std::ranges::fill(device.model().subspan(gap.offset, gap.size), 0);
    }
    last = up.verify({.route = CBX_ROUTE_COALESCE,
                      .fresh = fresh.size > 0 ? device.at(fresh.offset) : nullptr,
                      .fresh_size = fresh.size},
                     in);
    return {last.runs, last.coalesced_chunks};
  }

  buffer device;
  buffer host;
  stream in;
  copy_list up;
  copy_list down;
  outcome last{};
};

constexpr placed everything{0, 256 * kib};
constexpr runs none{0, 0};
constexpr runs a_pair{1, 2};

}  // namespace

TEST_CASE("a chunk of 32,768 bytes joins a run and one of 32,769 does not", "[coalescing]") {
  for (const bool large_first : {false, true}) {
    for (const std::size_t size : {32'768U, 32'769U}) {
      INFO(size << " bytes, " << (large_first ? "first" : "second"));
      layout pair(large_first ? std::vector<placed>{{7, size}, {7 + size, 10}}
                              : std::vector<placed>{{7, 10}, {17, size}});
      CHECK(pair.upload() == (size == 32'768 ? a_pair : none));
      CHECK(pair.download() == (size == 32'768 ? a_pair : none));
    }
  }
}

TEST_CASE("a gap of 4,095 bytes is bridged and one of 4,096 is not", "[coalescing]") {
  layout near({{3, 100}, {103 + 4095, 50}});
  CHECK(near.download() == a_pair);
  CHECK(near.last.staged_bytes == 100 + 4095 + 50);
  CHECK(near.upload(everything, {{103, 4095}}) == a_pair);
  CHECK(near.last.routes == bit(CBX_ROUTE_COALESCE));
  CHECK(near.last.transfers == 1);
  CHECK(near.last.staged_bytes == 100 + 4095 + 50);

  layout far({{3, 100}, {103 + 4096, 50}});
  CHECK(far.download() == none);
  CHECK(far.upload(everything) == none);
  CHECK(far.last.routes == bit(CBX_ROUTE_ASYNC));
  CHECK(far.last.transfers == 2);
}

TEST_CASE("an upload bridges only gaps that lie wholly inside fresh", "[coalescing]") {
  layout list({{0, 100}, {200, 100}, {400, 100}, {500, 100}});
  CHECK(list.upload() == a_pair);
  CHECK(list.upload({100, 100}, {{100, 100}}) == runs{2, 4});
  CHECK(list.upload({101, 298}) == a_pair);
  CHECK(list.upload({101, 299}, {{300, 100}}) == runs{1, 3});
  CHECK(list.upload({100, 300}, {{100, 100}, {300, 100}}) == runs{1, 4});
}

TEST_CASE("a gap that holds another chunk is not bridged", "[coalescing]") {
  const memory source = GENERATE(memory::device, memory::pinned, memory::managed);
  buffer other(source, 64);
  layout list({{0, 100}, {200, 100}});
  list.up.add(list.device, 140, other, 0, 10);
  CHECK(list.upload(everything) == none);
}

TEST_CASE("a bridged gap never shows earlier staging", "[coalescing]") {
  layout solid({{0, 30'000}, {30'000, 30'000}});
  layout sparse({{0, 8}, {4000, 8}, {8000, 8}});
  for (int round = 0; round < 4; ++round) {
    CHECK(solid.upload() == a_pair);
    CHECK(sparse.upload(everything, {{8, 3992}, {4008, 3992}}) == runs{1, 3});
  }
}

TEST_CASE("runs form in device-address order", "[coalescing]") {
  layout list({{0, 8},
               {8, 8},
               {16, 8},
               {9000, 8},
               {20'000, 8},
               {20'008, 40'000},
               {60'008, 8},
               {60'016, 8}});
  CHECK(list.upload() == runs{2, 5});
  CHECK(list.last.transfers == 5);
  CHECK(list.download() == runs{2, 5});
  CHECK(list.last.transfers == 5);
}

TEST_CASE("runs form from the chunks as given, not from merged ones", "[coalescing]") {
  buffer device(memory::device, 128 * kib);
  buffer host(memory::pageable, 128 * kib);
  copy_list list;
  for (std::size_t i = 0; i < 4; ++i) {
    list.add(device, i * 32 * kib, host, i * 32 * kib, 32 * kib);
  }
  const outcome done = list.verify({.route = CBX_ROUTE_COALESCE}, stream());
  CHECK(runs{done.runs, done.coalesced_chunks} == runs{1, 4});
}

TEST_CASE("a download may read the same device bytes twice", "[coalescing]") {
  layout list({{0, 1000}, {100, 50}, {100, 50}, {900, 300}, {5295, 10}});
  CHECK(list.download() == runs{1, 5});
}

TEST_CASE("a run longer than staging is still one run", "[coalescing][bulk]") {
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "1M");
  std::vector<placed> chunks;
  std::vector<placed> gaps;
  for (std::size_t i = 0; i < 400; ++i) {
    chunks.push_back({i * 30'001, 29'000});
    gaps.push_back({i * 30'001 + 29'000, 1001});
  }
  gaps.pop_back();
  layout list(chunks, 12 * mib);
  CHECK(list.upload({0, 12 * mib}, gaps) == runs{1, 400});
  CHECK(list.last.transfers > 1);
  CHECK(list.last.staged_bytes == 399 * 30'001 + 29'000);
  CHECK(list.download() == runs{1, 400});
}

TEST_CASE("no run or merge crosses from one allocation to the next", "[coalescing]") {
  buffer host(GENERATE(memory::pageable, memory::pinned), 8 * 512);
  std::vector<std::unique_ptr<buffer>> blocks;
  copy_list up;
  copy_list down;
  for (std::size_t i = 0; i < 8; ++i) {
    buffer& next = *blocks.emplace_back(std::make_unique<buffer>(memory::device, 512));
    up.add(next, 0, host, i * 512, 512);
    down.add(host, i * 512, next, 0, 512);
  }
  const stream in;
  for (how way : every_way()) {
    INFO(describe(way));
    CHECK(up.verify(way, in).runs == 0);
    CHECK(down.verify(way, in).runs == 0);
    // A promise leaves cbx not knowing where allocations end.
    way.dst_space = CBX_SPACE_DEVICE;
    CHECK_NOTHROW(up.verify(way, in));
    std::swap(way.dst_space, way.src_space);
    CHECK_NOTHROW(down.verify(way, in));
  }
}

TEST_CASE("the thresholds are settings, for all devices or for one", "[coalescing]") {
  layout list({{0, 100}, {110, 100}, {221, 100}, {321, 101}});
  const cleanup chunk = set_setting("CBX_COALESCE_MAX_CHUNK", "100");
  CHECK(list.download() == runs{1, 3});
  const cleanup other_device = set_setting("CBX_COALESCE_MAX_GAP_DEV_1", "1");
  CHECK(list.download() == runs{1, 3});
  const cleanup this_device = set_setting("CBX_COALESCE_MAX_GAP_DEV_0", "11");
  CHECK(list.download() == a_pair);
}

TEST_CASE("in any way, only fresh may lose bytes, and only to zeros", "[coalescing]") {
  transfer list(memory::device, GENERATE(memory::pageable, memory::pinned), sizes(200, 90));
  const stream in;
  const placed fresh{5000, 12'000};
  for (how way : every_way()) {
    way.fresh = list.dst.at(fresh.offset);
    way.fresh_size = fresh.size;
    INFO(describe(way));
    list.dst.scramble();
    list.copy(way, in);
    in.sync();
    const std::vector<std::uint8_t> found = list.dst.read(fresh.offset, fresh.size);
    for (std::size_t i = 0; i < fresh.size; ++i) {
      if (found[i] == 0) {
        list.dst.model()[fresh.offset + i] = 0;
      }
    }
    list.expect();
    CHECK(list.mismatch() == all_well);
  }
}

// Many events in one indexed copy, which are recorded while its kernel goes on.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "shapes/rig.hpp"
#include "support/catch.hpp"
#include "support/explained.hpp"

using namespace cbx::test;

namespace {

using sizes = std::vector<std::size_t>;

// Tensors that lie end to end on both sides, and have all their blocks moved in a shuffled order.
struct layered {
  layered(memory to, memory from, const sizes& block_sizes, std::size_t blocks, std::size_t layers,
          memory indices = memory::pageable)
      : on(blocks * std::reduce(block_sizes.begin(), block_sizes.end()) + 1), dst(on.dst(to)) {
    std::vector<cbx_tensor_pair> pairs;
    std::size_t at = 0;
    for (const std::size_t size : block_sizes) {
      if (pairs.size() % (block_sizes.size() / layers) == 0) {
        starts.push_back(at);
      }
      pairs.push_back({dst.at(at), on.src(from).at(at), size, size, size, blocks, blocks});
      at += blocks * size;
    }
    starts.push_back(at);
    const index_list order{shuffled(blocks, blocks, 1), indices};
    what = of_tensors(on, pairs, {.dst = {}, .src = order, .count = blocks, .events = layers});
  }

  [[nodiscard]] std::size_t layers() const { return starts.size() - 1; }
  [[nodiscard]] std::size_t size_of(std::size_t layer) const {
    return starts[layer + 1] - starts[layer];
  }
  [[nodiscard]] cbx_event event(std::size_t layer) const { return (*what.events)[layer]; }

  stage on;
  buffer& dst;
  std::vector<std::size_t> starts;  // of each layer, and the end of the last
  shape what;
};

// Only the stand-in for driver 12.0 lacks stream memory operations.
bool can_count() { return on_gpu() || driver_version() != 12000; }

}  // namespace

TEST_CASE("each of many events follows its own layer, and all precede later work", "[cuda]") {
  // With little staging, waves end within layers.
  const cleanup limit = set_setting("CBX_STAGING_LIMIT", "1M");
  undo_warm_up();
  const std::vector<stream_kind> kinds = stream_kinds();
  const stream reader;
  for (unsigned seed = 0; seed < 24; ++seed) {
    INFO("seed " << seed);
    std::mt19937 random(seed);
    const std::size_t layers = 4 + random() % 20;
    sizes block_sizes(layers * (1 + random() % 3));
    std::ranges::generate(block_sizes, [&] { return random() % 4 == 0 ? 0 : 8 + random() % 7000; });
    const memory host = seed % 3 == 2 ? memory::pageable : memory::pinned;
    const bool down = seed % 3 == 1;
    layered cache(down ? host : memory::device, down ? memory::device : host, block_sizes,
                  1 + random() % 20, layers,
                  host == memory::pinned && seed % 2 == 0 ? memory::device : memory::pageable);
    buffer seen(memory::device, cache.on.size());
    const stream in(kinds[random() % kinds.size()]);
    const cbx_options options = how{CBX_ORDER_STREAM, CBX_ROUTE_KERNEL}.options();

    // The first round allocates, which could wait for the gate.
    REQUIRE_OK(cache.what.copy(&options, in));
    check_arrival(cache.on, cache.what, in);
    for (std::size_t layer = 0; layer < layers; ++layer) {
      CHECK(cbx_event_query(cache.event(layer)) == CBX_OK);
    }

    gate held(in);
    const lines log = debug_log([&] { REQUIRE_OK(cache.what.copy(&options, in)); });
    CHECK(log.front().ends_with("counts its progress for the events") == can_count());
    cache.on.scramble_sources();
    for (std::size_t layer = 0; layer < layers; ++layer) {
      const std::size_t at = cache.starts[layer];
      CHECK(cbx_event_query(cache.event(layer)) == CBX_ERROR_NOT_READY);
      REQUIRE_OK(cbx_stream_wait_event(reader, cache.event(layer)));
      REQUIRE_OK(cbx_copy_bytes(seen.at(at), cache.dst.at(at), cache.size_of(layer), reader));
    }
    held.open();
    reader.sync();
    check_arrival(cache.on, cache.what, in);
    const std::size_t moved = cache.starts.back();
    CHECK(difference(seen.read(0, moved), cache.dst.model().first(moved)) == all_well);
  }
}

TEST_CASE("the CPU sees all of a downloaded layer as soon as its event is done", "[cuda][bulk]") {
  // A layer takes several times as long as an event does to reach the CPU.
  constexpr std::size_t layers = 6;
  constexpr std::size_t block_size = 4 * kib;
  layered cache(memory::pinned, memory::device, sizes(2 * layers, block_size), 512, layers);
  const stream in;
  undo_warm_up();
  const cbx_report report = verify(cache.on, cache.what, {}, in);
  CHECK(report.kernel_launches == (can_count() ? 3 : layers));
  // Checking a layer takes longer than moving it, so each round checks one, last block first.
  for (std::size_t round = 0; round < (on_gpu() ? 30 * layers : 1); ++round) {
    const std::size_t layer = round % layers;
    std::memset(cache.dst.at(cache.starts[layer]), 0, cache.size_of(layer));
    REQUIRE_OK(cache.what.copy(nullptr, in));
    REQUIRE_OK(cbx_event_sync(cache.event(layer)));
    std::size_t late = 0;
    for (std::size_t end = cache.starts[layer + 1]; end != cache.starts[layer]; end -= block_size) {
      const std::size_t at = end - block_size;
      late += std::memcmp(cache.dst.at(at), &cache.dst.model()[at], block_size) != 0 ? 1U : 0U;
    }
    in.sync();
    REQUIRE(late == 0);
  }
}

TEST_CASE("many events of a large pageable upload share its waves through scratch",
          "[cuda][bulk]") {
  layered cache(memory::device, memory::pageable, sizes(32, 8 * kib), 40, 16);
  undo_warm_up();
  const cbx_report report = verify(cache.on, cache.what, {}, stream());
  if (can_count()) {
    CHECK(report.transfers == report.kernel_launches);
    CHECK(report.kernel_launches < 8);
    CHECK(counters().scratch_bytes == 24 * mib);
  }
}

TEST_CASE("each layer has a launch of its own where the kernel must not or cannot count",
          "[cuda]") {
  constexpr std::size_t layers = 6;
  const cleanup limit = set_setting("CBX_SCRATCH_LIMIT", "12M");
  const how way{.route = CBX_ROUTE_KERNEL};
  layered cache(memory::device, memory::pinned, sizes(layers, 100), 20, layers);
  const stream in;
  undo_warm_up();
  REQUIRE(verify(cache.on, cache.what, way, in).kernel_launches == (can_count() ? 1 : layers));

  SECTION("with no scratch") {
    const cleanup none = set_setting("CBX_SCRATCH_LIMIT", "0");
    CHECK(verify(cache.on, cache.what, way, in).kernel_launches == layers);
  }
  SECTION("while a stalled stream holds all of it") {
    layered other(memory::device, memory::pinned, sizes(layers, 100), 20, layers);
    const stream stalled;
    const gate held(stalled);
    cbx_report report{};
    report.struct_size = sizeof report;
    const cbx_options options = way.options(&report);
    REQUIRE_OK(other.what.copy(&options, stalled));
    REQUIRE_OK(cache.what.copy(&options, in));
    REQUIRE_OK(cbx_event_sync(cache.event(layers - 1)));
    CHECK(report.kernel_launches == layers);
    CHECK(held.is_closed());
  }
  SECTION("with so many indices that they go a part at a time, through all tensors") {
    layered longer(memory::device, memory::pinned, sizes(layers, 8), 9000, layers);
    CHECK(verify(longer.on, longer.what, way, in).kernel_launches == layers);
  }
}

TEST_CASE("a download that ends during the call is not cut up for its events", "[cuda]") {
  layered cache(memory::pageable, memory::device, sizes(8, 100), 20, 8);
  const stream in;
  CHECK(verify(cache.on, cache.what, {.route = CBX_ROUTE_KERNEL}, in).kernel_launches == 1);
  const lines log = debug_log([&] { REQUIRE_OK(cache.what.copy(nullptr, in)); });
  REQUIRE(log.size() == 1 + cache.layers());
  CHECK(log.back() == "event 7 is recorded");
}

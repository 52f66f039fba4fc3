// When each pointer mode touches its variable, and who waits.
#include <cstring>
#include <list>
#include <optional>
#include <set>
#include <thread>

#include "mapping/rig.hpp"
#include "support/catch.hpp"
#include "support/graph.hpp"

using namespace cbx::test;

namespace {

std::uint64_t& word_in(const block& memory, std::size_t index = 0) {
  return reinterpret_cast<std::uint64_t*>(memory.at(0))[index];
}

// The first use of kernels and of staging may wait, which no later one does.
void warm_up(const stream& in) {
  REQUIRE_OK(cbx_warm_up(in));
  if (on_gpu()) {
    load_kernels();
  }
}

}  // namespace

TEST_CASE("HOST takes the value at the call, and DEFERRED the value in stream order", "[cuda]") {
  const memory where = GENERATE(from_range(host_memories));
  const std::uint16_t kind = GENERATE(as<std::uint16_t>(), CBX_MAP_TO, CBX_MAP_VALUE);
  CAPTURE(name_of(where), kind);
  const block host(where, 16);
  const stream in;
  warm_up(in);
  gate held(in);
  word_in(host, 0) = word_in(host, 1) = 1;
  const mapped all(
      {variable(host.at(0), 8, kind), variable(host.at(8), 8, kind, CBX_POINTER_DEFERRED)}, in,
      {.flags = CBX_FLAG_CHECK});
  succeeded(all.made);
  word_in(host, 0) = word_in(host, 1) = 2;
  CHECK(held.is_closed());
  held.open();
  CHECK(read_word(all.at(0), in) == 1);
  CHECK(read_word(all.at(1), in) == 2);
}

TEST_CASE("a HOST result is filled before return", "[cuda]") {
  const memory where = GENERATE(from_range(host_memories));
  const std::size_t size = GENERATE(std::size_t{8}, 64 * kib);
  CAPTURE(name_of(where), size);
  const block host(where, size);
  const buffer source(memory::device, size);
  const stream in;
  mapped all({variable(host.at(0), size, CBX_MAP_FROM)}, in);
  succeeded(all.made);
  const gate held(in, gate::briefly);
  CUDA(cuMemcpyAsync, 4000, device_pointer(all.at(0)), device_pointer(source.at(0)), size, in);
  succeeded(all.unmap({.flags = CBX_FLAG_CHECK}));
  const bytes on_return(host.at(0), host.at(size));
  CHECK(difference(on_return, source.read(0, size)) == all_well);
}

TEST_CASE("a DEFERRED result feeds a DEFERRED argument, and the caller never waits", "[cuda]") {
  const memory where = GENERATE(from_range(host_memories));
  CAPTURE(name_of(where));
  const block host(where, 16);
  const stream in;
  warm_up(in);
  word_in(host, 0) = 41;
  word_in(host, 1) = 0;
  gate held(in);
  for (std::size_t step = 0; step < 2; ++step) {
    // The first step puts word 0 into word 1, and the second reads that.
    mapped all({variable(host.at(8 * step), 8, CBX_MAP_TO, CBX_POINTER_DEFERRED),
                variable(host.at(8 * (1 - step)), 8, CBX_MAP_FROM, CBX_POINTER_DEFERRED)},
               in, {}, false);
    succeeded(all.made);
    CUDA(cuMemcpyAsync, 4000, device_pointer(all.at(1)), device_pointer(all.at(0)), 8, in);
    if (on_gpu()) {
      launch("increment", all.at(1), in);
    }
    succeeded(all.unmap());
  }
  CHECK(held.is_closed());
  CHECK(word_in(host, 1) == 0);
  held.open();
  in.sync();
  CHECK(word_in(host, 1) == (on_gpu() ? 42 : 41));
  CHECK(word_in(host, 0) == (on_gpu() ? 43 : 41));
}

TEST_CASE("DEVICE passes the pointer through, and moves nothing") {
  const memory where = GENERATE(memory::device, memory::managed, memory::pinned);
  const buffer data(where, 64);
  const stream in;
  mapped all({variable(data.at(8), 16, CBX_MAP_TOFROM, CBX_POINTER_DEVICE, 8),
              variable(data.at(16), 16, CBX_MAP_FROM, CBX_POINTER_DEVICE)},
             in, {}, false);
  CHECK(succeeded(all.made).routes == 0);
  CHECK(all.at(0) == data.at(8));
  CHECK(all.at(1) == data.at(16));
  CHECK(succeeded(all.update_all(CBX_MAP_TO)).routes == 0);
  CHECK(succeeded(all.update(CBX_MAP_FROM, {1})).routes == 0);
  CHECK(succeeded(all.unmap()).routes == 0);
  CHECK(data.mismatch() == all_well);
}

TEST_CASE("a DEVICE value is read in stream order") {
  buffer data(memory::device, 8);
  const block pinned(memory::pinned, 8);
  word_in(pinned) = 9;
  const stream in;
  warm_up(in);
  std::optional<gate> held;
  if (!on_host()) {
    held.emplace(in);
  }
  data.fill_in_stream(0x5a, in);
  // The promise is about the host's variables alone.
  const mapped all({variable(data.at(0), 4, CBX_MAP_VALUE, CBX_POINTER_DEVICE),
                    variable(data.at(0), 8, CBX_MAP_TO, CBX_POINTER_DEVICE),
                    variable(pinned.at(0), 8, CBX_MAP_TO, CBX_POINTER_DEFERRED)},
                   in, {.src_space = CBX_SPACE_PINNED, .flags = CBX_FLAG_CHECK});
  succeeded(all.made);
  held.reset();
  CHECK(read_word(all.table, in) == 0x5a5a5a5a);
  CHECK(read_word(all.at(0) + 8, in) == device_pointer(data.at(0)));
  CHECK(read_word(all.at(2), in) == 9);
}

TEST_CASE("no call waits for another stream", "[cuda]") {
  const stream other;
  const stream in;
  warm_up(in);
  gate held(other);
  std::uint64_t number = 6;
  mapped all({variable(&number, 8, CBX_MAP_TOFROM), variable(nullptr, 3 * mib, CBX_MAP_ALLOC)}, in);
  succeeded(all.made);
  number = 0;
  succeeded(all.unmap());
  void* memory = nullptr;
  REQUIRE_OK(cbx_alloc_async(mib, other, &memory));
  REQUIRE_OK(cbx_free_async(memory, other));
  CHECK(held.is_closed());
  CHECK(number == 6);
}

TEST_CASE("threads with streams of their own never see each other's scalars") {
  constexpr std::uint64_t threads = 4;
  constexpr std::uint64_t rounds = 50;
  const std::list<stream> streams(threads);
  std::vector<std::uint64_t> results(threads * rounds);
  std::vector<std::string> errors(threads);
  std::vector<std::thread> running;
  for (const stream& in : streams) {
    running.emplace_back([&, first = running.size() * rounds] {
      try {
        for (std::uint64_t at = first; at < first + rounds; ++at) {
          std::uint64_t alpha = at + 1;
          mapped all({variable(&alpha, 8, CBX_MAP_TO),
                      variable(&results[at], 8, CBX_MAP_FROM, CBX_POINTER_DEFERRED)},
                     in);
          succeeded(all.made);
          check_cbx(cbx_copy_bytes(all.at(1), all.at(0), 8, in));
          succeeded(all.unmap());
        }
        in.sync();
      } catch (const std::exception& failure) {
        errors[first / rounds] = failure.what();
      }
    });
  }
  for (std::thread& one : running) {
    one.join();
  }
  CHECK(errors == std::vector<std::string>(threads));
  for (std::uint64_t at = 0; at < results.size(); ++at) {
    REQUIRE(results[at] == at + 1);
  }
}

// The stand-in has no memory nodes.
TEST_CASE("a graph keeps HOST values, and reads and writes DEFERRED ones at each replay", "[gpu]") {
  std::uint64_t value = 5, factor = 3, number = 1, result = 0;
  const stream in;
  warm_up(in);
  const graph captured(
      in,
      [&] {
        void* scratch = nullptr;
        REQUIRE_OK(cbx_alloc_async(8, in, &scratch));
        mapped all({variable(&value, 8, CBX_MAP_VALUE), variable(&factor, 8, CBX_MAP_TO),
                    variable(&number, 8, CBX_MAP_TOFROM, CBX_POINTER_DEFERRED),
                    variable(&result, 8, CBX_MAP_FROM, CBX_POINTER_DEFERRED),
                    variable(scratch, 8, CBX_MAP_TO, CBX_POINTER_DEVICE)},
                   in, {.flags = CBX_FLAG_CHECK});
        succeeded(all.made);
        launch("use_table", all.table, in);
        CHECK(all.update(CBX_MAP_FROM, {1}).status == CBX_ERROR_UNSUPPORTED);
        const stream outside;
        CHECK(cbx_unmap(all.handle, nullptr, outside) == CBX_ERROR_UNSUPPORTED);
        succeeded(all.unmap());
        REQUIRE_OK(cbx_free_async(scratch, in));
      },
      CU_STREAM_CAPTURE_MODE_RELAXED);
  value = factor = 0;
  const executable replay(captured);
  for (const std::uint64_t start : {2U, 10U}) {
    number = start;
    replay.launch(in);
    in.sync();
    CHECK(number == 3 * start);
    CHECK(result == 3 * start + 5);
  }
}

TEST_CASE("a mapping from outside a capture can be updated in it, but not ended", "[cuda]") {
  std::uint64_t deferred = 1, immediate = 1;
  const stream in;
  mapped all({variable(&deferred, 8, CBX_MAP_TO, CBX_POINTER_DEFERRED),
              variable(&immediate, 8, CBX_MAP_TO)},
             in);
  succeeded(all.made);
  void* memory = nullptr;
  REQUIRE_OK(cbx_alloc_async(8, in, &memory));
  in.sync();
  immediate = 2;
  const graph captured(in, [&] {
    succeeded(all.update_all(CBX_MAP_TO));
    const outcome refused = all.update_all(CBX_MAP_FROM);
    CHECK(refused.status == CBX_ERROR_UNSUPPORTED);
    CHECK_THAT(refused.error, contains("variable 1") && contains("CBX_POINTER_DEFERRED"));
    CHECK_THAT(all.unmap().error, contains("outside capture"));
    CHECK(cbx_mapping_discard(all.handle, in) == CBX_ERROR_UNSUPPORTED);
    CHECK(cbx_free_async(memory, in) == CBX_ERROR_UNSUPPORTED);
  });
  deferred = immediate = 3;
  const executable replay(captured);
  replay.launch(in);
  CHECK(read_word(all.at(0), in) == 3);
  CHECK(read_word(all.at(1), in) == 2);
  succeeded(all.unmap());
  REQUIRE_OK(cbx_free_async(memory, in));
}

TEST_CASE("a block is not reused by another stream while its own still needs it", "[cuda]") {
  // More than are kept as spares.
  constexpr std::size_t count = 80;
  const stream held_up;
  const stream other;
  const block results(memory::pinned, 8 * count);
  const std::uint64_t before = device_allocations(other);
  warm_up(held_up);
  std::set<void*> busy;
  {
    const gate held(held_up);
    std::list<mapped> open;
    for (std::uint64_t i = 0; i < count; ++i) {
      word_in(results, i) = i;
      const cbx_variable one =
          variable(&word_in(results, i), 8, CBX_MAP_TOFROM, CBX_POINTER_DEFERRED);
      busy.insert(open.emplace_back(std::vector{one}, held_up, how{}, false).at(0));
    }
    for (mapped& one : open) {
      succeeded(one.unmap());
    }
    for (std::size_t i = 0; i < count; ++i) {
      const mapped scratch({variable(nullptr, 8, CBX_MAP_ALLOC)}, other, {}, false);
      REQUIRE_FALSE(busy.contains(scratch.at(0)));
    }
    CHECK(held.is_closed());
  }
  held_up.sync();
  CHECK(busy.size() == count);
  for (std::uint64_t i = 0; i < count; ++i) {
    REQUIRE(word_in(results, i) == i);
  }
  CHECK(device_allocations(other) == before);
}

TEST_CASE("a stream that maps again and again allocates once", "[stand_in]") {
  std::uint64_t number = 1;
  const stream in;
  const auto allocations = [] { return stand_in_controls().calls_of("cuMemAllocFromPoolAsync"); };
  const std::uint64_t before = allocations();
  for (int round = 0; round < 5; ++round) {
    succeeded(mapped({variable(&number, 8, CBX_MAP_TOFROM)}, in).unmap());
  }
  CHECK(allocations() == before + 1);
}

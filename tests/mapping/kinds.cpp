// What each kind moves, how the block is laid out, and how few transfers that takes.
#include <algorithm>
#include <cstring>

#include "mapping/rig.hpp"
#include "support/catch.hpp"
#include "support/explained.hpp"

using namespace cbx::test;

namespace {

// The host back end copies chunk by chunk unless it is asked for runs.
how runs() { return {.route = on_host() ? CBX_ROUTE_COALESCE : CBX_ROUTE_AUTO}; }

std::uint64_t movers(const outcome& call) { return call.transfers + call.kernel_launches; }

}  // namespace

TEST_CASE("each kind moves its own way") {
  const memory where = GENERATE(from_range(host_memories));
  const std::uint16_t mode = GENERATE(from_range(host_modes));
  const std::size_t size = GENERATE(std::size_t{24}, 40 * kib);
  CAPTURE(name_of(where), mode, size);
  buffer host(where, 4 * size);
  for (const stream_kind which : stream_kinds()) {
    const stream in(which);
    host.scramble();
    const std::uint16_t kinds[] = {CBX_MAP_TO, CBX_MAP_FROM, CBX_MAP_TOFROM, CBX_MAP_ALLOC};
    std::vector<cbx_variable> variables;
    for (const std::uint16_t kind : kinds) {
      variables.push_back(variable(host.at(variables.size() * size), size, kind, mode));
    }
    mapped all(variables, in);
    succeeded(all.made);
    for (std::size_t i = 0; i < 4; ++i) {
      const auto model = host.model().subspan(i * size, size);
      const bool arrived = difference(read_device(all.at(i), size, in), model).empty();
      CHECK(arrived == (kinds[i] == CBX_MAP_TO || kinds[i] == CBX_MAP_TOFROM));
      const bytes result = pattern(size, 100 + i);
      write_device(all.at(i), result, in);
      if (kinds[i] == CBX_MAP_FROM || kinds[i] == CBX_MAP_TOFROM) {
        std::copy(result.begin(), result.end(), model.begin());
      }
    }
    succeeded(all.unmap());
    in.sync();
    CHECK(host.mismatch() == all_well);
  }
}

TEST_CASE("the table holds addresses and values") {
  std::uint64_t wide = 0x1122334455667788;
  std::uint8_t narrow[] = {0xab, 0xcd, 0xef};
  double number = 1;
  const stream in;
  const mapped all({variable(&wide, 8, CBX_MAP_VALUE), variable(&number, 8, CBX_MAP_TO),
                    variable(narrow, 2, CBX_MAP_VALUE), variable(nullptr, 64, CBX_MAP_ALLOC),
                    variable(nullptr, 0, CBX_MAP_TO)},
                   in);
  succeeded(all.made);
  const auto* const entries = static_cast<const std::uint64_t*>(all.table);
  CHECK(read_word(entries, in) == wide);
  CHECK(read_word(entries + 1, in) == device_pointer(all.at(1)));
  CHECK(read_word(entries + 2, in) == 0xcdab);
  CHECK(read_word(entries + 3, in) == device_pointer(all.at(3)));
  CHECK(read_word(entries + 4, in) == 0);
  CHECK(all.addresses[0] == entries);
  CHECK(all.addresses[2] == entries + 2);
  // Values take no space of their own.
  CHECK(all.at(1) - all.at(0) <= 48);
}

TEST_CASE("a value has its entry even if no table is asked for") {
  std::uint32_t value = 7;
  const stream in;
  const mapped all({variable(&value, 4, CBX_MAP_VALUE)}, in, {}, false);
  succeeded(all.made);
  CHECK(read_word(all.at(0), in) == 7);
}

TEST_CASE("a kernel finds its variables through the table", "[gpu]") {
  const std::uint16_t mode = GENERATE(from_range(host_modes));
  std::uint64_t value = 5, factor = 3, number = 7, result = 0;
  const stream in;
  mapped all({variable(&value, 8, CBX_MAP_VALUE, mode), variable(&factor, 8, CBX_MAP_TO, mode),
              variable(&number, 8, CBX_MAP_TOFROM, mode), variable(&result, 8, CBX_MAP_FROM, mode)},
             in);
  succeeded(all.made);
  launch("use_table", all.table, in);
  succeeded(all.unmap());
  in.sync();
  CHECK(number == 21);
  CHECK(result == 26);
}

TEST_CASE("small variables go up in one transfer with the table, and come down in one") {
  // With 5000, the table is larger than a chunk that may join a run.
  const std::size_t count = GENERATE(as<std::size_t>(), 2, 16, 256, 5000);
  const memory where = GENERATE(memory::pageable, memory::pinned);
  CAPTURE(count, name_of(where));
  const buffer host(where, count * 96);
  const stream in;
  std::vector<cbx_variable> variables;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint16_t kinds[] = {CBX_MAP_TOFROM, CBX_MAP_FROM, CBX_MAP_TO};
    variables.push_back(variable(host.at((count - 1 - i) * 96), 1 + i % 50, kinds[i % 3],
                                 CBX_POINTER_HOST, 1U << i % 7));
    // Scratch space between them in the list must not come between them in the block.
    if (i % 64 == 0) {
      variables.push_back(variable(nullptr, 8 * kib, CBX_MAP_ALLOC));
    }
  }
  mapped all(variables, in, runs());
  CHECK(succeeded(all.made).transfers == 1);
  CHECK(movers(all.made) == 1);
  CHECK(all.made.runs >= 1);
  CHECK(all.made.coalesced_chunks >= 2 * count / 3);
  const outcome down = succeeded(all.unmap(runs()));
  CHECK(down.transfers == 1);
  CHECK(movers(down) == 1);
}

TEST_CASE("a variable above the threshold goes on its own, and does not part the others") {
  const std::size_t size = GENERATE(32 * kib, 32 * kib + 1);
  const buffer host(memory::pageable, 40 * kib);
  const stream in;
  const how way{.route = CBX_ROUTE_COALESCE};
  mapped all({variable(host.at(0), 8, CBX_MAP_TOFROM), variable(host.at(8), size, CBX_MAP_TOFROM),
              variable(host.at(39 * kib), 8, CBX_MAP_TOFROM)},
             in, way);
  const std::uint64_t expected = size > 32 * kib ? 2 : 1;
  CHECK(succeeded(all.made).transfers == expected);
  CHECK((expected == 1 || device_pointer(all.at(1)) % 256 == 0));
  CHECK(succeeded(all.unmap(way)).transfers == expected);
}

TEST_CASE("the log counts the variables, and names the routes of the report") {
  const buffer host(memory::pageable, 4 * kib);
  const stream in;
  std::vector<cbx_variable> variables(20);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    variables[i] = variable(host.at(i * 64), 8, CBX_MAP_TOFROM);
  }
  std::uint32_t routes = 0;
  const lines log = debug_log([&] {
    mapped all(variables, in, runs());
    routes = succeeded(all.made).routes | succeeded(all.unmap(runs())).routes;
  });
  REQUIRE(log.size() == 2);
  CHECK(log[0].starts_with("21 chunks in 1 run,"));  // with the table of addresses
  CHECK(log[1].starts_with("20 chunks in 1 run,"));
  CHECK(routes_in(log) == routes);
}

TEST_CASE("alignments hold, beyond the pool's own too") {
  const buffer host(memory::pageable, 4 * kib);
  const stream in;
  std::vector<cbx_variable> variables;
  for (unsigned shift = 0; shift <= 20; ++shift) {
    variables.push_back(
        variable(host.at(1 + 4 * shift), 3, CBX_MAP_TO, CBX_POINTER_HOST, 1U << shift));
  }
  variables.push_back(variable(host.at(1024), 1, CBX_MAP_TO));
  variables.push_back(variable(host.at(1032), 1, CBX_MAP_TO));
  const mapped all(variables, in, {.flags = CBX_FLAG_CHECK});
  succeeded(all.made);
  for (unsigned shift = 0; shift <= 20; ++shift) {
    CHECK(device_pointer(all.at(shift)) % (1U << shift) == 0);
    CHECK(read_device(all.at(shift), 3, in) == host.read(1 + 4 * shift, 3));
  }
  CHECK(device_pointer(all.at(21)) % 16 == 0);
  CHECK(device_pointer(all.at(22)) % 8 == 0);
}

TEST_CASE("ranges that repeat or nest share a copy, and move only where a kind says so") {
  buffer host(memory::pageable, 256);
  const stream in;
  mapped all({variable(host.at(44), 8, CBX_MAP_FROM, CBX_POINTER_HOST, 64),
              variable(host.at(4), 100, CBX_MAP_TO), variable(host.at(4), 100, CBX_MAP_TO),
              variable(host.at(10), 0, CBX_MAP_TO), variable(host.at(104), 0, CBX_MAP_TO)},
             in, {.flags = CBX_FLAG_CHECK});
  succeeded(all.made);
  CHECK(all.at(2) == all.at(1));
  CHECK(all.at(0) == all.at(1) + 40);
  CHECK(device_pointer(all.at(0)) % 64 == 0);
  CHECK(all.at(3) == all.at(1) + 6);
  CHECK(all.addresses[4] == nullptr);
  CHECK(read_device(all.at(1), 100, in) == host.read(4, 100));

  const bytes result = pattern(100, 9);
  write_device(all.at(1), result, in);
  succeeded(all.unmap({.flags = CBX_FLAG_CHECK}));
  std::memcpy(&host.model()[44], &result[40], 8);
  CHECK(host.mismatch() == all_well);
}

TEST_CASE("a list with nothing to move is a mapping too") {
  const stream in;
  mapped none({}, in);
  succeeded(none.made);
  CHECK(none.handle != nullptr);
  CHECK(none.table == nullptr);
  CHECK(movers(succeeded(none.update_all(CBX_MAP_TO))) == 0);
  CHECK(movers(succeeded(none.unmap())) == 0);
}

TEST_CASE("discarding downloads nothing, and frees the block") {
  const buffer host(memory::pageable, 64);
  const stream in;
  const std::uint64_t before = device_allocations(in);
  {
    const mapped all({variable(host.at(0), 64, CBX_MAP_TOFROM)}, in);
    succeeded(all.made);
    write_device(all.at(0), pattern(64, 77), in);
  }
  CHECK(device_allocations(in) == before);
  CHECK(host.mismatch() == all_well);
  REQUIRE_OK(cbx_mapping_discard(nullptr, in));
}

TEST_CASE("a mapping on a default stream stays on its device", "[stand_in]") {
  on_new_thread([] {
    std::uint64_t number = 4;
    REQUIRE_OK(cbx_device_select(1));
    mapped all({variable(&number, 8, CBX_MAP_TOFROM)}, nullptr);
    succeeded(all.made);
    REQUIRE_OK(cbx_device_select(-1));
    std::int32_t device = -1;
    REQUIRE_OK(cbx_pointer_space(all.at(0), nullptr, &device));
    CHECK(device == 1);
    number = 0;
    succeeded(all.unmap());
    CHECK(number == 4);
    CHECK(current_context() == nullptr);
  });
}

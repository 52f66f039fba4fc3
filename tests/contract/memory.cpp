// The kinds of memory, and their edges.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "contract/common.hpp"

using namespace cbx::test;

namespace {

constexpr std::size_t page = 4 * kib;

void check_every_way(const copy_list& list, const stream& in) {
  for (const how& way : every_way()) {
    CHECK_NOTHROW(list.verify(way, in));
  }
}

// Both directions, between some places in `host` and separate places on the device.
void check_ranges(buffer& host, const std::vector<std::pair<std::size_t, std::size_t>>& ranges) {
  buffer device(memory::device, host.size() + ranges.size());
  copy_list up;
  copy_list down;
  std::size_t apart = 0;
  for (const auto& [begin, end] : ranges) {
    up.add(device, begin + apart, host, begin, end - begin);
    down.add(host, begin, device, begin + apart++, end - begin);
  }
  const stream in;
  check_every_way(up, in);
  check_every_way(down, in);
}

// Whether a source is read in stream order, as pinned memory is, under CBX_ORDER_AUTO.
bool is_read_late(std::uint8_t* source, const stream& in) {
  const buffer device(memory::device, 2);
  const cbx_chunk chunks[] = {{device.at(0), source, 1}, {device.at(1), source + 8, 1}};
  source[0] = 1;
  gate held(in);
  REQUIRE_OK(cbx_copy_bytes_ex(chunks, 2, nullptr, in));
  source[0] = 2;
  held.open();
  in.sync();
  return device.read(0, 1)[0] == 2;
}

}  // namespace

TEST_CASE("pool, virtual, registered and write-combined memory", "[memory][cuda]") {
  const stream in;
  const memory kind =
      GENERATE(memory::pooled, memory::mapped, memory::registered, memory::write_combined);
  INFO(name_of(kind));
  for (const memory other : {memory::pageable, memory::pinned, memory::device}) {
    const sizes shape = {1, 16, 16, 16, 333, 4097};
    for (const transfer& list : {transfer(kind, other, shape), transfer(other, kind, shape)}) {
      check_every_way(list, in);
      if (!is_host(kind)) {
        CHECK(list.verify({.route = CBX_ROUTE_KERNEL}, in).routes == bit(CBX_ROUTE_KERNEL));
      }
    }
  }
}

TEST_CASE("a chunk may span the mappings of one reservation", "[memory][cuda][bulk]") {
  buffer mapped(memory::mapped, 3 * mapping_size);
  buffer host(GENERATE(memory::pageable, memory::pinned), 16 * kib);
  copy_list up;
  copy_list down;
  for (const auto& [offset, size] :
       {std::pair{mapping_size - 101, 3000U}, std::pair{2 * mapping_size - 64, 64U},
        std::pair{2 * mapping_size, 64U}}) {
    const std::size_t on_host = up.bytes();
    up.add(mapped, offset, host, on_host, size);
    down.add(host, on_host, mapped, offset, size);
  }
  const stream in;
  for (const std::uint32_t route : all_routes) {
    CHECK_NOTHROW(up.verify({.route = route}, in));
    CHECK_NOTHROW(down.verify({.route = route}, in));
  }
}

TEST_CASE("chunks that span or touch host registrations", "[memory]") {
  buffer host(memory::pageable, 8 * page);
  const cleanup first = host.register_part(1 * page, page);
  const cleanup second = host.register_part(2 * page, page + 100);
  const cleanup third = host.register_part(5 * page + 7, page);
  SECTION("from one registration into the next") { check_ranges(host, {{page + 9, 3 * page}}); }
  SECTION("from a registration into pageable memory") {
    check_ranges(host, {{3 * page, 4 * page}});
  }
  SECTION("from pageable memory into a registration") { check_ranges(host, {{100, page + 100}}); }
  SECTION("over all of them") {
    check_ranges(host, {{0, 8 * page}});
    check_ranges(host, {{page, 8 * page}});
  }
  SECTION("each ending where the next begins") {
    check_ranges(host, {{0, page},
                        {page, 2 * page},
                        {2 * page, 3 * page + 100},
                        {3 * page + 100, 5 * page + 7},
                        {5 * page + 7, 6 * page + 7},
                        {6 * page + 7, 7 * page}});
  }
}

TEST_CASE("neighbours on both sides are not merged across a registration", "[memory]") {
  buffer host(memory::pageable, 4 * page);
  buffer device(memory::device, 4 * page);
  const cleanup first = host.register_part(page, page);
  const cleanup second = host.register_part(2 * page, page);
  copy_list up;
  copy_list down;
  copy_list pinned_part;
  for (std::size_t offset = 0; offset < 4 * page; offset += page) {
    up.add(device, offset, host, offset, page);
    down.add(host, offset, device, offset, page);
  }
  pinned_part.add(device, page, host, page, page).add(device, 2 * page, host, 2 * page, page);
  const stream in;
  for (how way : every_way()) {
    CHECK_NOTHROW(up.verify(way, in));
    CHECK_NOTHROW(down.verify(way, in));
    way.src_space = CBX_SPACE_PINNED;
    way.dst_space = CBX_SPACE_DEVICE;
    CHECK_NOTHROW(pinned_part.verify(way, in));
  }
}

TEST_CASE("each part of a split chunk keeps its own order", "[memory][cuda]") {
  buffer host(memory::pageable, 2 * page);
  const buffer device(memory::device, 2 * page);
  const cleanup registered = host.register_part(0, page);
  const cbx_chunk whole{device.at(0), host.at(0), 2 * page};
  const stream in;
  start_afresh(in);
  for (const std::uint32_t route : all_routes) {
    std::vector<std::uint8_t> expected(host.model().begin(), host.model().end());
    gate held(in);
    CHECK(try_copy({&whole, 1}, {.route = route}, in).error == all_well);
    host.scramble();
    std::ranges::copy(host.model().first(page), expected.begin());
    held.open();
    in.sync();
    CHECK(difference(device.read(0, 2 * page), expected) == all_well);
  }
}

TEST_CASE("registered memory with another address on the device", "[memory][stand_in]") {
  buffer host(memory::pageable, 64 * kib);
  stand_in_controls().alias_registrations(true);
  const cleanup registered = host.register_part(0, 32 * kib);
  stand_in_controls().alias_registrations(false);
  check_ranges(host, {{1, 100}, {200, 300}, {30 * kib, 40 * kib}});

  buffer device(memory::device, 32 * kib);
  copy_list list;
  list.scatter(device, host, sizes(100, 64));
  for (const std::uint32_t route : {CBX_ROUTE_AUTO, CBX_ROUTE_KERNEL}) {
    // The stand-in's kernels could read the host's address; a real one would fault.
    const outcome done = list.verify({.route = route}, stream());
    CHECK((done.kernel_launches == 0 || done.staged_bytes == list.bytes()));
  }
}

TEST_CASE("a source may be read-only", "[memory]") {
  const bool registered = GENERATE(false, true);
  buffer host(memory::pageable, 64 * page);
  buffer device(memory::device, 64 * page);
  copy_list list;
  list.scatter(device, host, awkward_sizes());
  REQUIRE(mprotect(host.at(0), host.size(), PROT_READ) == 0);
  int can_register = 1;
  if (!on_host()) {
    CUDA(cuDeviceGetAttribute, 2000, &can_register,
         CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, 0);
  }
  if (registered && can_register == 0) {
    WARN("skipped: this device cannot register read-only memory");
    return;
  }
  const cleanup pinned =
      registered ? host.register_part(0, host.size(), CU_MEMHOSTREGISTER_READ_ONLY) : cleanup();
  const stream in;
  for (const how& way : every_way()) {
    INFO(describe(way));
    device.scramble();
    list.copy(way, in);
    in.sync();
    list.expect();
    CHECK(list.mismatch() == all_well);
  }
}

TEST_CASE("an address that comes back as another kind is asked about again", "[memory][cuda]") {
  const buffer host(memory::pageable, page);
  const stream in;
  start_afresh(in);
  for (int round = 0; round < 2; ++round) {
    CHECK(!is_read_late(host.at(0), in));
    const cleanup registered = host.register_part(0, page);
    CHECK(is_read_late(host.at(0), in));
  }
  // Blocks of this size tend to get the address of the last one.
  for (const memory kind : {memory::device, memory::pinned, memory::device, memory::managed,
                            memory::pageable, memory::device}) {
    buffer reused(kind, 2 * mib);
    buffer other(memory::pageable, page);
    CHECK_NOTHROW(copy_list().scatter(reused, other, sizes(20, 50)).verify({}, in));
    CHECK_NOTHROW(copy_list().scatter(other, reused, sizes(20, 50)).verify({}, in));
  }
}

TEST_CASE("a chunk may end at the last byte of a mapping", "[memory]") {
  const memory last_kind = on_host() ? memory::device : memory::mapped;
  buffer device(last_kind, 16 * page);
  buffer host(GENERATE(memory::pageable, memory::registered), 16 * page);
  const stream in;
  for (const std::size_t size : {1U, 13U, 129U, 4099U}) {
    for (const std::size_t skew : {0U, 5U}) {
      const std::size_t end = 16 * page - size;
      for (const copy_list& list : {copy_list().add(device, end - skew, host, end, size),
                                    copy_list().add(device, end, host, end - skew, size),
                                    copy_list().add(host, end - skew, device, end, size),
                                    copy_list().add(host, end, device, end - skew, size)}) {
        CHECK_NOTHROW(list.verify({}, in));
        CHECK_NOTHROW(list.verify({CBX_ORDER_STREAM, CBX_ROUTE_KERNEL}, in));
        CHECK_NOTHROW(list.verify({CBX_ORDER_DURING_CALL, CBX_ROUTE_KERNEL}, in));
      }
    }
  }
}

TEST_CASE("each chunk may have an allocation of its own", "[memory]") {
  buffer host(GENERATE(memory::pageable, memory::pinned), 200 * 100);
  std::vector<std::unique_ptr<buffer>> blocks;
  copy_list list;
  for (std::size_t i = 0; i < 200; ++i) {
    const memory kind = i % 50 == 7 ? memory::managed : memory::device;
    list.add(*blocks.emplace_back(std::make_unique<buffer>(kind, 100)), 1, host, i * 100, 99);
  }
  const stream in;
  for (const std::uint32_t route : all_routes) {
    CHECK_NOTHROW(list.verify({.route = route}, in));
  }
}

TEST_CASE("a read-only file mapping can be pinned, as a source only", "[memory][cuda]") {
  const buffer device(memory::device, 16 * page);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  std::vector<std::uint8_t> bytes(device.size());
  fill_pattern(bytes, 5);
  REQUIRE(write(fileno(file.get()), bytes.data(), bytes.size()) == std::ssize(bytes));
  void* const mapped = mmap(nullptr, bytes.size(), PROT_READ, MAP_SHARED, fileno(file.get()), 0);
  const cleanup unmap([&] { munmap(mapped, bytes.size()); });
  REQUIRE_OK(cbx_host_register(mapped, bytes.size()));
  const cleanup unpin([&] { check_cbx(cbx_host_unregister(mapped)); });
  std::uint32_t space = 0;
  REQUIRE_OK(cbx_pointer_space(mapped, &space, nullptr));
  CHECK(space == CBX_SPACE_PINNED);

  const stream in;
  CHECK(cbx_copy_bytes(mapped, device.at(0), page, in) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("chunk 0") && contains("read-only"));
  REQUIRE_OK(cbx_copy_bytes(device.at(0), mapped, bytes.size(), in));
  in.sync();
  CHECK(difference(device.read(0, bytes.size()), bytes) == all_well);
}

TEST_CASE("host memory that is mapped for the GPU alone", "[memory][cuda]") {
  constexpr std::size_t size = 2 * mib;
  const memory other = GENERATE(memory::pageable, memory::pinned);
  const buffer src(other, 64 * page);
  const buffer dst(other, 64 * page);
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = static_cast<CUmemLocationType>(3);  // a NUMA node, from CUDA 12.2 on
  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr at = 0;
  cleanup undo;
  CUDA(cuMemAddressReserve, 10020, &at, size, 0, 0, 0);
  undo.add([&] { CUDA(cuMemAddressFree, 10020, at, size); });
  CUDA(cuMemCreate, 10020, &handle, size, &properties, 0);
  CUDA(cuMemMap, 10020, at, size, 0, handle, 0);
  undo.add([&] { CUDA(cuMemUnmap, 10020, at, size); });
  CUDA(cuMemRelease, 10020, handle);
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, {0}},
                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUDA(cuMemSetAccess, 10020, at, size, &access, 1);
  if (on_stand_in()) {
    stand_in_controls().hide_device_memory(true);
    undo.add([] { stand_in_controls().hide_device_memory(false); });
  }
  auto* const hidden = reinterpret_cast<std::byte*>(at);
  std::uint32_t host_access = CBX_ACCESS_NATIVE;
  REQUIRE_OK(cbx_can_use(CBX_EXECUTOR_HOST, hidden, &host_access));
  CHECK(host_access == CBX_ACCESS_NONE);

  const stream in;
  for (const std::size_t each : {src.size(), page}) {
    std::vector<cbx_chunk> there;
    std::vector<cbx_chunk> back;
    for (std::size_t offset = 0; offset < src.size(); offset += each) {
      there.push_back({hidden + 2 * offset, src.at(offset), each});
      back.push_back({dst.at(offset), hidden + 2 * offset, each});
    }
    for (const how& way : every_way()) {
      INFO(describe(way));
      std::memset(dst.at(0), 0, dst.size());
      REQUIRE(try_copy(there, way, in).error == all_well);
      REQUIRE(try_copy(back, way, in).error == all_well);
      in.sync();
      CHECK(std::memcmp(dst.at(0), src.at(0), src.size()) == 0);
    }
  }
}

// Which space a pointer is in, and who can use it.
#include "mapping/rig.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

std::uint32_t can_use(std::int32_t executor, const void* at) {
  std::uint32_t access = UINT32_MAX;
  check_cbx(cbx_can_use(executor, at, &access));
  return access;
}

std::uint32_t can_use_space(std::int32_t executor, std::uint32_t space, std::int32_t device) {
  std::uint32_t access = UINT32_MAX;
  check_cbx(cbx_can_use_space(executor, space, device, &access));
  return access;
}

std::vector<memory> all_memories() {
  std::vector<memory> all{memory::pageable, memory::pinned, memory::device, memory::managed,
                          memory::registered};
  if (!on_host()) {
    all.insert(all.end(), {memory::pooled, memory::mapped});
  }
  return all;
}

bool has_pageable_access() {
  int has = 0;
  CUDA(cuDeviceGetAttribute, 2000, &has, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0);
  return has != 0;
}

}  // namespace

TEST_CASE("each kind of memory has its space, device and access") {
  for (const memory kind : all_memories()) {
    CAPTURE(name_of(kind));
    const block data(kind, 4 * kib);
    const std::uint32_t expected = space_of(kind);
    std::uint32_t space = 0;
    std::int32_t device = -2;
    REQUIRE_OK(cbx_pointer_space(data.at(4 * kib - 1), &space, &device));
    CHECK(space == expected);
    CHECK(device == (is_host(kind) ? -1 : 0));

    std::uint32_t by_host = CBX_ACCESS_NATIVE;
    std::uint32_t by_gpu = CBX_ACCESS_NATIVE;
    if (!on_host() && expected == CBX_SPACE_DEVICE) {
      by_host = CBX_ACCESS_NONE;
    } else if (!on_host() && is_host(kind)) {
      by_gpu = expected == CBX_SPACE_PINNED || has_pageable_access() ? CBX_ACCESS_REMOTE
                                                                     : CBX_ACCESS_NONE;
    }
    CHECK(can_use(CBX_EXECUTOR_HOST, data.at(0)) == by_host);
    CHECK(can_use(0, data.at(0)) == by_gpu);
    CHECK(can_use_space(CBX_EXECUTOR_HOST, expected, device) == by_host);
    CHECK(can_use_space(0, expected, device) == by_gpu);
  }
}

TEST_CASE("a kernel and the host really use what they were told that they can", "[gpu]") {
  unsigned by_gpu = 0;
  for (const memory kind : all_memories()) {
    CAPTURE(name_of(kind));
    const block data(kind, 8);
    const stream in;
    bytes expected{10, 0, 0, 0, 0, 0, 0, 0};
    data.write(0, expected);
    if (can_use(0, data.at(0)) != CBX_ACCESS_NONE) {
      launch("increment", data.at(0), in);
      in.sync();
      ++expected[0];
      ++by_gpu;
    }
    if (can_use(CBX_EXECUTOR_HOST, data.at(0)) != CBX_ACCESS_NONE) {
      ++*data.at(0);
      ++expected[0];
    }
    CHECK(data.read(0, 8) == expected);
  }
  CHECK(by_gpu >= 6);
}

TEST_CASE("null, and a reserved address with nothing mapped, are in no space") {
  const auto check_unknown = [](const void* at) {
    std::uint32_t space = CBX_SPACE_DEVICE;
    REQUIRE_OK(cbx_pointer_space(at, &space, nullptr));
    CHECK(space == CBX_SPACE_UNKNOWN);
    CHECK(can_use(CBX_EXECUTOR_HOST, at) == CBX_ACCESS_NONE);
    CHECK(can_use(0, at) == CBX_ACCESS_NONE);
  };
  check_unknown(nullptr);
  if (!on_host()) {
    const block data(memory::mapped, 8);
    check_unknown(data.at(8));
  }
}

TEST_CASE("peer access counts once it is enabled, and in one direction", "[stand_in]") {
  const block first(memory::device, 8);
  const block managed(memory::managed, 8);
  const cleanup entered = enter(primary_context(1));
  const block second(memory::device, 8);
  std::int32_t device = -1;
  REQUIRE_OK(cbx_pointer_space(second.at(0), nullptr, &device));
  CHECK(device == 1);
  CHECK(can_use(1, second.at(0)) == CBX_ACCESS_NATIVE);
  CHECK(can_use(1, managed.at(0)) == CBX_ACCESS_NATIVE);
  CHECK(can_use(1, first.at(0)) == CBX_ACCESS_NONE);
  CHECK(can_use_space(1, CBX_SPACE_DEVICE, 0) == CBX_ACCESS_REMOTE);

  CUDA(cuCtxEnablePeerAccess, 4000, primary_context(0), 0);
  const cleanup enabled([] { CUDA(cuCtxDisablePeerAccess, 4000, primary_context(0)); });
  CHECK(can_use(1, first.at(0)) == CBX_ACCESS_REMOTE);
  CHECK(can_use(0, second.at(0)) == CBX_ACCESS_NONE);
  CHECK(current_context() == primary_context(1));
}

TEST_CASE("a device cannot use a registration that it has at another address", "[stand_in]") {
  stand_in_controls().alias_registrations(true);
  const cleanup aliased([] { stand_in_controls().alias_registrations(false); });
  const block data(memory::registered, 4 * kib);
  CHECK(can_use(0, data.at(0)) == CBX_ACCESS_NONE);
  CHECK(can_use(CBX_EXECUTOR_HOST, data.at(0)) == CBX_ACCESS_NATIVE);
}

TEST_CASE("a stream knows its device") {
  std::int32_t device = -1;
  REQUIRE_OK(cbx_stream_device(stream(), &device));
  CHECK(device == 0);
  if (on_stand_in()) {
    const cleanup entered = enter(primary_context(1));
    const stream far;
    const cleanup back = enter(primary_context(0));
    REQUIRE_OK(cbx_stream_device(far, &device));
    CHECK(device == 1);
  }
}

TEST_CASE("questions about what does not exist are refused") {
  std::uint32_t access = 0;
  std::int32_t count = 0;
  REQUIRE_OK(cbx_device_count(&count));
  for (const std::int32_t executor : {-2, count}) {
    CHECK(cbx_can_use(executor, &access, &access) == CBX_ERROR_INVALID_ARGUMENT);
    CHECK_THAT(cbx_last_error(), contains("executor is " + std::to_string(executor)));
  }
  CHECK(cbx_can_use(0, &access, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK(cbx_can_use_space(0, CBX_SPACE_UNKNOWN, 0, &access) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK(cbx_can_use_space(0, 257, 0, &access) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK(cbx_can_use_space(0, CBX_SPACE_DEVICE, count, &access) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK(cbx_stream_device(nullptr, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
}

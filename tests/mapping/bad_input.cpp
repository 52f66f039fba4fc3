// Each refusal names its variable and its cause, queues nothing and leaks nothing.
#include "mapping/rig.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

std::uint64_t work_queued() { return on_stand_in() ? stand_in_controls().work_queued() : 0; }

// The last variable is the one at fault.
void check_refused(std::vector<cbx_variable> variables, const std::string& cause,
                   const how& way = {}) {
  INFO(cause);
  const block innocent(memory::pinned, 8);
  variables.insert(variables.begin(), variable(innocent.at(0), 8, CBX_MAP_TO));
  const stream in;
  const std::uint64_t allocations = device_allocations(in);
  const std::uint64_t queued = work_queued();
  const mapped all(variables, in, way);
  const std::size_t culprit = variables.size() - 1;
  CHECK(all.made.status == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(all.made.error, contains("cbx_map: variable " + std::to_string(culprit) + ": ") &&
                                 contains(cause) && contains("nothing was queued"));
  CHECK(all.made.failed_chunk == culprit);
  CHECK(all.made.routes == 0);
  CHECK(all.handle == nullptr);
  CHECK(work_queued() == queued);
  CHECK(device_allocations(in) == allocations);
}

}  // namespace

TEST_CASE("a bad field is refused") {
  alignas(64) std::uint8_t data[64] = {};
  check_refused({variable(data, 8, 0)}, "kind is 0");
  check_refused({variable(data, 8, CBX_MAP_VALUE + 1)}, "kind is 6");
  check_refused({variable(data, 8, CBX_MAP_TO, CBX_POINTER_DEFERRED + 1)}, "mode is 3");
  check_refused({variable(data, 8, CBX_MAP_TO, CBX_POINTER_HOST, 24)}, "alignment is 24");
  check_refused({variable(data, SIZE_MAX, CBX_MAP_TO)}, "more than any memory");
  check_refused({variable(reinterpret_cast<void*>(UINTPTR_MAX - 3), 8, CBX_MAP_TO)}, "wraps");
  check_refused({variable(data, 9, CBX_MAP_VALUE)}, "at most 8");
  check_refused({variable(data, 8, CBX_MAP_VALUE, CBX_POINTER_HOST, 16)}, "at most 8");
  check_refused({variable(nullptr, 8, CBX_MAP_FROM)}, "ptr is null");
  check_refused({variable(nullptr, 8, CBX_MAP_VALUE)}, "ptr is null");
  check_refused({variable(nullptr, 8, CBX_MAP_ALLOC, CBX_POINTER_DEVICE)}, "ptr is null");
  const std::size_t huge = std::size_t{3} << 54;
  check_refused({variable(nullptr, huge, CBX_MAP_ALLOC), variable(nullptr, huge, CBX_MAP_ALLOC)},
                "larger than any memory");
}

TEST_CASE("a block that cannot be allocated is blamed on its largest variable", "[cuda]") {
  const stream in;
  const mapped all(
      {variable(nullptr, 8, CBX_MAP_ALLOC), variable(nullptr, gib << 18, CBX_MAP_ALLOC),
       variable(nullptr, mib, CBX_MAP_ALLOC)},
      in);
  CHECK(all.made.status == CBX_ERROR_OUT_OF_MEMORY);
  CHECK(all.made.failed_chunk == 1);
}

TEST_CASE("ranges that cannot share a copy are refused") {
  alignas(64) std::uint8_t data[64] = {};
  check_refused({variable(data, 16, CBX_MAP_TO), variable(data + 15, 2, CBX_MAP_TO)},
                "overlaps part of variable 1");
  check_refused({variable(data + 8, 16, CBX_MAP_TO), variable(data, 9, CBX_MAP_TO)},
                "overlaps part of variable 1");
  check_refused(
      {variable(data, 8, CBX_MAP_TO), variable(data, 8, CBX_MAP_FROM, CBX_POINTER_DEFERRED)},
      "with variable 1, but not its mode");
  check_refused({variable(data, 32, CBX_MAP_TO, CBX_POINTER_HOST, 16),
                 variable(data + 4, 8, CBX_MAP_TO, CBX_POINTER_HOST, 8)},
                "cannot have alignment 8");
}

TEST_CASE("a pointer that does not fit its mode is refused") {
  const block device(memory::device, 64);
  const block managed(memory::managed, 64);
  const block pageable(memory::pageable, 64);
  for (const std::uint16_t mode : host_modes) {
    check_refused({variable(device.at(0), 8, CBX_MAP_TO, mode)}, "is device memory");
    check_refused({variable(device.at(0), 8, CBX_MAP_VALUE, mode)}, "is device memory");
    check_refused({variable(managed.at(60), 8, CBX_MAP_FROM, mode)}, "4 bytes past");
  }
  check_refused({variable(device.at(60), 8, CBX_MAP_TO, CBX_POINTER_DEVICE)}, "4 bytes past");
  if (const block pinned(memory::pinned, 64); !on_host()) {
    check_refused({variable(pinned.at(60), 8, CBX_MAP_TO, CBX_POINTER_DEVICE)}, "4 bytes past");
  }
  check_refused({variable(device.at(4), 8, CBX_MAP_TO, CBX_POINTER_DEVICE, 8)},
                "lacks alignment 8");
  check_refused({variable(pageable.at(0), 8, CBX_MAP_TO)}, "promised to be pinned",
                {.src_space = CBX_SPACE_PINNED, .flags = CBX_FLAG_CHECK});
  std::uint32_t access = CBX_ACCESS_NONE;
  REQUIRE_OK(cbx_can_use(0, pageable.at(0), &access));
  if (access == CBX_ACCESS_NONE) {
    check_refused({variable(pageable.at(0), 8, CBX_MAP_TO, CBX_POINTER_DEVICE)},
                  "is pageable memory");
  }
}

TEST_CASE("memory and streams of another device are refused", "[stand_in]") {
  std::uint64_t number = 1;
  const stream in;
  mapped all({variable(&number, 8, CBX_MAP_TOFROM)}, in);
  const block near(memory::device, 8);
  const cleanup entered = enter(primary_context(1));
  check_refused({variable(near.at(0), 8, CBX_MAP_TO, CBX_POINTER_DEVICE)}, "is on device 0");
  const stream far;
  CHECK(cbx_unmap(all.handle, nullptr, far) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("the stream is on device 1"));
  succeeded(all.unmap());
}

TEST_CASE("a block that cannot be had is an error that leaves the library usable") {
  const stream in;
  // Sanitizers end the process rather than fail so large a malloc.
  if (!on_host()) {
    const mapped huge({variable(nullptr, std::size_t{1} << 44, CBX_MAP_ALLOC)}, in);
    CHECK(huge.made.status == CBX_ERROR_OUT_OF_MEMORY);
    CHECK(huge.handle == nullptr);
  }
  void* memory = &memory;
  CHECK(cbx_alloc_async(SIZE_MAX, in, &memory) == CBX_ERROR_OUT_OF_MEMORY);
  CHECK(memory == nullptr);
  succeeded(mapped({variable(nullptr, 8, CBX_MAP_ALLOC)}, in).made);
}

TEST_CASE("bad arguments and options leave a mapping as it was") {
  std::uint64_t number = 5;
  const cbx_variable one = variable(&number, 8, CBX_MAP_TOFROM);
  const stream in;
  cbx_mapping* handle = nullptr;
  CHECK(cbx_map(&one, 1, nullptr, in, nullptr, nullptr, nullptr) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK(cbx_map(nullptr, 1, nullptr, in, nullptr, nullptr, &handle) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK(cbx_map(&one, SIZE_MAX, nullptr, in, nullptr, nullptr, &handle) ==
        CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(mapped({one}, in, {.order = CBX_ORDER_STREAM}).made.error,
             contains("order must be 0"));
  CHECK_THAT(mapped({one}, in, {.fresh = &number, .fresh_size = 8}).made.error,
             contains("fresh_size"));
  CHECK_THAT(mapped({one}, in, {.src_space = CBX_SPACE_DEVICE}).made.error, contains("src_space"));

  mapped all({one}, in);
  number = 6;
  CHECK_THAT(all.update(CBX_MAP_TOFROM, {0}).error, contains("direction is 3"));
  CHECK_THAT(all.update(CBX_MAP_TO, {0, 1}).error, contains("variable 1: there is none"));
  CHECK(cbx_mapping_update(all.handle, CBX_MAP_TO, nullptr, 2, nullptr, in) ==
        CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(all.unmap({.route = 99}).error, contains("route is 99"));
  CHECK_THAT(all.unmap({.dst_space = CBX_SPACE_PINNED, .flags = CBX_FLAG_CHECK}).error,
             contains("variable 0"));
  handle = all.handle;
  succeeded(all.unmap());
  CHECK(number == 5);

  // Even while a newer mapping may have its memory.
  const mapped newer({one}, in);
  CHECK(cbx_unmap(handle, nullptr, in) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("has been unmapped"));
  CHECK(cbx_mapping_discard(handle, in) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK(cbx_mapping_update(handle, CBX_MAP_TO, nullptr, 1, nullptr, in) ==
        CBX_ERROR_INVALID_ARGUMENT);
  CHECK(cbx_unmap(nullptr, nullptr, in) == CBX_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("stream-ordered memory is usable, and is freed only once") {
  const stream in;
  const std::uint64_t before = device_allocations(in);
  void* memory = &memory;
  REQUIRE_OK(cbx_alloc_async(0, in, &memory));
  CHECK(memory == nullptr);
  REQUIRE_OK(cbx_free_async(nullptr, in));
  CHECK(cbx_alloc_async(8, in, nullptr) == CBX_ERROR_INVALID_ARGUMENT);

  REQUIRE_OK(cbx_alloc_async(1000, in, &memory));
  CHECK(device_pointer(memory) % 256 == 0);
  const bytes data = pattern(1000, 1);
  REQUIRE_OK(cbx_copy_bytes(memory, data.data(), data.size(), in));
  CHECK(read_device(memory, 1000, in) == data);
  CHECK(cbx_free(memory) == CBX_ERROR_INVALID_ARGUMENT);
  // As a finalizer would: from a thread with no context, on the default stream.
  on_new_thread([&] { REQUIRE_OK(cbx_free_async(memory, nullptr)); });
  CHECK(cbx_free_async(memory, in) == CBX_ERROR_INVALID_ARGUMENT);
  CHECK_THAT(cbx_last_error(), contains("freed already"));
  CHECK(device_allocations(stream(stream_kind::null)) == before);
}

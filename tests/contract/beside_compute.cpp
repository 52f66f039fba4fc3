// What lets a copy run beside other kernels: few warps, in blocks of one, with priority, and in
// short launches. The benchmark measures the effect.
#include "contract/common.hpp"

using namespace cbx::test;

TEST_CASE("by default a kernel crosses the bus in short launches of a few single warps",
          "[stand_in][bulk]") {
  const auto [to, from] = GENERATE(
      std::pair(memory::device, memory::pinned), std::pair(memory::pinned, memory::device),
      std::pair(memory::device, memory::pageable), std::pair(memory::pageable, memory::device));
  const std::size_t size = GENERATE(1024U, 5001U);
  const transfer list(to, from, sizes(24 * mib / size, size));
  const outcome done = list.verify({}, stream());
  CHECK(done.routes == bit(CBX_ROUTE_KERNEL));
  CHECK(done.kernel_launches >= 3);
  const cbx::stand_in::launch_record last = stand_in_controls().last_launch();
  CHECK(last.threads == 32);
  CHECK(last.blocks <= 64);
  CHECK(last.top_priority);
}

TEST_CASE("a short list is light in every direction", "[stand_in]") {
  const memory to = GENERATE(memory::device, memory::pinned, memory::pageable);
  const memory from = to == memory::device
                          ? GENERATE(memory::device, memory::pinned, memory::pageable)
                          : memory::device;
  const transfer list(to, from, 64, GENERATE(32U, 4096U));
  CHECK(list.verify({.route = CBX_ROUTE_KERNEL}, stream()).kernel_launches >= 1);
  const cbx::stand_in::launch_record last = stand_in_controls().last_launch();
  CHECK((last.threads == 32 && last.blocks <= 64 && last.top_priority));
}

TEST_CASE("CBX_KERNEL_BLOCKS counts units of 512 threads, in one launch", "[stand_in][bulk]") {
  const transfer list(memory::device, memory::pinned, 2048, 4096);
  const unsigned units = GENERATE(1U, 8U, 64U);
  const cleanup blocks = set_setting("CBX_KERNEL_BLOCKS", std::to_string(units).c_str());
  CHECK(list.verify({}, stream()).kernel_launches == 1);
  const cbx::stand_in::launch_record last = stand_in_controls().last_launch();
  CHECK(last.blocks * last.threads == 512 * units);
}

TEST_CASE("chunks of a megabyte go to the copy engines on every kind of stream", "[cuda][bulk]") {
  const transfer list(memory::device, memory::pinned, 12, mib);
  for (const stream_kind kind : stream_kinds()) {
    INFO(name_of(kind) << " stream");
    CHECK(list.verify({}, stream(kind)).kernel_launches == 0);
  }
}

// What the planner picks, on invented capabilities and costs. Addresses are only numbers here.
#include <algorithm>
#include <string>
#include <vector>

#include "invented.hpp"
#include "planner/tiling.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

constexpr address device_base = address{1} << 44;
constexpr address host_base = address{2} << 44;

std::vector<chunk> uploads(std::size_t count, std::size_t size, std::size_t gap = 8 * kib,
                           std::size_t first = 0) {
  std::vector<chunk> list;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t offset = first + i * (size + gap);
    list.push_back({pointer_to(device_base + offset), pointer_to(host_base + offset), size});
  }
  return list;
}

const char* name_of(const step& one) {
  constexpr const char* routes[] = {"auto ", "async ", "batch ", "runs ", "kernel "};
  return one.how == &methods::driver_pageable ? "pageable "
         : one.how == &methods::cpu_chunks    ? "cpu "
                                              : routes[static_cast<int>(one.how->reported)];
}

// As "batch 3, kernel 100", or "runs 2" for a coalesced step.
std::string chosen(const plan_rules& rules, const std::vector<chunk>& list,
                   access_mode src = access_mode::pinned, access_mode dst = access_mode::device,
                   allocations limits = allocations()) {
  const group only = group_of(dst, src, list);
  plan steps;
  make_plan({&only, 1}, rules, limits, steps);
  std::string words;
  for (const step& one : steps.steps()) {
    words += words.empty() ? "" : ", ";
    words += name_of(one);
    words += std::to_string(one.runs.empty() ? one.chunks.size() : one.runs.size());
  }
  return words;
}

}  // namespace

TEST_CASE("the count picks the method where the cost lines cross") {
  plan_rules rules = invented_rules();
  CHECK(chosen(rules, uploads(1, 64)) == "async 1");
  CHECK(chosen(rules, uploads(2, 64)) == "batch 2");                        // 14 against 15
  CHECK(chosen(rules, uploads(7, 64)) == "batch 7");                        // 24 against 25
  CHECK(chosen(rules, uploads(8, 64)) == "kernel 8");                       // 26 against 25
  CHECK(chosen(rules, uploads(3, 64), access_mode::device) == "kernel 3");  // 26 against 25

  rules.batch = false;
  CHECK(chosen(rules, uploads(4, 64)) == "async 4");
  CHECK(chosen(rules, uploads(5, 64)) == "kernel 5");

  rules.cost.launch = 5;
  CHECK(chosen(rules, uploads(1, 64)) == "kernel 1");
}

TEST_CASE("the size picks the method where the kernel's lower rate costs more than an entry") {
  // The kernel takes 0.02 microseconds for each kilobyte, and a tenth more for what it costs other
  // kernels. The driver takes 0.01, and 2 for each entry. At 180,000 bytes the kernel is still the
  // faster, but not by enough. A stored plan counts the driver's two costs one after the other.
  plan_rules rules = invented_rules();
  rules.stored = GENERATE(false, true);
  CHECK(chosen(rules, uploads(60, 100'000)) == "kernel 60");
  CHECK(chosen(rules, uploads(60, 180'000)) == "batch 60");
  std::vector<chunk> mixed = uploads(100, 64);
  const std::vector<chunk> large = uploads(3, 8 * mib, kib, gib);
  mixed.insert(mixed.begin() + 50, large.begin(), large.end());
  CHECK(chosen(rules, mixed) == "batch 3, kernel 100");

  rules.stored = true;
  CHECK(chosen(rules, uploads(1000, 160'000)) == "kernel 1000");
  CHECK(chosen(rules, uploads(1000, 180'000)) == "batch 1000");
}

TEST_CASE("a long list goes by batch calls if the CPU can queue it as fast as a kernel moves it") {
  // Queueing an entry takes 1.1 microseconds, in which the kernel moves 50,000 bytes.
  plan_rules rules = invented_rules();
  CHECK(chosen(rules, uploads(1000, 45'000)) == "kernel 1000");
  CHECK(chosen(rules, uploads(1000, 55'000)) == "batch 1000");
  CHECK(chosen(rules, uploads(1000, 55'000), access_mode::device, access_mode::pinned) ==
        "batch 1000");

  std::vector<chunk> mixed = uploads(500, 80'000);
  const std::vector<chunk> small = uploads(2000, 64, kib, gib);
  mixed.insert(mixed.begin() + 50, small.begin(), small.end());
  CHECK(chosen(rules, mixed) == "batch 500, kernel 2000");

  std::vector<chunk> pages;
  for (const chunk& stretch : uploads(300, 64 * kib)) {
    for (std::size_t at = 0; at < stretch.size; at += 4 * kib) {
      pages.push_back(part_of(stretch, at, 4 * kib));
    }
  }
  CHECK(chosen(rules, pages) == "batch 300");

  // Two neighbours are merged only if the driver then gets the list.
  std::vector<chunk> blocks = uploads(100, 58'000);
  blocks[1] = part_of({blocks[0].dst, blocks[0].src, 116'000}, 58'000, 58'000);
  CHECK(chosen(rules, blocks) == "batch 99");
  blocks = uploads(100, 52'000);
  blocks[1] = part_of({blocks[0].dst, blocks[0].src, 104'000}, 52'000, 52'000);
  CHECK(chosen(rules, blocks) == "kernel 100");

  CHECK(chosen(rules, uploads(20'000, 55'000)) == "kernel 20000");
  CHECK(chosen(rules, uploads(1000, 55'000), access_mode::device) == "kernel 1000");
  CHECK(chosen(rules, uploads(1000, 55'000), access_mode::during_call) == "kernel 1000");
  SECTION("but not without the batch call") { rules.batch = false; }
  SECTION("nor for a stored plan") { rules.stored = true; }
  SECTION("nor under CBX_KERNEL_BLOCKS") { rules.kernel_blocks = 8; }
  CHECK(chosen(rules, uploads(1000, 55'000)) == "kernel 1000");
}

TEST_CASE("a short upload of small chunks avoids the batch call, which is slow for those") {
  plan_rules rules = invented_rules();
  rules.kernel_surcharge = GENERATE(tuning::kernel_surcharge, tuning::kernel_surcharge_with_events);
  CHECK(chosen(rules, uploads(6, 16 * kib)) == "kernel 6");
  CHECK(chosen(rules, uploads(6, 16 * kib), access_mode::device, access_mode::pinned) == "batch 6");
  CHECK(chosen(rules, uploads(6, 26 * kib)) == "batch 6");
  rules.kernel = false;
  CHECK(chosen(rules, uploads(6, 16 * kib)) == "async 6");
  CHECK(chosen(rules, uploads(1000, 16 * kib)) == "batch 1000");
}

TEST_CASE("what is missing or out of reach is never picked") {
  plan_rules rules = invented_rules();
  rules.preferred = GENERATE(route::automatic, route::kernel);
  CHECK(chosen(rules, uploads(100, 64), access_mode::driver_only_pinned) == "batch 100");
  CHECK(chosen(rules, uploads(100, 64), access_mode::device, access_mode::driver_only_device) ==
        "batch 100");
  CHECK(chosen(rules, uploads(100, 64), access_mode::pinned, access_mode::pinned) == "cpu 100");
  rules.kernel = false;
  CHECK(chosen(rules, uploads(100, 64)) == "batch 100");
  rules.batch = false;
  CHECK(chosen(rules, uploads(100, 64)) == "async 100");
}

TEST_CASE("neighbours that touch on both sides merge, but not across allocations") {
  const plan_rules rules = invented_rules();
  CHECK(chosen(rules, uploads(256, 4 * kib, 0)) == "async 1");
  CHECK(chosen(rules, uploads(256, 4 * kib, 0), access_mode::pinned, access_mode::device,
               allocations(256 * kib)) == "batch 4");
}

TEST_CASE("the automatic route forms runs only where they are cheapest") {
  plan_rules rules = invented_rules();
  std::vector<chunk> close = uploads(500, 64, 64);
  CHECK(chosen(rules, close, access_mode::during_call) == "kernel 500");

  rules.fresh_begin = device_base;
  rules.fresh_end = device_base + mib;
  CHECK(chosen(rules, close, access_mode::during_call) == "runs 1");
  CHECK(chosen(rules, close, access_mode::in_stream) == "kernel 500");

  std::reverse(close.begin(), close.end());
  CHECK(chosen(rules, close, access_mode::during_call) == "kernel 500");
  rules.kernel = false;
  CHECK(chosen(rules, close, access_mode::during_call) == "runs 1");
}

TEST_CASE(
    "only a short list of small sources that are known to be pageable goes to the driver as it "
    "is") {
  plan_rules rules = invented_rules();
  CHECK(chosen(rules, uploads(1, 64), access_mode::during_call) == "async 1");
  rules.driver_reads_pageable = rules.sources_are_pageable = true;
  CHECK(chosen(rules, uploads(1, 64 * kib), access_mode::during_call) == "pageable 1");
  CHECK(chosen(rules, uploads(1, 64 * kib + 1), access_mode::during_call) == "async 1");
  CHECK(chosen(rules, uploads(1, 64), access_mode::in_stream) == "async 1");
}

TEST_CASE("a large download is paced, unless it reads its table across the bus") {
  plan_rules rules = invented_rules();
  const auto paced = [&](const step& work, bool tables_on_device = false) {
    return launch_budget(work, rules, tables_on_device).paced();
  };
  step work{.dst = access_mode::pinned,
            .src = access_mode::device,
            .how = &methods::chunk_table,
            .count = 4096,
            .bytes = 16 * mib};
  CHECK(!paced(work));
  CHECK(paced(work, true));
  step in_arguments = work;
  in_arguments.count = 256;
  CHECK(paced(in_arguments));
  work.kind = payload::rows;
  CHECK(paced(work));
  SECTION("but not a short one") { work.bytes = 3 * mib; }
  SECTION("nor one of short pieces") { work.count = mib; }
  SECTION("nor an upload") { std::swap(work.dst, work.src); }
  SECTION("nor one within the device") { work.dst = access_mode::device; }
  SECTION("nor one under CBX_KERNEL_BLOCKS") { rules.kernel_blocks = 2; }
  CHECK(!paced(work));
}

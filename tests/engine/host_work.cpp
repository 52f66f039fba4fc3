// Packing, and the workers that share it.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <set>
#include <thread>
#include <vector>

#include "core/settings.hpp"
#include "cpu/thread_pool.hpp"
#include "support/catch.hpp"

using namespace cbx::impl;

namespace {

std::vector<std::uint8_t> numbered(std::size_t size) {
  std::vector<std::uint8_t> bytes(size);
  std::generate(bytes.begin(), bytes.end(),
                [n = 0]() mutable { return static_cast<std::uint8_t>(++n % 251 + 1); });
  return bytes;
}

// Those that Linux does not show as sleeping.
int running_workers(int& all) {
  int running = all = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string id;
    std::string name;
    std::string state;
    std::ifstream(thread.path() / "stat") >> id >> name >> state;
    all += name == "(cbx-worker)" ? 1 : 0;
    running += name == "(cbx-worker)" && state != "S" ? 1 : 0;
  }
  return running;
}

// The different affinities that the workers have.
std::set<std::vector<int>> cpus_of_workers() {
  std::set<std::vector<int>> found;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    pid_t id = 0;
    std::string name;
    std::ifstream(thread.path() / "stat") >> id >> name;
    if (name == "(cbx-worker)") {
      found.insert(cpus_of_thread(id));
    }
  }
  return found;
}

}  // namespace

TEST_CASE("host copies of any size and alignment change only their bytes") {
  const stores how =
      GENERATE(stores::cached, stores::streaming, stores::last_level, stores::draining);
  const std::vector<std::uint8_t> src = numbered(71'000);
  for (const std::size_t size :
       {1U,  3U,    4U,    7U,    8U,    15U,   16U,   31U,    33U,    64U,
        65U, 1023U, 1024U, 1087U, 4096U, 4161U, 9000U, 32768U, 32831U, 70'001U}) {
    for (std::size_t offset = 0; offset < 70; offset += 3) {
      std::vector<std::uint8_t> dst(src.size());
      std::vector<std::uint8_t> expected = dst;
      std::copy_n(&src[5], size, &expected[offset]);
      const chunk one{&dst[offset], &src[5], size};
      copy_on_host({&one, 1}, how);
      REQUIRE((dst == expected));
    }
  }
}

TEST_CASE("slots are filled and drained for any part of a list") {
  const std::size_t slot = GENERATE(16U, 48U, 80U, 1008U, 1024U, 5008U);
  constexpr std::size_t count = 300;
  const std::vector<std::uint8_t> src = numbered(count * slot);
  std::vector<std::uint8_t> dst(src.size());
  std::vector<std::uint8_t> expected = dst;
  std::vector<chunk> list;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t at = (i * 7 % count) * slot + i % 3;
    list.push_back({&dst[at], &src[at], slot - 2 - i % 11});
    std::copy_n(&src[at], list.back().size, &expected[at]);
  }
  std::vector<std::byte> staging(count * slot);
  const slotted_chunks all{list.data(), staging.data(), slot};
  // Backwards, so that a part that wrote past its end would spoil the one after it.
  for (const auto& [first, last] :
       {std::pair(299U, 300U), std::pair(3U, 299U), std::pair(0U, 3U)}) {
    fill_slots(all, first, last, first == 3 ? stores::streaming : stores::last_level);
  }
  drain_slots(all, 0, 100, stores::cached);
  drain_slots(all, 100, 200, stores::streaming);
  drain_slots(all, 200, count, stores::draining);
  CHECK((dst == expected));
}

TEST_CASE("jobs from many threads have each item done once, and then the workers sleep") {
  thread_pool& workers = thread_pool::near(-1);
  std::atomic<int> wrong = 0;
  const auto post = [&] {
    for (std::size_t items = 1; items < 3000; items += 97) {
      std::vector<int> times(items);
      const auto mark = [](const void* data, std::size_t first, std::size_t last) noexcept {
        std::for_each(static_cast<int*>(const_cast<void*>(data)) + first,
                      static_cast<int*>(const_cast<void*>(data)) + last, [](int& n) { ++n; });
      };
      thread_pool::job job;
      job.start(workers, {mark, times.data(), items, items * 4 * kib}, 3);
      job.finish();
      wrong +=
          std::count(times.begin(), times.end(), 1) == static_cast<std::ptrdiff_t>(items) ? 0 : 1;
    }
  };
  { const std::jthread callers[] = {std::jthread(post), std::jthread(post), std::jthread(post)}; }
  CHECK(wrong == 0);

  int all = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while ((running_workers(all) != 0 || all != 3) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  CHECK(running_workers(all) == 0);
  CHECK(all == 3);
}

TEST_CASE("small calls wake nobody, and the setting bounds the rest") {
  const thread_pool& workers = thread_pool::near(-1);
  CHECK(workers.workers_for(4096, 256 * kib, 8) == 0);
  CHECK(workers.workers_for(1, gib, 5) == 5);
  CHECK(workers.workers_for(1, gib, 0) == 0);
}

TEST_CASE("running workers move to the CPUs that the setting names, and back") {
  thread_pool::near(-1).wake(3);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (cpus_of_workers().empty() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
  const std::vector<int> all = cpus_of_thread(0);
  set_setting("CBX_WORKER_CPUS", std::to_string(all.back()));
  thread_pool::place_all_again();
  CHECK(cpus_of_workers() == std::set<std::vector<int>>{{all.back()}});
  set_setting("CBX_WORKER_CPUS", std::nullopt);
  thread_pool::place_all_again();
  CHECK(cpus_of_workers() == std::set<std::vector<int>>{all});
}

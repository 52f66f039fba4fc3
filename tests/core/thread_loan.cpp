// Workspaces that threads keep between calls.
#include "core/thread_loan.hpp"

#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "support/catch.hpp"

using cbx::impl::thread_loan;

namespace {

struct counted {
  static inline std::atomic<int> alive{0};
  int uses = 0;

  counted() { ++alive; }
  counted(const counted&) = delete;
  counted& operator=(const counted&) = delete;
  ~counted() { --alive; }
  [[nodiscard]] static std::size_t memory() { return 0; }
};

int use() { return ++thread_loan<counted>()->uses; }

}  // namespace

TEST_CASE("trimming frees the workspaces of idle threads, and not one that is in use") {
  constexpr int count = 4;
  std::latch idle(count);
  std::latch trimmed(1);
  std::atomic<int> as_expected = 0;
  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      use();
      const bool reused = use() == 2;
      idle.count_down();
      trimmed.wait();
      as_expected += reused && use() == 1 ? 1 : 0;
    });
  }
  idle.wait();
  {
    const thread_loan<counted> in_use;
    CHECK(counted::alive == count + 1);
    thread_loan<counted>::trim();
    CHECK(counted::alive == 1);
  }
  trimmed.count_down();
  threads.clear();
  CHECK(as_expected == count);
  CHECK(counted::alive == 1);
  thread_loan<counted>::trim();
  CHECK(counted::alive == 0);
}

TEST_CASE("trimming is safe while threads borrow, start and end") {
  std::atomic<bool> done = false;
  std::jthread trimmer([&] {
    while (!done) {
      thread_loan<counted>::trim();
      std::this_thread::yield();
    }
  });
  const auto borrow = [] {
    for (int call = 0; call < 2000; ++call) {
      use();
    }
  };
  for (int round = 0; round < 10; ++round) {
    const std::jthread both[] = {std::jthread(borrow), std::jthread(borrow)};
  }
  done = true;
  trimmer.join();
  CHECK(counted::alive == 0);
}

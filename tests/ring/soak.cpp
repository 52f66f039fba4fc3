// Numbered commands of mixed lengths, in bursts with pauses around the idle time, while another
// thread pauses the ring at random. The handler checks that each arrives once, whole and in order;
// this side checks the same of the results.
//
//   test_ring_soak [commands [threads of the kernel, from 96]]
#include <array>
#include <bit>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <future>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "rig.hpp"
#include "support/cuda.hpp"

using namespace cbx::test;

namespace {

constexpr std::int64_t idle_us = 20;
constexpr std::size_t longest = 2048;

// Without its payload. Most are short, and a few are long enough to want several threads.
cbx_ring_command command_for(std::uint64_t ticket) {
  const std::uint64_t dice = std::rotr(numbered_word(ticket, 1), 32) * 0xd6e8feb86659fd93U >> 24;
  const bool crowded = dice % 4096 == 0;
  const std::size_t size = (dice >> 12) % (crowded ? longest : dice % 4 == 0 ? 96 : 25);
  const std::uint32_t flags = (is_ordered(ticket) ? 0U : CBX_RING_INDEPENDENT + 0U) |
                              ((dice >> 30) % 4 == 0 ? CBX_RING_NO_RESULT + 0U : 0U);
  const auto threads = static_cast<std::uint32_t>(crowded ? (dice >> 32) % 97 : 1);
  return {nullptr, size, op_numbered, flags, threads, static_cast<std::uint32_t>(size)};
}

void produce(const rig& ring, std::uint64_t total) {
  std::mt19937_64 random(1);
  std::vector<cbx_ring_command> burst;
  std::vector<std::uint64_t> words;
  for (std::uint64_t ticket = 0; ticket < total;) {
    burst.resize(std::min(total - ticket, 1 + random() % (1U << random() % 13)));
    words.reserve(burst.size() * longest / 8);
    words.clear();
    for (cbx_ring_command& command : burst) {
      command = command_for(ticket);
      command.payload = words.data() + words.size();
      for (std::size_t index = 0; index * 8 < command.size; ++index) {
        words.push_back(numbered_word(ticket, index));
      }
      ++ticket;
    }
    check_cbx(cbx_ring_push(ring, burst.data(), burst.size(), patience_us, nullptr));
    if (random() % 8 == 0) {
      check_cbx(cbx_ring_drain(ring, patience_us));
      const auto until = std::chrono::steady_clock::now() +
                         std::chrono::nanoseconds(random() % (3 * idle_us * 1000));
      while (std::chrono::steady_clock::now() < until) {
        if (on_host()) {
          std::this_thread::yield();
        }
      }
    }
  }
}

void consume(const rig& ring, std::uint64_t total) {
  std::array<std::uint64_t, longest / 8> found{};
  std::array<std::uint64_t, longest / 8> expected{};
  for (std::uint64_t ticket = 0; ticket < total; ++ticket) {
    const cbx_ring_command command = command_for(ticket);
    if ((command.flags & CBX_RING_NO_RESULT) != 0) {
      continue;
    }
    for (std::size_t index = 0; index * 8 < command.size; ++index) {
      expected[index] = ~numbered_word(ticket, index);
    }
    cbx_ring_result result{};
    check_cbx(cbx_ring_wait(ring, &result, found.data(), sizeof found, patience_us));
    if (result.ticket != ticket || result.outcome != CBX_RING_DONE || result.size != command.size ||
        std::memcmp(found.data(), expected.data(), command.size) != 0) {
      std::printf("ticket %" PRIu64 " of %zu bytes: got %" PRIu64 " of %zu, outcome %u\n", ticket,
                  command.size, result.ticket, result.size, result.outcome);
      cbx_ring_stop(ring, 0);  // so that the producer ends too
      throw std::runtime_error("a wrong result");
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::uint64_t usual = on_gpu() ? 100'000'000 : 300'000;
  const std::uint64_t total = argc > 1 ? std::stoull(argv[1]) : usual;
  cbx_ring_options options = ring_options();
  options.idle_us = idle_us;
  options.threads = argc > 2 ? static_cast<std::uint32_t>(std::stoul(argv[2])) : 1024;
  const rig ring(kernel::tests, options);

  auto producer = std::async(std::launch::async, produce, std::cref(ring), total);
  auto consumer = std::async(std::launch::async, consume, std::cref(ring), total);
  while (consumer.wait_for(std::chrono::milliseconds(3)) != std::future_status::ready) {
    check_cbx(cbx_ring_pause(ring, patience_us));
    check_cbx(cbx_ring_resume(ring));
  }
  consumer.get();
  producer.get();
  check_cbx(cbx_ring_stop(ring, patience_us));

  const cbx_ring_info info = ring.info();
  std::printf("%" PRIu64 " commands, %" PRIu64 " launches, %" PRIu64 " silent failures\n",
              info.completed, info.launches, info.silent_failures);
  const bool sound = info.completed == total && info.silent_failures == 0 && info.results_owed == 0;
  return sound && info.launches > 1 ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}

// The soak: many threads and streams, random spaces, orders, routes, sizes and alignments.
#include <getopt.h>
#include <malloc.h>
#include <unistd.h>

#include <barrier>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "soak/disturbance.hpp"
#include "soak/worker.hpp"

using namespace cbx::test;

namespace {

constexpr const char* usage = R"(Random copies from many threads, checked against a model.
  --chunks N       how many chunks to copy in all (1000000)
  --threads N      1 to 256, each with three streams (4)
  --stalled N      streams that are held up again and again, beside the program's own host
                   functions and a thread that is blocked in the driver; 0 for none of this (16)
  --seed N         (1)
  --buffer-kib N   the size of each buffer and of the staging cap, 256 to 65536 (1024))";

// The first part of a run lets caches fill. After it, each thread's may grow by this much more.
constexpr std::uint64_t warm_up_share = 4;
constexpr std::size_t growth_for_each_thread = 8 * mib;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool can_measure_memory = false;  // sanitizers hold on to what is freed
#else
constexpr bool can_measure_memory = true;
#endif

struct arguments {
  std::uint64_t chunks = 1'000'000;
  std::uint64_t threads = 4;
  std::uint64_t stalled = 16;
  std::uint64_t seed = 1;
  std::uint64_t buffer_kib = 1024;
};

arguments parse(int argc, char** argv) {
  arguments given;
  std::uint64_t* const fields[] = {&given.chunks, &given.threads, &given.seed, &given.buffer_kib,
                                   &given.stalled};
  const option options[] = {{"chunks", required_argument, nullptr, 0},
                            {"threads", required_argument, nullptr, 1},
                            {"seed", required_argument, nullptr, 2},
                            {"buffer-kib", required_argument, nullptr, 3},
                            {"stalled", required_argument, nullptr, 4},
                            {"help", no_argument, nullptr, 'h'},
                            {}};
  bool good = true;
  for (int which = 0; good && (which = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
    if (which == 'h') {
      std::puts(usage);
      std::exit(EXIT_SUCCESS);
    }
    good = which != '?';
    if (good) {
      const char* end = optarg + std::strlen(optarg);
      const auto [stop, error] = std::from_chars(optarg, end, *fields[which]);
      good = error == std::errc() && stop == end;
    }
  }
  if (!good || optind != argc || given.chunks == 0 || given.threads == 0 || given.threads > 256 ||
      given.stalled > 256 || given.buffer_kib < 256 || given.buffer_kib > 65536) {
    std::fprintf(stderr, "%s\n", usage);
    std::exit(2);
  }
  return given;
}

struct footprint {
  std::size_t resident = 0;
  std::size_t staging = 0;
};

footprint measure() {
  malloc_trim(0);
  std::size_t mapped = 0;
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> mapped >> pages;
  return {pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE)), counters().staging_bytes};
}

[[noreturn]] void fail(const arguments& given, const std::string& what) {
  std::printf("FAILED: %s\nto repeat: --seed %" PRIu64 " --threads %" PRIu64 " --chunks %" PRIu64
              " --buffer-kib %" PRIu64 " --stalled %" PRIu64 "\n",
              what.c_str(), given.seed, given.threads, given.chunks, given.buffer_kib,
              given.stalled);
  std::fflush(stdout);
  _exit(EXIT_FAILURE);
}

}  // namespace

int main(int argc, char** argv) {
  const arguments given = parse(argc, argv);
  current_target();
  // First, in case of a crash.
  std::printf("seed %" PRIu64 "\n", given.seed);
  std::fflush(stdout);
  // One large call fills it, so the threads compete for it.
  const std::size_t staging_limit = given.buffer_kib * kib;
  cbx_setting_set("CBX_STAGING_LIMIT", std::to_string(staging_limit).c_str());

  std::vector<footprint> footprints;
  std::barrier measured(static_cast<std::ptrdiff_t>(given.threads),
                        [&]() noexcept { footprints.push_back(measure()); });
  std::atomic<std::uint64_t> chunks = 0;
  std::atomic<std::uint64_t> calls = 0;
  std::uint64_t disturbances = 0;
  std::jthread disturber([&](const std::stop_token& stop) {
    try {
      if (given.stalled != 0 && !on_host()) {
        for (disturbance others(given.stalled); !stop.stop_requested(); ++disturbances) {
          others.run_once();
        }
      }
    } catch (const std::exception& failure) {
      fail(given, failure.what());
    }
  });
  std::vector<std::jthread> threads;
  threads.reserve(given.threads);
  for (std::uint64_t i = 0; i < given.threads; ++i) {
    threads.emplace_back([&, i] {
      try {
        soak_worker worker(given.seed * 1000 + i, given.buffer_kib * kib);
        const std::uint64_t share = given.chunks / given.threads + 1;
        worker.run(share / warm_up_share);
        measured.arrive_and_wait();
        worker.run(share - std::min(share, worker.chunks()));
        measured.arrive_and_wait();
        worker.check_everything();
        chunks += worker.chunks();
        calls += worker.calls();
      } catch (const std::exception& failure) {
        fail(given, "thread " + std::to_string(i) + ": " + failure.what());
      }
    });
  }
  threads.clear();
  disturber = {};

  const footprint& warm = footprints.front();
  const footprint& last = footprints.back();
  std::printf("%" PRIu64 " chunks in %" PRIu64 " calls, beside %" PRIu64 " stalls, no wrong byte\n",
              chunks.load(), calls.load(), disturbances);
  std::printf(
      "after warming up and at the end: staging %zu and %zu MiB, resident %zu and %zu MiB%s\n",
      warm.staging / mib, last.staging / mib, warm.resident / mib, last.resident / mib,
      can_measure_memory ? "" : " (not checked under a sanitizer)");
  // Past the cap each stream may still get a slab, and so may each thread that finds its stream's
  // slices in another thread's hands.
  const std::size_t slab_size = staging_limit / 4;
  if (last.staging > staging_limit + given.threads * (soak_worker::stream_count + 1) * slab_size) {
    fail(given, "staging grew past its cap");
  }
  if (can_measure_memory &&
      last.resident + warm.staging >
          warm.resident + last.staging + given.threads * growth_for_each_thread) {
    fail(given, "memory other than staging grew");
  }
  return EXIT_SUCCESS;
}

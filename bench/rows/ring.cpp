// Commands to a resident kernel, against launching one for each.
#include <cbx/cbx.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <thread>

#include "harness/kernels.hpp"
#include "harness/targets.hpp"
#include "rows/ring_kernel.hpp"

namespace bench {
namespace {

constexpr int64_t timeout_us = 5'000'000;

using ring_handle = std::unique_ptr<cbx_ring, cbx_status (*)(cbx_ring*)>;

ring_handle make_ring(int64_t idle_us, cbx_ring_launch launch = nullptr, uint32_t threads = 0) {
  cbx_ring_options options{};
  options.struct_size = sizeof options;
  options.idle_us = idle_us;
  options.launch = launch;
  options.threads = threads;
  cbx_ring* ring = nullptr;
  require(cbx_ring_create(&options, &ring));
  return {ring, cbx_ring_destroy};
}

cbx_ring_info info_of(const ring_handle& ring) {
  cbx_ring_info info{};
  info.struct_size = sizeof info;
  require(cbx_ring_get_info(ring.get(), &info));
  return info;
}

double time_echo(const ring_handle& ring, size_t size, size_t round) {
  const std::vector<char> sent(size, static_cast<char>(round));
  std::vector<char> back(size, static_cast<char>(~round));
  const cbx_ring_command command{
      sent.data(), size, CBX_RING_ECHO, 0, size > kib ? 256U : 1U, static_cast<uint32_t>(size)};
  cbx_ring_result result{};
  const double start = now_us();
  require(cbx_ring_push(ring.get(), &command, 1, timeout_us, nullptr));
  require(cbx_ring_wait(ring.get(), &result, back.data(), size, timeout_us));
  const double us = now_us() - start;
  if (back != sent) {
    throw std::runtime_error("an echo came back wrong");
  }
  return us;
}

// An echo writes only its reply, and so needs no memory fence. This command writes pinned memory,
// which the kernel must make visible with a fence before it replies.
double time_fill(const ring_handle& ring, uint64_t* pinned, size_t round) {
  const cbx_ring_fill fill{pinned, round + 1, sizeof *pinned};
  const cbx_ring_command command{&fill, sizeof fill, CBX_RING_FILL, 0, 0, 0};
  cbx_ring_result result{};
  const double start = now_us();
  require(cbx_ring_push(ring.get(), &command, 1, timeout_us, nullptr));
  require(cbx_ring_wait(ring.get(), &result, nullptr, 0, timeout_us));
  const double us = now_us() - start;
  if (*pinned != fill.pattern) {
    throw std::runtime_error("a result came back ahead of what its command wrote");
  }
  return us;
}

double time_launch(const session& bench) {
  const double start = now_us();
  require(launch_empty(bench.cuda_stream()));
  bench.synchronize(bench.stream());
  return now_us() - start;
}

void report(result& out, const char* name, bool ours, std::vector<double> us) {
  if (us.empty()) {
    return;
  }
  std::sort(us.begin(), us.end());
  out.timings.push_back({name, ours, median(us), median(us), us.size()});
  out.figures.push_back({text("%s, 99th percentile", name), us[us.size() * 99 / 100], "us"});
}

// Times `burst` commands in a row, then as many launches, each burst after 300 us of spinning.
// That time varies a little, so that commands meet the kernel's polls at every phase.
void race_launches(const session& bench, result& out, size_t burst,
                   const std::function<double(const ring_handle&, size_t)>& time_command) {
  if (bench.gpu()) {
    time_launch(bench);  // Loading this kernel later would wait for the resident one.
  }
  const ring_handle ring = make_ring(CBX_RING_FOREVER);
  std::minstd_rand random(1);
  const auto spin = [&] {
    for (const double until = now_us() + 300 + std::uniform_real_distribution(0., 5.)(random);
         now_us() < until;) {
    }
  };
  std::vector<double> commands;
  std::vector<double> launches;
  time_command(ring, SIZE_MAX / 2);
  while (commands.size() < (bench.gpu() ? 1000 : 10)) {
    spin();
    for (size_t n = 0; n < burst; ++n) {
      commands.push_back(time_command(ring, commands.size()));
    }
    spin();
    for (size_t n = 0; n < burst && bench.gpu(); ++n) {
      launches.push_back(time_launch(bench));
    }
  }
  report(out, "cbx", true, commands);
  report(out, "launch", false, launches);
}

void race_echoes(const session& bench, result& out, size_t size, size_t burst) {
  race_launches(bench, out, burst,
                [size](const ring_handle& ring, size_t n) { return time_echo(ring, size, n); });
}

row writing_round_trip(const char* name, size_t burst) {
  return {name, [burst](session& bench, result& out) {
            void* word = nullptr;
            require(cbx_alloc(sizeof(uint64_t), CBX_SPACE_PINNED, &word));
            const std::unique_ptr<void, cbx_status (*)(void*)> owner(word, cbx_free);
            race_launches(bench, out, burst, [word](const ring_handle& ring, size_t n) {
              return time_fill(ring, static_cast<uint64_t*>(word), n);
            });
          }};
}

// The usual times are release 1.0's on an H100.
row round_trip(const char* name, size_t burst, double usual_us, double launch_us) {
  return {name, [burst](session& bench, result& out) { race_echoes(bench, out, 8, burst); },
          holds_its_speed({{"cbx", usual_us, "launch", launch_us, room::cpu}})};
}

row long_round_trip(size_t size) {
  return {"round trip, " + size_text(size),
          [size](session& bench, result& out) { race_echoes(bench, out, size, 100); }};
}

void waking(session& bench, result& out) {
  const ring_handle ring = make_ring(50);
  std::vector<double> echoes;
  while (echoes.size() < (bench.gpu() ? 300 : 10)) {
    while (info_of(ring).state == CBX_RING_RUNNING) {
      std::this_thread::yield();
    }
    for (const double until = now_us() + 300; now_us() < until;) {
    }
    echoes.push_back(time_echo(ring, 8, echoes.size()));
  }
  report(out, "cbx", true, echoes);
}

// Millions of commands a second, from the first push to the ring drained. On a GPU the handler
// checks every payload.
double measure_rate(const session& bench, uint32_t threads, uint32_t flags, size_t list,
                    size_t count) {
  const ring_handle ring =
      make_ring(CBX_RING_FOREVER, bench.gpu() ? launch_ticket_check : nullptr, threads);
  std::vector<uint64_t> payloads(list);
  std::vector<cbx_ring_command> commands;
  commands.reserve(list);
  for (const uint64_t& payload : payloads) {
    commands.push_back({&payload, sizeof payload, CBX_RING_ECHO, flags | CBX_RING_NO_RESULT, 0, 0});
  }
  const size_t lists = (bench.gpu() ? count : 4096) / list;
  uint64_t ticket = 0;
  std::vector<double> rates;
  while (rates.size() < 9) {
    const double start = now_us();
    for (size_t n = 0; n < lists; ++n) {
      for (uint64_t& payload : payloads) {
        payload = ticket++;
      }
      require(cbx_ring_push(ring.get(), commands.data(), list, timeout_us, nullptr));
    }
    require(cbx_ring_drain(ring.get(), timeout_us));
    rates.push_back(static_cast<double>(lists * list) / (now_us() - start));
  }
  if (const cbx_ring_info info = info_of(ring);
      info.completed != ticket || info.silent_failures != 0) {
    throw std::runtime_error("commands were lost, or arrived wrong");
  }
  return median(rates);
}

void throughput(session& bench, result& out) {
  const auto add = [&](const char* name, uint32_t threads, uint32_t flags, size_t list,
                       size_t count) {
    out.figures.push_back({name, measure_rate(bench, threads, flags, list, count), "M/s"});
  };
  add("independent, in lists of 256", 1024, CBX_RING_INDEPENDENT, 256, 1 << 21);
  add("the same on 256 threads", 256, CBX_RING_INDEPENDENT, 256, 1 << 20);
  add("independent, pushed singly", 1024, CBX_RING_INDEPENDENT, 1, 1 << 17);
  add("ordered, in lists of 256, on 256 threads", 256, 0, 256, 1 << 15);
  if (bench.gpu()) {
    constexpr int launches = 2000;
    const double start = now_us();
    for (int n = 0; n < launches; ++n) {
      require(launch_empty(bench.cuda_stream()));
    }
    bench.synchronize(bench.stream());
    out.figures.push_back({"launches", launches / (now_us() - start), "M/s"});
  }
}

std::vector<row> ring_rows() {
  return {outside_check(round_trip("round trip, 8 B, after a lull", 1, 2.8, 10.8)),
          round_trip("round trip, 8 B, back to back", 100, 2.3, 10.1),
          writing_round_trip("round trip, writing 8 B of pinned memory, after a lull", 1),
          writing_round_trip("round trip, writing 8 B of pinned memory, back to back", 100),
          long_round_trip(64),
          long_round_trip(4 * kib),
          {"round trip, 8 B, waking a parked ring", waking},
          {"throughput, 8 B, no results", throughput}};
}

const family registered{"ring", "commands to a resident kernel, against a launch for each",
                        runs::in_check, ring_rows};

}  // namespace
}  // namespace bench

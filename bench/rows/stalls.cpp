// Pageable copies where the program keeps the CPUs busy, binds its threads, or has many streams
// waiting.
#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <thread>

#include "harness/calls.hpp"
#include "harness/peers.hpp"
#include "harness/programs.hpp"
#include "harness/row.hpp"

namespace bench {
namespace {

// Times each contender in blocks of calls, long enough to show the slowest call in a hundred.
void measure_busy_cores(session& bench, const shape& form, result& out) {
  if (lacks_gpu(bench, out)) {
    return;
  }
  constexpr size_t rounds = 10;
  constexpr size_t calls_in_round = 30;
  workload load(bench, form);
  out.count = form.count;
  out.bytes = load.bytes();
  std::vector<contender> contenders = cbx_entries(bench, load, {plain_call});
  contenders.push_back(loop_peer(bench, load));
  for (const contender& who : contenders) {
    run_checked(bench, who);
  }
  std::vector<std::vector<double>> samples(contenders.size());
  {
    std::vector<std::jthread> spinners(usable_cpus() - 1);
    std::ranges::generate(spinners, [] {
      return std::jthread([](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
        }
      });
    });
    for (size_t turn = 0; turn < rounds * contenders.size(); ++turn) {
      const contender& who = contenders[turn % contenders.size()];
      for (size_t call = 0; call < calls_in_round; ++call) {
        const double start = now_us();
        who.run();
        bench.synchronize(who.stream);
        samples[turn % contenders.size()].push_back(now_us() - start);
      }
    }
  }
  for (size_t index = 0; index < contenders.size(); ++index) {
    std::vector<double>& us = samples[index];
    std::ranges::sort(us);
    const contender& who = contenders[index];
    out.timings.push_back({who.name, who.ours, median(us), median(us), us.size()});
    out.figures.push_back({who.name + " p99", us[us.size() * 99 / 100], "us"});
  }
}

row busy_cores_row(const shape& form) {
  return {form.name() + " with all other cores busy",
          [form](session& bench, result& out) { measure_busy_cores(bench, form, out); },
          [](result& out) {
            out.expect_within(out.at("cbx"), "driver", 1.25);
            out.expect_at_most("cbx's p99 over the driver's",
                               out.figures.front().value / out.figures.back().value, 3);
          }};
}

// OpenMP binds the main thread as it is loaded, so this takes a process of its own.
double time_in_child(const char* binding) {
  const std::string& output =
      run_program_once({text("OMP_PROC_BIND=%s", binding), "LD_PRELOAD=libgomp.so.1",
                        std::filesystem::read_symlink("/proc/self/exe"), "--no-peers", "--json",
                        "--copy", "up-pageable 1 256M"})
          .output;
  const std::string key = "\"us\": ";
  const size_t found = output.find(key);
  if (found == std::string::npos) {
    throw std::runtime_error("the child process gave no time: " + output);
  }
  return std::stod(output.substr(found + key.size()));
}

void measure_binding(session& bench, result& out) {
  if (lacks_gpu(bench, out)) {
    return;
  }
  if (dlopen("libgomp.so.1", RTLD_LAZY) == nullptr) {
    out.skipped = "there is no libgomp.so.1";
    return;
  }
  out.count = 1;
  out.bytes = 256 * mib;
  for (const auto& [name, binding] : {std::pair{"bound", "true"}, {"unbound", "false"}}) {
    const double us = time_in_child(binding);
    out.timings.push_back({name, true, us, us, 1});
  }
}

// The time to queue one small copy in each of many streams, which all wait for one host function.
void measure_waiting_streams(session& bench, result& out) {
  if (lacks_gpu(bench, out)) {
    return;
  }
  constexpr size_t rounds = 3;
  workload load(bench, {up_pageable, 1024, 4 * kib});
  out.count = load.chunks().size();
  out.bytes = load.bytes();
  std::vector<std::shared_ptr<void>> streams(out.count);
  std::ranges::generate(streams, [&] { return bench.make_stream(); });
  cbx_event opened = nullptr;
  require(cbx_event_create(&opened));
  const std::shared_ptr<void> destroy(opened, cbx_event_destroy);
  const auto time = [&](const char* name,
                        const std::function<void(const cbx_chunk&, cbx_stream)>& copy) {
    std::vector<double> us;
    const contender who = load.entry(name, true, bench.stream(), [&] {
      std::promise<void> open;
      std::future<void> gate = open.get_future();
      const auto wait = [](void* data) {
        static_cast<std::future<void>*>(data)->wait_for(std::chrono::seconds(2));
      };
      require(cudaLaunchHostFunc(bench.cuda_stream(), wait, &gate));
      require(cbx_event_record(opened, bench.stream()));
      for (const auto& stream : streams) {
        require(cbx_stream_wait_event(stream.get(), opened));
      }
      const double start = now_us();
      for (size_t index = 0; index < streams.size(); ++index) {
        copy(load.chunks()[index], streams[index].get());
      }
      us.push_back(now_us() - start);
      open.set_value();
      require(cudaDeviceSynchronize());
    });
    for (size_t round = 0; round < rounds; ++round) {
      // Each round has to grow the staging again.
      require(cbx_trim());
      require(cbx_warm_up(bench.stream()));
      run_checked(bench, who);
    }
    out.timings.push_back({name, std::string(name) != "loop", median(us), median(us), rounds});
  };
  time("loop", [](const cbx_chunk& one, cbx_stream stream) {
    require(cudaMemcpyAsync(one.dst, one.src, one.size, cudaMemcpyDefault,
                            static_cast<cudaStream_t>(stream)));
  });
  double staging = 0;
  for (const uint32_t order : {CBX_ORDER_STREAM, CBX_ORDER_DURING_CALL}) {
    cbx_options options{};
    options.struct_size = sizeof options;
    options.order = order;
    // The driver would be given a lone source of this size as it is.
    options.route = CBX_ROUTE_KERNEL;
    time(order == CBX_ORDER_STREAM ? "in stream order" : "during the call",
         [&](const cbx_chunk& one, cbx_stream stream) {
           require(cbx_copy_bytes_ex(&one, 1, &options, stream));
         });
    cbx_counters counters{};
    counters.struct_size = sizeof counters;
    require(cbx_counters_get(&counters));
    staging = std::max(staging, static_cast<double>(counters.staging_bytes));
  }
  const size_t cap = parse_size(setting_value("CBX_STAGING_LIMIT_DEV_0"));
  out.figures = {{"staging", staging / mib, "MiB"},
                 {"its cap", static_cast<double>(cap) / mib, "MiB"}};
}

void judge_waiting_streams(result& out) {
  out.expect_within(out.at("in stream order"), "driver", 10);
  out.expect_within(out.at("during the call"), "driver", 10);
  out.expect_at_most("MiB of staging", out.figures[0].value, 2 * out.figures[1].value);
}

std::vector<row> stalls_rows() {
  return {{"up pageable 4 KiB in each of 1024 waiting streams", measure_waiting_streams,
           judge_waiting_streams},
          {"up pageable 256 MiB under OMP_PROC_BIND", measure_binding,
           [](result& out) { out.expect_within(out.at("bound"), "unbound", 1 / 0.8); }},
          busy_cores_row({up_pageable, 1, 2 * mib}),
          outside_check(busy_cores_row({up_pageable, 1, 16 * mib})),
          outside_check(busy_cores_row({down_pageable, 1, 2 * mib})),
          busy_cores_row({down_pageable, 1, 16 * mib})};
}

const family stalls{"stalls", "busy cores, bound threads and waiting streams", runs::in_check,
                    stalls_rows};

}  // namespace
}  // namespace bench

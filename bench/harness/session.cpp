#include "harness/session.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

namespace bench {
namespace {

constexpr double spin_us = 300;
constexpr double slow_peer_us = 20'000;
constexpr double slow_cbx_us = 100'000;
constexpr size_t least_repetitions = 9;

cbx_capabilities open_device() {
  cbx_capabilities device{};
  device.struct_size = sizeof device;
  require(cbx_device_capabilities(0, &device));
  if (device.backend == CBX_BACKEND_CUDA) {
    if (const cudaError_t status = cudaSetDevice(0); status != cudaSuccess) {
      throw std::runtime_error(
          text("the peers need a driver that serves CUDA %d, whose runtime this program holds: %s",
               CUDART_VERSION / 1000, cudaGetErrorString(status)));
    }
  }
  return device;
}

struct lane {
  const contender* who = nullptr;
  size_t repetitions = 0;
  std::vector<double> us = {};
  std::vector<double> return_us = {};
};

void run_once(const session& bench, lane& runner, bool checked) {
  const contender& who = *runner.who;
  if (who.prepare) {
    who.prepare();
  }
  if (checked && who.blank) {
    who.blank();
  }
  for (const double until = now_us() + spin_us; now_us() < until;) {
  }
  const double start = now_us();
  who.run();
  const double returned = now_us();
  bench.synchronize(who.stream);
  runner.us.push_back(now_us() - start);
  runner.return_us.push_back(returned - start);
  if (const size_t wrong = checked && who.count_wrong ? who.count_wrong() : 0; wrong != 0) {
    throw std::runtime_error(text("%s left %zu wrong bytes", who.name.c_str(), wrong));
  }
}

// Runs each lane once and decides how often it is timed. Quick rows are the noisy ones, so they get
// more repetitions.
void warm_up(const session& bench, std::vector<lane>& lanes) {
  double round_us = 0;
  for (lane& runner : lanes) {
    run_once(bench, runner, true);
    const double first_us = runner.us.front();
    if (!bench.full && !runner.who->ours && first_us > slow_peer_us) {
      runner.repetitions = 1;
      continue;
    }
    runner.us.clear();
    runner.return_us.clear();
    if (!bench.full && first_us > slow_cbx_us) {
      runner.repetitions = 3;
    } else {
      round_us += first_us + spin_us;
    }
  }
  const double budget_us = bench.full ? 300'000 : bench.gpu() ? 50'000 : 0;
  const auto affordable = static_cast<size_t>(budget_us / std::max(round_us, spin_us));
  const size_t usual = std::clamp<size_t>(affordable, least_repetitions, 101) | 1;
  for (lane& runner : lanes) {
    runner.repetitions = runner.repetitions != 0 ? runner.repetitions : usual;
  }
}

}  // namespace

double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples.at(samples.size() / 2);
}

session::session(bool whole_method)
    : full(whole_method), device(open_device()), buffers(gpu()), stream_(make_stream()) {
  require(cbx_warm_up(stream()));
}

std::shared_ptr<void> session::make_stream() const {
  if (!gpu()) {
    cbx_stream made = nullptr;
    require(cbx_stream_create(&made));
    return {made, cbx_stream_destroy};
  }
  cudaStream_t made = nullptr;
  require(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
  return {made, cudaStreamDestroy};
}

void session::synchronize(cbx_stream stream) const {
  if (gpu()) {
    require(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)));
  } else {
    require(cbx_stream_sync(stream));
  }
}

std::vector<timing> session::race(const std::vector<contender>& contenders) {
  const auto known = [&](const contender& who) {
    return reuse_peer_times && !who.ours && peer_times.contains(who.name);
  };
  std::vector<lane> lanes;
  for (const contender& who : contenders) {
    if (!known(who)) {
      lanes.push_back({&who});
    }
  }
  warm_up(*this, lanes);

  std::vector<lane*> unfinished;
  unsigned seed = 1;
  do {
    unfinished.clear();
    for (lane& runner : lanes) {
      if (runner.us.size() < runner.repetitions) {
        unfinished.push_back(&runner);
        // Shuffled, since each contender leaves the caches in its own state for the next.
        const size_t other = static_cast<size_t>(rand_r(&seed)) % unfinished.size();
        std::swap(unfinished.back(), unfinished[other]);
      }
    }
    for (lane* runner : unfinished) {
      run_once(*this, *runner, runner->who->ours && runner->us.size() + 1 == runner->repetitions);
    }
  } while (!unfinished.empty());

  std::vector<timing> times;
  auto runner = lanes.begin();
  for (const contender& who : contenders) {
    if (runner == lanes.end() || runner->who != &who) {
      times.push_back(peer_times.at(who.name));
      continue;
    }
    times.push_back(
        {who.name, who.ours, median(runner->us), median(runner->return_us), runner->us.size()});
    if (!who.ours) {
      peer_times[who.name] = times.back();
    }
    ++runner;
  }
  return times;
}

}  // namespace bench

// Continuous uploads beside a loop of compute-bound kernels on another stream.
#include <stdexcept>

#include "harness/copy_row.hpp"
#include "harness/kernels.hpp"
#include "harness/peers.hpp"

namespace bench {
namespace {

constexpr size_t rounds = 9;
// About 30 ms of work on an H100, and far from filling the driver's queue.
constexpr int launches = 100;

class compute_loop {
 public:
  explicit compute_loop(session& bench)
      : stream_(bench.make_stream()),
        sink_(bench.buffers.allocate(sizeof(float), CBX_SPACE_DEVICE)),
        multiprocessors_(bench.device.multiprocessors) {}

  void start() {
    auto* stream = static_cast<cudaStream_t>(stream_.get());
    require(cudaEventRecord(begin_.get(), stream));
    for (int launch = 0; launch < launches; ++launch) {
      require(launch_compute(multiprocessors_, reinterpret_cast<float*>(sink_.get()), stream));
    }
    require(cudaEventRecord(end_.get(), stream));
  }

  bool running() const { return cudaEventQuery(end_.get()) == cudaErrorNotReady; }

  double finish_us() const {
    float ms = 0;
    require(cudaEventSynchronize(end_.get()));
    require(cudaEventElapsedTime(&ms, begin_.get(), end_.get()));
    return ms * 1000.0;
  }

 private:
  static std::shared_ptr<CUevent_st> make_event() {
    cudaEvent_t event = nullptr;
    require(cudaEventCreate(&event));
    return {event, cudaEventDestroy};
  }

  std::shared_ptr<void> stream_;
  buffer sink_;
  unsigned multiprocessors_;
  std::shared_ptr<CUevent_st> begin_ = make_event();
  std::shared_ptr<CUevent_st> end_ = make_event();
};

struct samples {
  std::vector<double> compute_us;
  std::vector<double> copy_us;
  std::vector<double> return_us;
};

void copy_beside(const session& bench, compute_loop& compute, const contender& who, samples& into) {
  who.prepare();
  who.blank();
  compute.start();
  do {
    const double start = now_us();
    who.run();
    into.return_us.push_back(now_us() - start);
    bench.synchronize(who.stream);
    into.copy_us.push_back(now_us() - start);
  } while (compute.running());
  into.compute_us.push_back(compute.finish_us());
  if (who.count_wrong() != 0) {
    throw std::runtime_error(who.name + " left wrong bytes");
  }
}

void measure(session& bench, const shape& form, result& out) {
  if (!bench.gpu()) {
    out.skipped = "needs a GPU";
    return;
  }
  workload load(bench, form);
  out.count = form.count;
  out.bytes = load.bytes();
  const std::vector<contender> contenders{
      cbx_entry(bench, load, plain_call),
      cbx_entry(bench, load, {.name = "no kernel", .flags = CBX_FLAG_NO_KERNEL}),
      has_batch_call(bench) ? batch_peer(bench, load) : loop_peer(bench, load)};
  compute_loop compute(bench);
  std::vector<double> alone_us;
  std::vector<samples> beside(contenders.size());
  for (size_t round = 0; round < rounds; ++round) {
    compute.start();
    alone_us.push_back(compute.finish_us());
    for (size_t index = 0; index < contenders.size(); ++index) {
      copy_beside(bench, compute, contenders[index], beside[index]);
    }
  }
  for (size_t index = 0; index < contenders.size(); ++index) {
    const contender& who = contenders[index];
    const samples& seen = beside[index];
    out.timings.push_back(
        {who.name, who.ours, median(seen.copy_us), median(seen.return_us), seen.copy_us.size()});
    const double slowdown = 100 * (median(seen.compute_us) / median(alone_us) - 1);
    out.figures.push_back({"compute slowed by " + who.name, slowdown, "%"});
    if (who.ours) {
      out.expect_at_most(who.name + ": % slowdown", slowdown, 15);
    }
  }
}

std::vector<row> busy_rows() {
  const shape form{up_pinned, 4096, 4 * kib};
  return {{form.name(), [form](session& bench, result& out) { measure(bench, form, out); }}};
}

const family busy{"busy", "copies beside a GPU full of compute", runs::in_check, busy_rows};

}  // namespace
}  // namespace bench

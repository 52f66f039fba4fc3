// The program's own work, beside which copies are timed: a thread that keeps a stream full of
// kernels. It queues them in groups of about a millisecond, and times each group on the GPU.
#pragma once

#include <exception>
#include <mutex>
#include <thread>

#include "harness/session.hpp"

namespace bench {

struct compute_kind {
  const char* name;
  int rows;         // m of a bfloat16 product with n = k = 8,192; 0 for the kernel of short blocks
  size_t launches;  // in a group
  size_t queued;    // groups in the stream: enough that it stays full while the thread is held up
};

constexpr compute_kind prefill{"m=4096", 4096, 1, 12};  // bound by arithmetic
constexpr compute_kind decode{"m=32", 32, 20, 8};       // bound by the GPU's memory
constexpr compute_kind long_prefill{"m=8192", 8192, 1, 6};
constexpr compute_kind short_blocks{"short blocks", 0, 1, 2};

// Why this compute cannot run here, or "" if it can. The first product loads cuBLAS.
std::string why_no_compute(session& bench, const compute_kind& kind);

// Runs from its construction, which waits until the GPU's clock has settled, to its destruction.
class compute_loop {
 public:
  compute_loop(session& bench, const compute_kind& kind);

  // How many groups have finished. Throws what stopped the thread, if anything has.
  size_t finished() const;

  // The mean time of the finished groups from `first` on.
  double mean_us_from(size_t first) const;

 private:
  void keep_stream_full(const std::stop_token& stop, const compute_kind& kind,
                        const std::function<void(cudaStream_t)>& launch);

  std::shared_ptr<void> stream_;
  mutable std::mutex mutex_;
  std::vector<double> group_us_;
  std::exception_ptr failure_;
  std::jthread thread_;  // last, so that it stops before the rest is destroyed
};

}  // namespace bench

// Sparse pageable lists on the streams that ordinary programs use, and from many threads at once.
#include <algorithm>
#include <barrier>
#include <thread>

#include "harness/calls.hpp"
#include "harness/row.hpp"

namespace bench {
namespace {

constexpr size_t thread_count = 16;
constexpr size_t longest_list = 4096;

// Small chunks that each lie in a page of their own, as separately allocated objects do.
shape sparse_list(size_t count) {
  return {.way = up_pageable, .count = count, .size = 64, .host_pitch = 4 * kib};
}

void measure_streams(session& bench, result& out) {
  workload load(bench, sparse_list(longest_list));
  out.count = longest_list;
  out.bytes = load.bytes();
  std::vector<contender> contenders;
  for (const auto& [name, kind] : {std::pair{"non-blocking", stream_kind::non_blocking},
                                   {"blocking", stream_kind::blocking},
                                   {"legacy", stream_kind::legacy}}) {
    bench.use_stream(kind);
    for (contender& entry : cbx_entries(bench, load, {{.name = name}})) {
      contenders.push_back(std::move(entry));
    }
  }
  out.timings = race(bench, contenders, false);
}

void judge_streams(result& out) {
  out.expect_within(out.at("blocking"), "non-blocking", 1.2);
  out.expect_within(out.at("legacy"), "non-blocking", 1.2);
}

// Threads that each run their share of a job whenever it is asked for. They are started once, so
// that starting them is not timed.
class team {
 public:
  explicit team(const std::function<void(size_t)>& share) {
    for (size_t index = 0; index < thread_count; ++index) {
      threads_.emplace_back([this, share, index] {
        for (gate_.arrive_and_wait(); !ending_; gate_.arrive_and_wait()) {
          try {
            share(index);
          } catch (...) {
            failures_[index] = std::current_exception();
          }
          gate_.arrive_and_wait();
        }
      });
    }
  }

  ~team() {
    ending_ = true;
    gate_.arrive_and_wait();
  }

  void run() {
    gate_.arrive_and_wait();  // to start
    gate_.arrive_and_wait();  // until all have finished
    for (const std::exception_ptr& failure : failures_) {
      if (failure) {
        std::rethrow_exception(failure);
      }
    }
  }

 private:
  std::barrier<> gate_{thread_count + 1};
  bool ending_ = false;
  std::array<std::exception_ptr, thread_count> failures_;
  std::vector<std::jthread> threads_;
};

// The same lists, each sent and waited for on a blocking stream: by one thread, and by sixteen.
void measure_threads(session& bench, size_t count, result& out) {
  if (bench.reports_only) {
    out.skipped = "it has no reports";
    return;
  }
  const size_t lists_in_share = bench.on_host() ? 1 : longest_list / count;
  count = bench.on_host() ? 64 : count;
  workload load(bench, sparse_list(thread_count * lists_in_share * count));
  out.count = load.chunks().size();
  out.bytes = load.bytes();
  std::array<std::shared_ptr<void>, thread_count> streams;
  std::generate(streams.begin(), streams.end(), [&] { return bench.make_stream(true); });
  cbx_options options = bench.forced;
  options.struct_size = sizeof options;
  const auto send_share = [&](size_t share, cbx_stream stream) {
    for (size_t list = share * lists_in_share; list < (share + 1) * lists_in_share; ++list) {
      require(cbx_copy_bytes_ex(&load.chunks()[list * count], count, &options, stream));
      bench.synchronize(stream);
    }
  };
  team threads([&](size_t share) {
    if (bench.gpu()) {
      require(cudaSetDevice(0));
    }
    send_share(share, streams[share].get());
  });
  const auto send_all = [&] {
    for (size_t share = 0; share < thread_count; ++share) {
      send_share(share, streams[0].get());
    }
  };
  out.timings =
      race(bench, {load.entry("1 thread", true, streams[0].get(), send_all),
                   load.entry("16 threads", true, streams[0].get(), [&] { threads.run(); })});
}

row threads_row(size_t count) {
  return {"lists of " + sparse_list(count).name() + " from 16 threads",
          [count](session& bench, result& out) { measure_threads(bench, count, out); },
          [](result& out) { out.expect_within(out.at("16 threads"), "1 thread", 1 / 0.7); }};
}

std::vector<row> streams_rows() {
  return {{sparse_list(longest_list).name(), measure_streams, judge_streams},
          threads_row(256),
          threads_row(longest_list)};
}

const family ordinary_streams{"streams", "sparse pageable lists on ordinary streams",
                              runs::in_check, streams_rows};

}  // namespace
}  // namespace bench

// What all rows of one run share, and the method by which they are timed.
#pragma once

#include <map>

#include "harness/memory.hpp"

namespace bench {

// One way to do a row's work.
struct contender {
  std::string name;
  bool ours = false;                         // cbx rather than a peer
  cbx_stream stream = nullptr;               // synchronised inside the timed part
  std::function<void()> run = {};            // the timed call
  std::function<void()> prepare = {};        // optional: before each repetition, untimed
  std::function<void()> blank = {};          // optional: before each checked repetition
  std::function<size_t()> count_wrong = {};  // optional: after it; anything but zero is an error
};

struct timing {
  std::string name;
  bool ours = false;
  double us = 0;         // median, to the stream synchronised
  double return_us = 0;  // median, to the call's return
  size_t repetitions = 0;
  std::string routes = {};  // how cbx moved the bytes, where the row says
};

class session {
 public:
  explicit session(bool whole_method);

  bool gpu() const { return device.backend == CBX_BACKEND_CUDA; }
  cbx_stream stream() const { return stream_.get(); }
  cudaStream_t cuda_stream() const { return static_cast<cudaStream_t>(stream()); }
  std::shared_ptr<void> make_stream() const;
  void synchronize(cbx_stream stream) const;

  // Times the contenders, interleaved in a shuffled order, after a spin that lets cbx's workers
  // fall asleep. The first run of each is a warm-up and is checked, as is cbx's last. Unless
  // `full`, a peer that takes over 20 ms is timed once, and a call of cbx's over 100 ms three
  // times.
  std::vector<timing> race(const std::vector<contender>& contenders);

  const bool full;
  const cbx_capabilities device;
  memory buffers;

  // What the command line forces on copy rows.
  cbx_options forced{};
  bool with_peers = true;

  // When a row is repeated under other settings, its peers keep their first times, by name.
  std::map<std::string, timing> peer_times;
  bool reuse_peer_times = false;

 private:
  std::shared_ptr<void> stream_;
};

double median(std::vector<double> samples);

}  // namespace bench

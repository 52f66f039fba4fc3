// What all rows of one run share: the device, the builds of cbx, the stream and the memory.
#pragma once

#include <map>
#include <optional>

#include "harness/library.hpp"
#include "harness/memory.hpp"
#include "harness/request.hpp"

namespace bench {

// What was measured of one contender.
struct timing {
  std::string name;
  bool ours = false;
  double us = 0;         // median, to the stream synchronised
  double return_us = 0;  // median, to the call's return
  size_t repetitions = 0;
  std::optional<cbx_report> report = {};  // how cbx moved the bytes
  std::string beside = {};                // the compute that ran meanwhile, if any
  std::optional<double> slowdown = {};    // of that compute, in percent
};

enum class stream_kind { non_blocking, blocking, legacy };

class session {
 public:
  explicit session(const request& asked);

  // On the host back end times mean nothing, so rows shrink their workloads.
  bool on_host() const { return device.backend == CBX_BACKEND_HOST; }

  // Whether rows may call the CUDA runtime, which the peers, graphs and compute need.
  bool gpu() const { return !on_host() && !reports_only; }

  // The stream on which cbx and every peer run. Each row starts with the non-blocking one.
  cbx_stream stream() const { return stream_of(kind_); }
  cudaStream_t cuda_stream() const { return static_cast<cudaStream_t>(stream()); }
  void use_stream(stream_kind kind);

  // The blocking stream exists only once it has been used.
  cbx_stream stream_of(stream_kind kind) const;

  // Without the CUDA runtime every new stream is non-blocking.
  std::shared_ptr<void> make_stream(bool blocking = false) const;
  void synchronize(cbx_stream stream) const;

  const bool full;
  const bool with_peers;
  const bool reports_only;
  const std::vector<library> libraries;  // the linked build, then that of --against
  const cbx_capabilities device;
  memory buffers;

  // The order, route and flags that --with gives the linked build's copies.
  cbx_options forced{};

  // Goes back to no forced options and the non-blocking stream.
  void reset_options() noexcept;

  // Whether the row that is running has targets.
  bool judged = false;

  // When a row is repeated under other settings, its peers keep their first times on each stream.
  std::map<std::pair<std::string, cbx_stream>, timing> peer_times;
  bool reuse_peer_times = false;

 private:
  stream_kind kind_ = stream_kind::non_blocking;
  std::shared_ptr<void> non_blocking_;
  std::shared_ptr<void> blocking_;
};

}  // namespace bench

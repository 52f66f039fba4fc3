#include "harness/session.hpp"

#include <stdexcept>

namespace bench {
namespace {

std::vector<library> open_libraries(const std::string& against) {
  std::vector<library> all(1);
  if (!against.empty()) {
    all.push_back(load_library(against));
  }
  return all;
}

cbx_capabilities open_device(bool with_runtime) {
  cbx_capabilities device{};
  device.struct_size = sizeof device;
  require(cbx_device_capabilities(0, &device));
  if (device.backend == CBX_BACKEND_CUDA && with_runtime) {
    if (const cudaError_t status = cudaSetDevice(0); status != cudaSuccess) {
      throw std::runtime_error(
          text("the peers need a driver that serves CUDA %d, whose runtime this program holds: %s",
               CUDART_VERSION / 1000, cudaGetErrorString(status)));
    }
  }
  return device;
}

}  // namespace

session::session(const request& asked)
    : full(asked.full),
      with_peers(!asked.no_peers && !asked.reports),
      reports_only(asked.reports),
      libraries(open_libraries(asked.against)),
      device(open_device(!reports_only)),
      buffers(gpu(), !reports_only),
      non_blocking_(make_stream()) {
  for (const library& build : libraries) {
    // A stream of the host back end is known only to the build that made it.
    build.require(build.warm_up(on_host() ? nullptr : stream()));
  }
}

void session::use_stream(stream_kind kind) {
  if (kind == stream_kind::blocking && !blocking_) {
    blocking_ = make_stream(true);
  }
  kind_ = kind;
}

void session::reset_options() noexcept {
  forced = {};
  kind_ = stream_kind::non_blocking;
}

cbx_stream session::stream_of(stream_kind kind) const {
  if (kind == stream_kind::legacy) {
    return nullptr;
  }
  return (kind == stream_kind::blocking ? blocking_ : non_blocking_).get();
}

std::shared_ptr<void> session::make_stream(bool blocking) const {
  if (!gpu()) {
    cbx_stream made = nullptr;
    require(cbx_stream_create(&made));
    return {made, cbx_stream_destroy};
  }
  cudaStream_t made = nullptr;
  require(cudaStreamCreateWithFlags(&made, blocking ? cudaStreamDefault : cudaStreamNonBlocking));
  return {made, cudaStreamDestroy};
}

void session::synchronize(cbx_stream stream) const {
  if (gpu()) {
    require(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)));
  } else {
    require(cbx_stream_sync(stream));
  }
}

}  // namespace bench

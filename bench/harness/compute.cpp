#include "harness/compute.hpp"

#include <dlfcn.h>
#include <library_types.h>

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "harness/kernels.hpp"

namespace bench {
namespace {

// The GPU lowers its clock under a sustained load, mostly in the first moments.
constexpr double settling_us = 50'000;

// cuBLAS, loaded at run time so that the benchmark builds and runs without it, and the matrices.
class matrix_product {
 public:
  explicit matrix_product(const memory& buffers) {
    const std::string file = text("libcublas.so.%d", CUDART_VERSION / 1000);
    void* const cublas = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (cublas == nullptr) {
      why_not_ = text("no cuBLAS; put its folder on LD_LIBRARY_PATH (%s)", dlerror());
      return;
    }
    set_stream_ = reinterpret_cast<decltype(set_stream_)>(dlsym(cublas, "cublasSetStream_v2"));
    gemm_ = reinterpret_cast<decltype(gemm_)>(dlsym(cublas, "cublasGemmEx"));
    require_cublas(reinterpret_cast<int (*)(void**)>(dlsym(cublas, "cublasCreate_v2"))(&handle_));
    matrices_ = buffers.allocate(3 * elements * sizeof(uint16_t), CBX_SPACE_DEVICE);
    // Zeros would draw less power, and so run at a higher clock than real data.
    require(launch_fill_random(matrix(0), 2 * elements, nullptr));
    require(cudaStreamSynchronize(nullptr));
  }

  const std::string& why_not() const { return why_not_; }

  // As a linear layer does it: `rows` inputs times the transposed weights.
  void launch(int rows, cudaStream_t stream) const {
    // cublasOperation_t, cublasComputeType_t and cublasGemmAlgo_t.
    enum : int { as_stored = 0, transposed = 1, in_float = 68, default_algorithm = -1 };
    const float one = 1;
    const float zero = 0;
    require_cublas(set_stream_(handle_, stream));
    require_cublas(gemm_(handle_, transposed, as_stored, side, rows, side, &one, matrix(0),
                         CUDA_R_16BF, side, matrix(1), CUDA_R_16BF, side, &zero, matrix(2),
                         CUDA_R_16BF, side, in_float, default_algorithm));
  }

 private:
  static constexpr int side = 8192;
  static constexpr size_t elements = size_t{side} * side;

  static void require_cublas(int status) {
    if (status != 0) {
      throw std::runtime_error(text("cuBLAS returned status %d", status));
    }
  }

  uint16_t* matrix(size_t index) const {
    return reinterpret_cast<uint16_t*>(matrices_.get()) + index * elements;
  }

  int (*set_stream_)(void*, cudaStream_t) = nullptr;
  int (*gemm_)(void*, int, int, int, int, int, const void*, const void*, cudaDataType, int,
               const void*, cudaDataType, int, const void*, void*, cudaDataType, int, int,
               int) = nullptr;
  void* handle_ = nullptr;
  buffer matrices_;
  std::string why_not_;
};

// Never destroyed: at exit the CUDA runtime may already be gone.
const matrix_product& shared_product(const session& bench) {
  static const auto* const product = new matrix_product(bench.buffers);
  return *product;
}

std::shared_ptr<CUevent_st> make_event() {
  cudaEvent_t event = nullptr;
  require(cudaEventCreate(&event));
  return {event, cudaEventDestroy};
}

}  // namespace

std::string why_no_compute(session& bench, const compute_kind& kind) {
  return kind.rows == 0 ? "" : shared_product(bench).why_not();
}

compute_loop::compute_loop(session& bench, const compute_kind& kind)
    : stream_(bench.make_stream()) {
  const auto launch = [&bench, rows = kind.rows](cudaStream_t stream) {
    if (rows == 0) {
      require(launch_short_blocks(bench.device.multiprocessors, stream));
    } else {
      shared_product(bench).launch(rows, stream);
    }
  };
  thread_ = std::jthread([this, kind, launch](const std::stop_token& stop) {
    try {
      keep_stream_full(stop, kind, launch);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
    cudaStreamSynchronize(static_cast<cudaStream_t>(stream_.get()));
  });
  while (finished() == 0) {  // The first launch loads the kernel.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(settling_us));
}

void compute_loop::keep_stream_full(const std::stop_token& stop, const compute_kind& kind,
                                    const std::function<void(cudaStream_t)>& launch) {
  require(cudaSetDevice(0));
  auto* const stream = static_cast<cudaStream_t>(stream_.get());
  std::vector<std::shared_ptr<CUevent_st>> events(kind.queued + 1);
  std::generate(events.begin(), events.end(), make_event);
  const auto event_before = [&](size_t group) { return events[group % events.size()].get(); };
  require(cudaEventRecord(event_before(0), stream));
  for (size_t queued = 0, done = 0; !stop.stop_requested(); ++done) {
    while (queued < done + kind.queued) {
      for (size_t count = 0; count < kind.launches; ++count) {
        launch(stream);
      }
      require(cudaEventRecord(event_before(++queued), stream));
    }
    float ms = 0;
    require(cudaEventSynchronize(event_before(done + 1)));
    require(cudaEventElapsedTime(&ms, event_before(done), event_before(done + 1)));
    const std::lock_guard lock(mutex_);
    group_us_.push_back(1000.0 * ms);
  }
}

size_t compute_loop::finished() const {
  const std::lock_guard lock(mutex_);
  if (failure_) {
    std::rethrow_exception(failure_);
  }
  return group_us_.size();
}

double compute_loop::mean_us_from(size_t first) const {
  const std::lock_guard lock(mutex_);
  return std::accumulate(group_us_.begin() + static_cast<ptrdiff_t>(first), group_us_.end(), 0.0) /
         static_cast<double>(group_us_.size() - first);
}

}  // namespace bench

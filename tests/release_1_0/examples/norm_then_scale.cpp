// A small library over cuBLAS whose scalars take any of the three pointer modes, and a program that
// uses it on many streams at once. Each norm passes through pageable host memory on its way to the
// scaling, and the calling thread never waits: all is queued while the streams are held up.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <atomic>
#include <cbx/cbx.hpp>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <thread>
#include <vector>

namespace {

using vector = cbx::view<double, cbx::space::device>;

template <class Status>
void require(Status status) {
  if (status != Status{}) {
    throw std::runtime_error("CUDA or cuBLAS failed with " + std::to_string(status));
  }
}

// The library. cuBLAS stays in its device mode, and cbx gives each call scalars of its own.
class blas {
 public:
  blas() {
    cublasHandle_t made = nullptr;
    require(cublasCreate(&made));
    handle_.reset(made);
    require(cublasSetStream(made, stream()));
    require(cublasSetPointerMode(made, CUBLAS_POINTER_MODE_DEVICE));
  }

  [[nodiscard]] cudaStream_t stream() const { return static_cast<cudaStream_t>(stream_.get()); }

  void norm(vector x, double* result, cbx::pointer_mode mode) const {
    cbx::mapping scalars({cbx::map_from(result, 1, mode)}, stream_);
    require(cublasDnrm2(handle_.get(), static_cast<int>(x.size()), x.data(), 1,
                        scalars.address<double>(0)));
    scalars.unmap();
  }

  void scale(vector x, const double* alpha, cbx::pointer_mode mode) const {
    cbx::mapping scalars({cbx::map_to(alpha, 1, mode)}, stream_);
    require(cublasDscal(handle_.get(), static_cast<int>(x.size()), scalars.address<double>(0),
                        x.data(), 1));
    scalars.unmap();
  }

 private:
  cbx::stream stream_;
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> handle_{nullptr, cublasDestroy};
};

constexpr std::size_t length = 10'000;

struct job {
  blas library;
  cbx::buffer<double, cbx::space::device> x{length};
  double scalar = 0;  // pageable

  void fill(double value) {
    const std::vector<double> values(length, value);
    cbx::copy(x, cbx::pageable_view(values), library.stream());
  }

  // x = x / |x|, with the reciprocal taken on the host, in stream order.
  void normalise() {
    const cudaHostFn_t invert = [](void* norm) {
      *static_cast<double*>(norm) = 1 / *static_cast<double*>(norm);
    };
    library.norm(x, &scalar, cbx::pointer_mode::deferred);
    require(cudaLaunchHostFunc(library.stream(), invert, &scalar));
    library.scale(x, &scalar, cbx::pointer_mode::deferred);
  }
};

// Holds streams up until it is opened, or for five seconds.
class gate {
 public:
  gate() {
    require(cudaLaunchHostFunc(static_cast<cudaStream_t>(stream_.get()), stand, this));
    passed_.record(stream_);
  }
  gate(const gate&) = delete;
  gate& operator=(const gate&) = delete;
  ~gate() {
    open_ = true;
    cbx_stream_sync(stream_.get());
  }

  void hold(cbx::stream_ref held) const { held.wait(passed_); }
  [[nodiscard]] bool is_closed() const { return !passed_.done(); }

 private:
  static void stand(void* self) {
    for (int waited = 0; waited < 5000 && !static_cast<gate*>(self)->open_; ++waited) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  std::atomic<bool> open_{false};
  cbx::stream stream_;
  cbx::event passed_;
};

}  // namespace

int main() try {
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("skipped: no GPU");
    return 77;
  }
  std::vector<job> jobs(16);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    // Once beforehand, since cuBLAS waits while it loads its kernels.
    jobs[i].fill(1);
    jobs[i].normalise();
    jobs[i].fill(static_cast<double>(i + 1));
    require(cudaStreamSynchronize(jobs[i].library.stream()));
  }

  bool waited = false;
  {
    const gate held;
    for (job& one : jobs) {
      held.hold(one.library.stream());
      one.normalise();
    }
    waited = !held.is_closed();
  }

  int wrong = 0;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    double norm = 0;
    jobs[i].library.norm(jobs[i].x, &norm, cbx::pointer_mode::host);  // filled on return
    const double first_norm = static_cast<double>(i + 1) * std::sqrt(double{length});
    wrong +=
        std::abs(norm - 1) < 1e-12 && std::abs(jobs[i].scalar * first_norm - 1) < 1e-12 ? 0 : 1;
  }
  std::printf("%zu streams, %d wrong; the calling thread %s\n", jobs.size(), wrong,
              waited ? "waited" : "never waited");
  return wrong == 0 && !waited ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}

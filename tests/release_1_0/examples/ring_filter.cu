// Streams audio through a low-pass filter on the GPU, one block of samples for each command, and
// checks every sample against the CPU.
//
//   nvcc -std=c++17 -arch=native ring_filter.cu $(pkg-config --cflags --libs cbx)
#include <algorithm>
#include <array>
#include <cbx/cpp/ring.hpp>
#include <cbx/ring.cuh>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <thread>
#include <vector>

namespace {

constexpr unsigned block_size = 256;
constexpr unsigned tap_count = 64;
constexpr unsigned filter_block = 256;  // the opcode
using samples = std::array<float, block_size>;

// A Hann window that sums to one.
__host__ __device__ float tap(unsigned k) {
  return (1 - cosf(6.2831853F * (k + 0.5F) / tap_count)) / tap_count;
}

// The end of the block before. It is in global memory, since the kernel ends when the ring parks.
__device__ float history[tap_count];

struct low_pass {
  __device__ std::uint32_t operator()(cbx::ring_call& call) const {
    if (call.opcode() != filter_block) {
      return cbx::ring_outcome::unknown_opcode;
    }
    if (call.size() != sizeof(samples) || call.threads() != block_size) {
      return cbx::ring_outcome::bad_payload;
    }
    auto* const out = static_cast<float*>(call.reply(sizeof(samples)));
    if (out == nullptr) {
      return cbx::ring_outcome::result_too_long;
    }

    __shared__ float taps[tap_count];
    __shared__ float window[tap_count + block_size];
    const unsigned n = call.thread();
    window[tap_count + n] = static_cast<const float*>(call.payload())[n];
    if (n < tap_count) {
      taps[n] = tap(n);
      window[n] = history[n];
    }
    call.sync();

    float sum = 0;
    for (unsigned k = 0; k < tap_count; ++k) {
      sum += taps[k] * window[tap_count + n - k];
    }
    out[n] = sum;
    if (n < tap_count) {
      history[n] = window[block_size + n];
    }
    return cbx::ring_outcome::done;
  }
};

__global__ void serve(void* port) { cbx::serve_ring(port, low_pass{}); }

std::int32_t launch(void* port, std::uint32_t threads, cbx_stream stream, void* /*user_data*/) {
  void* arguments[] = {&port};
  return cudaLaunchKernel(serve, 1, threads, arguments, 0, static_cast<cudaStream_t>(stream));
}

float filter_on_cpu(const std::vector<float>& input, std::size_t n) {
  float sum = 0;
  for (unsigned k = 0; k < tap_count && k <= n; ++k) {
    sum += tap(k) * input[n - k];
  }
  return sum;
}

}  // namespace

int main() try {
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("skipped: no GPU");
    return 77;
  }
  cbx_ring_options options{};
  options.launch = launch;
  options.threads = block_size;
  cbx::ring ring(options);

  constexpr unsigned blocks = 500;
  std::vector<float> input(blocks * block_size);
  for (std::size_t n = 0; n < input.size(); ++n) {
    input[n] = std::sin(0.01F * n) + 0.5F * std::sin(1.3F * n);
  }

  unsigned wrong = 0;
  std::vector<double> us;
  for (unsigned block = 0; block < blocks; ++block) {
    if (block == blocks / 2) {
      // A gap in the stream. The ring parks, and the next push wakes it.
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    const auto start = std::chrono::steady_clock::now();
    ring.push({&input[block * block_size], sizeof(samples), filter_block, 0, block_size,
               sizeof(samples)});
    const auto output = ring.wait<samples>(std::chrono::seconds(5));
    const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    us.push_back(took.count());

    for (unsigned n = 0; n < block_size; ++n) {
      wrong += !(std::abs(output[n] - filter_on_cpu(input, block * block_size + n)) < 1e-4F);
    }
  }
  std::sort(us.begin(), us.end());
  std::printf("%u blocks of %u samples, %.1f us each (median), %u wrong samples\n", blocks,
              block_size, us[blocks / 2], wrong);
  return wrong == 0 ? 0 : 1;
} catch (const cbx::error& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}

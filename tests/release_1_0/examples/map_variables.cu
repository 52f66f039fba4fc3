// What an offload runtime does for
//
//   #pragma omp target map(to: weights, x) map(tofrom: y) map(from: checksum) firstprivate(n)
//
// One upload carries the small variables and a table of their addresses; one download brings the
// results back.
#include <cuda_runtime.h>

#include <cbx/cbx.hpp>
#include <cstdio>
#include <numeric>
#include <vector>

namespace {

enum { at_n, at_weights, at_x, at_y, at_checksum };

// One block. A by-value variable is its table entry; the others are reached through theirs.
__global__ void region(void* const* table) {
  const auto n = reinterpret_cast<std::uintptr_t>(table[at_n]);
  const auto* const weights = static_cast<const int*>(table[at_weights]);
  const auto* const x = static_cast<const int*>(table[at_x]);
  auto* const y = static_cast<int*>(table[at_y]);
  auto* const checksum = static_cast<int*>(table[at_checksum]);
  if (threadIdx.x == 0) {
    *checksum = 0;
  }
  __syncthreads();
  for (std::size_t i = threadIdx.x; i < n; i += blockDim.x) {
    y[i] = weights[0] * x[i] + weights[1] * y[i];
    atomicAdd(checksum, y[i]);
  }
}

// A kernel can also take views, and index those whose space it can use.
__global__ void negate(cbx::view<int, cbx::space::device> numbers) {
  for (std::size_t i = threadIdx.x; i < numbers.size(); i += blockDim.x) {
    numbers[i] = -numbers[i];
  }
}

}  // namespace

int main() try {
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("skipped: no GPU");
    return 77;
  }
  const std::size_t n = 1000;
  const int weights[2] = {2, 3};
  std::vector<int> x(n);
  std::vector<int> y(n, 1);
  std::iota(x.begin(), x.end(), 0);
  int checksum = 0;

  const cbx::stream stream;
  const auto launch_in = static_cast<cudaStream_t>(stream.get());
  cbx::mapping mapped({cbx::map_value(n), cbx::map_to(weights), cbx::map_to(x.data(), n),
                       cbx::map_tofrom(y.data(), n), cbx::map_from(checksum)},
                      stream, cbx::with_table::yes);
  region<<<1, 256, 0, launch_in>>>(mapped.table());
  negate<<<1, 256, 0, launch_in>>>({mapped.address<int>(at_y), n, stream.device()});
  mapped.unmap();

  int wrong = 0;
  int expected_checksum = 0;
  for (std::size_t i = 0; i < n; ++i) {
    wrong += y[i] != -(2 * x[i] + 3);
    expected_checksum += 2 * x[i] + 3;
  }
  std::printf("checksum %d (expected %d), %d wrong elements\n", checksum, expected_checksum, wrong);
  return wrong == 0 && checksum == expected_checksum ? 0 : 1;
} catch (const cbx::error& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}

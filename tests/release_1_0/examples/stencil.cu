// Heat on a periodic cube, by a seven-point stencil, checked against the CPU. At each step one plan
// packs the six faces into pinned memory, where MPI would send them to the neighbours, and another
// unpacks them into the halos. With no GPU it runs on cbx's host back end.
//
//   nvcc -std=c++17 -arch=native stencil.cu $(pkg-config --cflags --libs cbx)
#include <cbx/cbx.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int n = 40;        // cells along an edge
constexpr int wide = n + 2;  // with the halo
constexpr int cells = n * n * n;
constexpr int steps = 20;
constexpr std::ptrdiff_t cell = sizeof(double);
constexpr std::ptrdiff_t pitch[3] = {cell, cell* wide, cell* wide* wide};

void check(cbx_status status) {
  if (status != CBX_OK) {
    std::fprintf(stderr, "%s\n", cbx_last_error());
    std::exit(status == CBX_ERROR_NO_DEVICE ? 77 : EXIT_FAILURE);
  }
}

double* allocate(int count, std::uint32_t space) {
  void* memory = nullptr;
  check(cbx_alloc(count * sizeof(double), space, &memory));
  return static_cast<double*>(memory);
}

__host__ __device__ void relax(double* next, const double* now, int i) {
  const int at = (i / (n * n) + 1) * wide * wide + (i / n % n + 1) * wide + i % n + 1;
  next[at] = 0.4 * now[at] + 0.1 * (now[at - 1] + now[at + 1] + now[at - wide] + now[at + wide] +
                                    now[at - wide * wide] + now[at + wide * wide]);
}

__global__ void relax_all(double* next, const double* now) {
  if (const int i = blockIdx.x * blockDim.x + threadIdx.x; i < cells) {
    relax(next, now, i);
  }
}

// The cells of a grid, without the halo.
cbx_view interior(double* grid) {
  return {grid + wide * wide + wide + 1, cell, 3, {n, n, n}, {pitch[0], pitch[1], pitch[2]}};
}

// One layer across an axis: 0 to n - 1 are cells, -1 and n the halo.
cbx_view layer(double* grid, int axis, int position) {
  char* const first = static_cast<char*>(interior(grid).data) + position * pitch[axis];
  return {first, cell, 2, {n, n}, {pitch[axis == 0 ? 1 : 0], pitch[axis == 2 ? 1 : 2]}};
}

struct exchange {
  cbx_plan* pack = nullptr;
  cbx_plan* unpack = nullptr;
};

exchange plan_exchange(double* grid, double* messages, cbx_stream stream) {
  cbx_view faces[6];
  cbx_view halos[6];
  cbx_view packed[6];
  for (int i = 0; i < 6; ++i) {
    const bool low = i % 2 == 0;
    faces[i] = layer(grid, i / 2, low ? 0 : n - 1);
    halos[i] = layer(grid, i / 2, low ? n : -1);  // periodic: the cube is its own neighbour
    packed[i] = {messages + i * n * n, cell, 2, {n, n}, {cell, cell * n}};
  }
  exchange plans;
  check(cbx_plan_create_strided(packed, faces, 6, nullptr, stream, &plans.pack));
  check(cbx_plan_create_strided(halos, packed, 6, nullptr, stream, &plans.unpack));
  return plans;
}

// The same physics with no halo, by wrapping the indices.
std::vector<double> solve_on_cpu(std::vector<double> now) {
  std::vector<double> next(cells);
  for (int step = 0; step < steps; ++step, now.swap(next)) {
    for (int i = 0; i < cells; ++i) {
      const auto at = [&](int x, int y, int z) {
        return now[(i / (n * n) + n + z) % n * n * n + (i / n + n + y) % n * n + (i + n + x) % n];
      };
      next[i] = 0.4 * now[i] + 0.1 * (at(-1, 0, 0) + at(1, 0, 0) + at(0, -1, 0) + at(0, 1, 0) +
                                      at(0, 0, -1) + at(0, 0, 1));
    }
  }
  return now;
}

}  // namespace

int main() {
  cbx_capabilities device{};
  device.struct_size = sizeof device;
  check(cbx_device_capabilities(0, &device));
  cbx_stream stream = nullptr;
  check(cbx_stream_create(&stream));

  double* const messages = allocate(6 * n * n, CBX_SPACE_PINNED);
  double* grids[2];
  exchange exchanges[2];
  for (int i = 0; i < 2; ++i) {
    grids[i] = allocate(wide * wide * wide, CBX_SPACE_DEVICE);
    exchanges[i] = plan_exchange(grids[i], messages, stream);
  }

  std::vector<double> heat(cells);
  for (int i = 0; i < cells; ++i) {
    heat[i] = std::sin(0.37 * i) + i % 11;
  }
  const std::vector<double> expected = solve_on_cpu(heat);
  const cbx_view on_host{heat.data(), cell, 3, {n, n, n}, {cell, cell * n, cell * n * n}};
  const cbx_view first = interior(grids[0]);
  check(cbx_copy_strided(&first, &on_host, 1, nullptr, stream));

  for (int step = 0; step < steps; ++step) {
    const int now = step % 2;
    check(cbx_plan_launch(exchanges[now].pack, nullptr, stream));
    check(cbx_stream_sync(stream));  // here the messages would be sent and received
    check(cbx_plan_launch(exchanges[now].unpack, nullptr, stream));
    if (device.backend == CBX_BACKEND_CUDA) {
      relax_all<<<(cells + 255) / 256, 256, 0, static_cast<cudaStream_t>(stream)>>>(grids[1 - now],
                                                                                    grids[now]);
    } else {
      for (int i = 0; i < cells; ++i) {
        relax(grids[1 - now], grids[now], i);
      }
    }
  }

  const cbx_view last = interior(grids[steps % 2]);
  check(cbx_copy_strided(&on_host, &last, 1, nullptr, stream));
  int wrong = 0;
  for (int i = 0; i < cells; ++i) {
    wrong += std::abs(heat[i] - expected[i]) < 1e-12 ? 0 : 1;
  }
  std::printf("%d steps on %s: %d of %d cells differ from the CPU's\n", steps, device.name, wrong,
              cells);

  for (int i = 0; i < 2; ++i) {
    check(cbx_plan_destroy(exchanges[i].pack));
    check(cbx_plan_destroy(exchanges[i].unpack));
    check(cbx_free(grids[i]));
  }
  check(cbx_free(messages));
  check(cbx_stream_destroy(stream));
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

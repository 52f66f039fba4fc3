// A program on the CUDA runtime, which prints digests of what it copies. Given an argument, it
// leaves out what upsets NVIDIA's tools: kernels that spin, and a copy that must fail.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

constexpr size_t width = 32768;
constexpr size_t height = 1024;
constexpr size_t size = width * height;

#define CHECK(call)                                                 \
  if (const cudaError_t status = call; status != cudaSuccess) {     \
    std::fprintf(stderr, #call ": %s\n", cudaGetErrorName(status)); \
    std::exit(1);                                                   \
  }

__global__ void mix(char* bytes, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    bytes[i] = static_cast<char>(bytes[i] * 5 + i / 7);
  }
}

// Gives up after about ten seconds.
__global__ void spin(const volatile char* flag, char wanted, int* late) {
  for (const long long start = clock64(); *flag != wanted;) {
    if (clock64() - start > 20'000'000'000) {
      *late = 1;
      return;
    }
  }
}

std::vector<char> host(size, 1);
char* device;
char* pinned;

void show(const char* name) {
  std::printf("%s %zx\n", name, std::hash<std::string_view>()({host.data(), size}));
}

void mix_all() { mix<<<256, 256>>>(device, 2 * size); }

void large_copies() {
  CHECK(cudaMemcpy(device, host.data(), size, cudaMemcpyHostToDevice));
  mix_all();
  CHECK(cudaMemcpy(host.data(), device + 1, size, cudaMemcpyDefault));
  show("1-D");
  mix_all();
  CHECK(cudaMemcpyAsync(device + 3, host.data(), size, cudaMemcpyDefault));
  mix_all();
  CHECK(cudaMemcpyAsync(host.data(), device, size, cudaMemcpyDeviceToHost));
  show("asynchronous");
  CHECK(
      cudaMemcpy2D(device, width + 512, host.data(), width, width, height, cudaMemcpyHostToDevice));
  mix_all();
  CHECK(cudaMemcpy2DAsync(host.data(), 4096, device, 4096, 4000, size / 4096,
                          cudaMemcpyDeviceToHost));
  show("2-D");

  cudaMemcpy3DParms volume{};
  volume.srcPtr = make_cudaPitchedPtr(host.data(), width, width, height / 4);
  volume.dstPtr = make_cudaPitchedPtr(device, width + 64, width, height / 4 + 2);
  volume.dstPos = make_cudaPos(32, 1, 1);
  volume.extent = make_cudaExtent(width, height / 4, 4);
  volume.kind = cudaMemcpyDefault;
  CHECK(cudaMemcpy3DAsync(&volume));
  mix_all();
  std::swap(volume.srcPtr, volume.dstPtr);
  std::swap(volume.srcPos, volume.dstPos);
  CHECK(cudaMemcpy3D(&volume));
  show("3-D");

  cudaArray_t array = nullptr;
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<char>();
  CHECK(cudaMallocArray(&array, &format, width, height));
  CHECK(cudaMemcpy2DToArray(array, 0, 0, host.data(), width, width, height, cudaMemcpyDefault));
  CHECK(
      cudaMemcpy2DFromArray(host.data(), width, array, 1, 0, width - 1, height, cudaMemcpyDefault));
  show("array");
}

[[gnu::noinline]] void small_copies() {
  for (size_t i = 0; i < 100; ++i) {
    CHECK(cudaMemcpy(device + 100 * i, &host[1000 * i], 50, cudaMemcpyHostToDevice));
  }
}

void batch_upload([[maybe_unused]] cudaStream_t stream, [[maybe_unused]] unsigned flags) {
#if CUDART_VERSION >= 13000
  std::vector<void*> dsts;
  std::vector<const void*> srcs;
  for (size_t i = 0; i < 256; ++i) {
    dsts.push_back(device + i * 8192);
    srcs.push_back(pinned + i * 4096);
  }
  const std::vector<size_t> sizes(dsts.size(), 4096);
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  attributes.flags = flags;
  CHECK(cudaMemcpyBatchAsync(dsts.data(), srcs.data(), sizes.data(), dsts.size(), attributes,
                             stream));
#else
  CHECK(cudaMemcpyAsync(device, pinned, 4096, cudaMemcpyDefault, stream));
#endif
}

// A kernel waits for the first byte of a copy, in one thread or in all that the GPU has room for.
void spinning_kernels() {
  cudaStream_t spinning = nullptr;
  cudaStream_t copying = nullptr;
  int* late = nullptr;
  int multiprocessors = 0;
  CHECK(cudaStreamCreateWithFlags(&spinning, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&copying, cudaStreamNonBlocking));
  CHECK(cudaMallocHost(&late, sizeof *late));
  CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  *late = 0;
  CHECK(cudaMemset(device, 0, 1));
  CHECK(cudaDeviceSynchronize());
  const auto beside_spinning = [&](const char* name, bool full, const auto& copy) {
    pinned[0] = ++host[0];
    spin<<<full ? 2 * multiprocessors : 1, full ? 1024 : 1, 0, spinning>>>(device, host[0], late);
    copy();
    CHECK(cudaDeviceSynchronize());
    std::printf("%s\n", name);
    CHECK(*late == 0 ? cudaSuccess : cudaErrorLaunchTimeout);
  };
  beside_spinning("first copy", true, [&] {
    CHECK(cudaMemcpyAsync(device, host.data(), size, cudaMemcpyDefault, copying));
  });
  beside_spinning("2-D copy", true, [&] {
    CHECK(cudaMemcpy2DAsync(device, 4096, host.data(), 8192, 4096, size / 8192, cudaMemcpyDefault,
                            copying));
  });
  beside_spinning("first batch", true, [&] { batch_upload(copying, 0); });
  batch_upload(copying, 0);
  CHECK(cudaDeviceSynchronize());
  beside_spinning("later batch", false, [&] { batch_upload(copying, 0); });
  beside_spinning("overlapping batch", true, [&] { batch_upload(copying, 1); });
  beside_spinning("later copy", true, [&] {
    CHECK(cudaMemcpyAsync(device, host.data(), size, cudaMemcpyDefault, copying));
  });
}

int main(int argc, char** /*argv*/) {
  CHECK(cudaMalloc(&device, 2 * size));
  CHECK(cudaMallocHost(&pinned, size));
  CHECK(cudaMemset(device, 0, 2 * size));
  std::fill(pinned, pinned + size, 9);
  if (argc == 1) {
    spinning_kernels();
    std::printf("overrun %d\n",
                cudaMemcpy(device + size + 1, host.data(), size, cudaMemcpyDefault));
    std::printf("last error %d\n", cudaGetLastError());
  }
  CHECK(cudaMemcpy(device + size, host.data(), size, cudaMemcpyDefault));
  large_copies();
  small_copies();
  CHECK(cudaDeviceSynchronize());
  batch_upload(cudaStreamPerThread, 0);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(host.data(), device, size, cudaMemcpyDefault));
  show("all");
}

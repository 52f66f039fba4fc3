#include "preload/rig.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string_view>

namespace program {
namespace {

constexpr std::size_t largest_buffer = 8 * mib;

CUdeviceptr new_pinned(std::size_t size) {
  void* made = nullptr;
  MUST(cuMemHostAlloc, 2020, &made, size, CU_MEMHOSTALLOC_PORTABLE);
  return reinterpret_cast<CUdeviceptr>(made);
}

CUdeviceptr new_mapped(std::size_t size) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUdeviceptr at = 0;
  MUST(cuMemAddressReserve, 10020, &at, size + 2 * mib, 0, 0, 0);
  for (std::size_t offset = 0; offset < size; offset += 2 * mib) {
    CUmemGenericAllocationHandle handle = 0;
    MUST(cuMemCreate, 10020, &handle, 2 * mib, &properties, 0);
    MUST(cuMemMap, 10020, at + offset, 2 * mib, 0, handle, 0);
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  MUST(cuMemSetAccess, 10020, at, size, &access, 1);
  return at;
}

CUdeviceptr new_pooled(std::size_t size) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemoryPool pool = nullptr;
  CUdeviceptr at = 0;
  MUST(cuMemPoolCreate, 11020, &pool, &properties);
  MUST(cuMemAllocFromPoolAsync, 11020, &at, size, pool, nullptr);
  return at;
}

CUdeviceptr allocate(memory kind, std::size_t size) {
  CUdeviceptr at = 0;
  int devices = 0;
  CUcontext other = nullptr;
  const unsigned on = 1;
  switch (kind) {
    case memory::pageable:
    case memory::ends_pinned:
      at = reinterpret_cast<CUdeviceptr>(
          mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
      if (kind == memory::ends_pinned) {
        MUST(cuMemHostRegister, 6050, bytes_at(at + size - 2 * mib), 2 * mib, 0);
      }
      return at;
    case memory::pinned:
      return new_pinned(size);
    case memory::pool:
      return new_pooled(size);
    case memory::mapped:
      return new_mapped(size);
    case memory::managed:
      MUST(cuMemAllocManaged, 6000, &at, size, CU_MEM_ATTACH_GLOBAL);
      return at;
    case memory::other_device:
      MUST(cuDeviceGetCount, 2000, &devices);
      MUST(cuDevicePrimaryCtxRetain, 7000, &other, devices - 1);
      MUST(cuCtxPushCurrent, 4000, other);
      MUST(cuMemAlloc, 3020, &at, size);
      MUST(cuCtxPopCurrent, 4000, nullptr);
      return at;
    default:
      MUST(cuMemAlloc, 3020, &at, size);
      if (kind == memory::synchronous) {
        MUST(cuPointerSetAttribute, 6000, &on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, at);
      }
      return at;
  }
}

// A context's memory ends with it, so each has its own.
CUdeviceptr bounce_buffer() {
  static thread_local std::pair<unsigned long long, CUdeviceptr> kept;
  unsigned long long id = 0;
  MUST(cuCtxGetId, 12000, nullptr, &id);
  if (kept.second == 0 || kept.first != id) {
    kept = {id, new_pinned(largest_buffer)};
  }
  return kept.second;
}

void bounce(CUdeviceptr dst, CUdeviceptr src, std::size_t size) {
  MUST(cuMemcpyAsync, 4000, dst, src, size, CU_STREAM_PER_THREAD);
  MUST(cuStreamSynchronize, 2000, CU_STREAM_PER_THREAD);
}

// Measures how long the thread that made it runs or sleeps, and leaves out its waits for a CPU.
class thread_watch {
 public:
  thread_watch() {
    pthread_getcpuclockid(pthread_self(), &clock_);
    start_ = time_run();
  }

  std::chrono::nanoseconds tick() {
    constexpr std::chrono::milliseconds interval(1);
    std::this_thread::sleep_for(interval);
    std::string line;
    std::getline(std::ifstream(status_), line);
    start_ -= line.find(") R ") == std::string::npos ? interval : interval.zero();
    return time_run() - start_;
  }

 private:
  [[nodiscard]] std::chrono::nanoseconds time_run() const {
    timespec time{};
    clock_gettime(clock_, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }

  std::string status_ = "/proc/self/task/" + std::to_string(gettid()) + "/stat";
  clockid_t clock_{};
  std::chrono::nanoseconds start_;
};

}  // namespace

void expect(bool condition, const std::string& what) {
  if (!condition) {
    std::fflush(stdout);
    std::fprintf(stderr, "failed: %s\n", what.c_str());
    std::_Exit(1);
  }
}

int driver_version() {
  int version = 0;
  cuDriverGetVersion(&version);
  return version;
}

void* driver_symbol(const char* symbol) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return dlsym(library, symbol);
}

// As the runtime does, this asks the first cuGetProcAddress for a second.
void* proc_address(const char* name, int version, bool per_thread) {
  static void* const lookup = [] {
    void* second = nullptr;
    reinterpret_cast<PFN_cuGetProcAddress_v12000>(driver_symbol("cuGetProcAddress_v2"))(
        "cuGetProcAddress", &second, 12000, 0, nullptr);
    return second;
  }();
  void* found = nullptr;
  reinterpret_cast<PFN_cuGetProcAddress_v12000>(lookup)(
      name, &found, version, per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0,
      nullptr);
  expect(found != nullptr, std::string("the driver has ") + name);
  return found;
}

CUcontext enter_context() {
  CUcontext context = nullptr;
  expect(cuInit(0) == CUDA_SUCCESS, "cuInit");
  MUST(cuDevicePrimaryCtxRetain, 7000, &context, 0);
  MUST(cuCtxSetCurrent, 4000, context);
  return context;
}

CUstream new_stream(bool blocking) {
  CUstream made = nullptr;
  MUST(cuStreamCreate, 2000, &made, blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
  return made;
}

buffer::buffer(memory kind, std::size_t size, std::uint64_t seed)
    : kind(kind), size(size), at(allocate(kind, size)) {
  expect(size <= largest_buffer, "the buffer fits the bounce buffer");
  const CUdeviceptr filled = on_host() ? at : bounce_buffer();
  for (std::uint64_t& word : std::span(reinterpret_cast<std::uint64_t*>(filled), size / 8)) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    word = seed ^ (seed >> 29);
  }
  if (!on_host()) {
    bounce(at, filled, size);
  }
}

std::span<const unsigned char> buffer::contents() const {
  if (!on_host()) {
    bounce(bounce_buffer(), at, size);
  }
  return {bytes_at(on_host() ? at : bounce_buffer()), size};
}

std::uint64_t buffer::hash() const {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(contents().data()), size});
}

gate::gate(CUstream held, std::chrono::milliseconds time,
           const std::function<void()>& when_overdue) {
  static auto* const word = [] {
    auto* const made = reinterpret_cast<cuuint32_t*>(new_pinned(4 * kib));
    *made = 0;
    return made;
  }();
  word_ = word;
  ticket_ = std::atomic_ref(*word).load() + 1;
  MUST(cuStreamWaitValue32, 11070, held, reinterpret_cast<CUdeviceptr>(word), ticket_,
       CU_STREAM_WAIT_VALUE_GEQ);
  keeper_ = std::thread([=, this, watch = thread_watch()]() mutable {
    while (state_ == running && watch.tick() < time) {
    }
    if (int expected = running; state_.compare_exchange_strong(expected, overdue)) {
      if (when_overdue) {
        when_overdue();
      }
      std::atomic_ref(*word_).store(ticket_);
    }
  });
}

bool gate::stop_clock() {
  int expected = running;
  return state_.compare_exchange_strong(expected, stopped) || expected == stopped;
}

gate::~gate() {
  stop_clock();
  keeper_.join();
  std::atomic_ref(*word_).store(ticket_);
}

}  // namespace program

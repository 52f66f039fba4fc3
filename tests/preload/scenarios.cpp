// preload_program <scenario> [<argument>...]. Each scenario checks its own bytes, and run_tests.py
// checks in the report what cbx took.
#include <cbx/cbx.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <map>

#include "driver/controls.hpp"
#include "preload/copy_call.hpp"
#include "preload/random.hpp"

namespace program {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t large = 3 * mib;
constexpr auto long_enough = 20s;

operand whole(const buffer& of, std::size_t width, std::size_t rows) {
  return {of.at, of.on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE, width, rows};
}

// A call that copies all of one buffer to another.
copy_call between(const buffer& dst, const buffer& src, family kind = family::unified,
                  std::size_t count = 1) {
  copy_call call{.kind = kind, .entries = {}};
  const std::size_t size = dst.size / count;
  const bool flat = kind <= family::typed || kind == family::batch;
  const std::size_t width = flat ? size : 4096;
  const std::size_t depth = kind == family::volume ? 2 : 1;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t rows = size / width / depth;
    entry one{whole(dst, width, rows), whole(src, width, rows), width, rows, depth};
    one.dst.at += i * size;
    one.src.at += i * size;
    call.entries.push_back(one);
  }
  return call;
}

// A host buffer and one on the device, whose round trips each carry new bytes.
struct two_sides {
  explicit two_sides(memory kind = memory::pageable, std::size_t size = large)
      : host(kind, size, 1), device(memory::device, size, 2) {}

  void scramble() const {
    for (std::size_t at = 0; at < host.size; at += 509) {
      ++*bytes_at(host.at + at);
    }
  }
  void expect_equal() const {
    expect(std::memcmp(bytes_at(host.at), device.contents().data(), host.size) == 0,
           "the bytes arrive");
  }
  void copy(const copy_call& call) const {
    scramble();
    expect(call.make() == CUDA_SUCCESS, "the copy succeeds");
    MUST(cuStreamSynchronize, 2000,
         call.stream == nullptr && call.per_thread ? CU_STREAM_PER_THREAD : call.stream);
    expect_equal();
  }
  [[nodiscard]] copy_call up(CUstream stream, family kind = family::unified,
                             std::size_t count = 1) const {
    copy_call call = between(device, host, kind, count);
    call.stream = stream;
    return call;
  }

  buffer host;
  buffer device;
};

bool engine_is_loaded() { return dlopen("libcbx.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

void every_entry_point() {
  const two_sides sides;
  CUstream stream = new_stream();
  for (int kind = 0; kind < (driver_version() >= 12080 ? 7 : 5); ++kind) {
    for (int variant = 0; variant < 12; ++variant) {
      const bool up = (variant / 3 + variant / 6 + kind) % 2 == 0;
      const bool batch = static_cast<family>(kind) >= family::batch;
      copy_call call = between(up ? sides.device : sides.host, up ? sides.host : sides.device,
                               static_cast<family>(kind), batch ? 4 : 1);
      call.way = static_cast<found_by>(variant % 3);
      call.per_thread = variant / 3 % 2 != 0;
      call.synchronous = !batch && variant >= 6;
      call.version = batch && variant >= 6 ? 12080 : 0;
      call.stream = !batch ? nullptr : call.per_thread ? CU_STREAM_PER_THREAD : stream;
      sides.copy(call);
    }
  }
}

void lookups() {
  const auto is_wrapper = [](void* function) {
    Dl_info object{};
    return dladdr(function, &object) != 0 &&
           std::strstr(object.dli_fname, "libcbx_preload") != nullptr;
  };
  // Asked from within the preload library, the loader would name the one after it.
  expect(is_wrapper(dlsym(RTLD_NEXT, "dlsym")), "RTLD_NEXT starts from the caller");
  expect(is_wrapper(proc_address("cuMemcpyHtoD", 3020)), "a known version is wrapped");
  expect(!is_wrapper(proc_address("cuMemcpyHtoD", 2000)), "another version is not");
  expect(driver_symbol("cuLaunchNothing") == nullptr && dlerror() != nullptr,
         "a failure has its message");
  expect(driver_symbol("cuMemcpy") != nullptr && dlerror() == nullptr, "a success has none");
}

[[gnu::noinline]] void upload_in_a_loop(const two_sides& sides, CUstream stream) {
  const auto upload =
      reinterpret_cast<PFN_cuMemcpyAsync_v4000>(proc_address("cuMemcpyAsync", 4000));
  for (std::size_t i = 0; i < 20; ++i) {
    expect(upload(sides.device.at + i * 64, sides.host.at + i * 64, 64, stream) == CUDA_SUCCESS,
           "up");
  }
  MUST(cuStreamSynchronize, 2000, stream);
}

[[gnu::noinline]] void download_and_wait(const two_sides& sides, CUstream stream) {
  for (std::size_t i = 0; i < 12; ++i) {
    MUST(cuMemcpyAsync, 4000, sides.host.at, sides.device.at, 8 * kib, stream);
    MUST(cuStreamSynchronize, 2000, stream);
  }
}

void small_copies() {
  const two_sides sides;
  CUstream stream = new_stream();
  // Unrolled, this would be three places in the program.
#pragma GCC unroll 1
  for (int repeat = 0; repeat < 3; ++repeat) {
    upload_in_a_loop(sides, stream);
  }
  download_and_wait(sides, stream);
  // With work between them, these could not be one list.
  for (int i = 0; i < 10; ++i) {
    MUST(cuMemcpyHtoD, 3020, sides.device.at, bytes_at(sides.host.at), 5000);
    MUST(
        cuLaunchHostFunc, 10000, stream, [](void*) {}, nullptr);
  }
  expect(!engine_is_loaded(), "the engine stays unloaded");
}

void one_upload() {
  const two_sides sides;
  expect(chdir("/") == 0, "chdir");
  sides.copy(sides.up(nullptr));
  sides.copy(sides.up(nullptr));
}

void doubtful_memory() {
  const buffer host(memory::pageable, 4 * mib, 1);
  for (const memory kind :
       {memory::managed, memory::synchronous, memory::pageable, memory::pinned}) {
    const buffer other(kind, host.size, 2);
    expect(between(other, host).make() == CUDA_SUCCESS, "the copy succeeds");
    MUST(cuCtxSynchronize, 2000, );
    expect(other.hash() == host.hash(), "the bytes arrive");
  }
}

// Four batches: beside work that waits for them, alone, beside such work again, and one that asks
// to overlap with compute. The second and third are for cbx.
void loading_kernels() {
  const two_sides sides(memory::pinned, 64 * 4 * kib);
  copy_call call = sides.up(new_stream(), family::batch, 64);
  CUstream other = new_stream();
  for (int round = 0; round < 2; ++round) {
    {
      gate closed(other, long_enough);
      sides.copy(call);
      expect(closed.stop_clock(), "the batch does not wait for another stream");
    }
    MUST(cuCtxSynchronize, 2000, );
    call.flags = round == 0 ? 0 : 1;
    sides.copy(call);
  }
}

// The real driver's batch would overtake the gate, and cbx's would not.
void batch_behind_legacy_stream() {
  const two_sides sides(memory::pinned, 64 * kib);
  const copy_call call = sides.up(CU_STREAM_PER_THREAD, family::batch, 32);
  MUST(cuCtxSynchronize, 2000, );
  sides.copy(call);
  const gate closed(CU_STREAM_LEGACY, long_enough);
  expect(call.make() == CUDA_SUCCESS, "the batch succeeds");
}

void batch_read_during_call() {
  const two_sides sides;
  copy_call call = sides.up(new_stream(), family::batch, 24);
  call.order = during_call;
  const std::uint64_t before = sides.host.hash();
  expect(call.make() == CUDA_SUCCESS, "the batch succeeds");
  std::reverse(bytes_at(sides.host.at), bytes_at(sides.host.at + large));
  MUST(cuCtxSynchronize, 2000, );
  expect(sides.device.hash() == before, "the source was read during the call");
}

// One thread blocks in the driver until another's upload has arrived: long before that upload, or
// just after it has begun. A later upload, when nothing is blocked, is for cbx.
void blocked_thread(bool first) {
  const two_sides sides;
  const two_sides result(memory::pageable, 4 * kib);
  CUstream held = new_stream();
  CUstream stream = new_stream();
  std::thread blocked;
  {
    gate closed(held, long_enough);
    std::latch both_ready(2);
    blocked = std::thread([&] {
      enter_context();
      both_ready.arrive_and_wait();
      std::this_thread::sleep_for(first ? 0us : 300us);
      MUST(cuMemcpyAsync, 4000, result.host.at, result.device.at, 4 * kib, held);
    });
    both_ready.arrive_and_wait();
    std::this_thread::sleep_for(first ? 500ms : 0ms);
    sides.copy(sides.up(stream));
    expect(closed.stop_clock(), "the upload does not wait for the other thread");
  }
  blocked.join();
  sides.copy(sides.up(stream));
}

void many_threads() {
  std::vector<std::thread> threads(4);
  for (std::thread& each : threads) {
    each = std::thread([] {
      enter_context();
      const two_sides sides;
      const two_sides pinned(memory::pinned, 64 * kib);
      CUstream stream = new_stream();
      for (int round = 0; round < 6; ++round) {
        copy_call call = round % 2 == 0 ? sides.up(nullptr) : between(sides.host, sides.device);
        call.per_thread = true;
        sides.copy(call);
        if (driver_version() >= 12080) {
          pinned.copy(pinned.up(stream, family::batch, 32));
        }
      }
    });
  }
  std::ranges::for_each(threads, [](std::thread& each) { each.join(); });
  one_upload();
}

void reset_context() {
  one_upload();
  MUST(cuDevicePrimaryCtxReset, 11000, 0);
  enter_context();
  one_upload();
}

// The first copy is in a capture, the second after one that failed.
void captures() {
  const two_sides sides;
  CUstream stream = new_stream();
  CUgraph graph = nullptr;
  MUST(cuStreamBeginCapture, 10010, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  expect(sides.up(stream).make() == CUDA_SUCCESS, "the copy is captured");
  expect(TRY(cuStreamSynchronize, 2000, stream) != CUDA_SUCCESS, "a wait spoils the capture");
  expect(TRY(cuStreamEndCapture, 10000, stream, &graph) != CUDA_SUCCESS, "its end says so");
  sides.copy(sides.up(stream));
}

void forking() {
  one_upload();
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    std::exit(driver_symbol("cuMemcpy") != nullptr ? 7 : 1);
  }
  int status = 0;
  expect(waitpid(child, &status, 0) == child, "waitpid");
  std::printf("the child's status is %#x\n", static_cast<unsigned>(status));
  one_upload();
}

// The program's own cbx makes a batch call, which is not the program's, and must not be seen.
void own_cbx(const char* path) {
  void* const library = dlopen(path, RTLD_NOW);
  expect(library != nullptr, "cbx loads");
  const two_sides sides(memory::pinned, 64 * 512);
  std::vector<cbx_chunk> chunks;
  // Not in order, so that they are not merged.
  for (const std::size_t start : {0U, 512U}) {
    for (std::size_t at = start; at < sides.host.size; at += 1024) {
      chunks.push_back({bytes_at(sides.device.at + at), bytes_at(sides.host.at + at), 512});
    }
  }
  cbx_options options{};
  options.struct_size = sizeof options;
  options.route = CBX_ROUTE_BATCH;
  const auto copy =
      reinterpret_cast<decltype(&cbx_copy_bytes_ex)>(dlsym(library, "cbx_copy_bytes_ex"));
  expect(copy(chunks.data(), chunks.size(), &options, new_stream()) == CBX_OK, "cbx copies");
  MUST(cuCtxSynchronize, 2000, );
  sides.expect_equal();
  one_upload();
}

// Each driver call that is made for a taken copy fails in turn. The program must not notice.
void failing_driver() {
  const auto& controls =
      *static_cast<const cbx::stand_in::controls*>(driver_symbol("stand_in_controls"));
  const two_sides sides(memory::pageable, mib);
  for (copy_call call : {sides.up(nullptr), between(sides.host, sides.device)}) {
    call.synchronous = true;
    sides.copy(call);
    for (unsigned skipped = 0;; ++skipped) {
      sides.scramble();
      controls.fail_call(skipped, CUDA_ERROR_UNKNOWN);
      const CUresult result = call.make();
      const char* const failed = controls.stop_failing();
      expect(result == CUDA_SUCCESS, std::string("the copy outlives a failure of ") +
                                         (failed != nullptr ? failed : "nothing"));
      sides.expect_equal();
      if (failed == nullptr) {
        expect(skipped > 10, "cbx made calls of its own");
        break;
      }
    }
  }
  controls.break_context();
  expect(between(sides.host, sides.device).make() == CUDA_ERROR_ILLEGAL_ADDRESS,
         "a fault keeps its code");
}

}  // namespace
}  // namespace program

int main(int argc, char** argv) {
  using namespace program;
  const auto random = [&] {
    std::set<int> patient;
    std::for_each(argv + 4, argv + argc,
                  [&](const char* step) { patient.insert(std::stoi(step)); });
    run_random(std::stoull(argv[2]), std::stoi(argv[3]), patient);
  };
  const std::map<std::string, std::function<void()>> scenarios{
      {"random", random},
      {"every_entry_point", every_entry_point},
      {"lookups", lookups},
      {"small_copies", small_copies},
      {"one_upload", one_upload},
      {"doubtful_memory", doubtful_memory},
      {"loading_kernels", loading_kernels},
      {"blocked_thread", [] { blocked_thread(true); }},
      {"racing_thread", [] { blocked_thread(false); }},
      {"batch_read_during_call", batch_read_during_call},
      {"batch_behind_legacy_stream", batch_behind_legacy_stream},
      {"many_threads", many_threads},
      {"reset_context", reset_context},
      {"captures", captures},
      {"forking", forking},
      {"own_cbx", [&] { own_cbx(argv[2]); }},
      {"failing_driver", failing_driver}};
  expect(argc > 1 && scenarios.contains(argv[1]), "the first argument names a scenario");
  enter_context();
  scenarios.at(argv[1])();
}

// The exports of the stand-in, and what all of its entry points share.
#include "driver/entry.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

#include "driver/controls.hpp"

namespace cbx::stand_in {
namespace {

struct planned_fault {
  bool armed;
  unsigned skipped;
  CUresult result;
  const char* failed;
};

thread_local planned_fault planned;
thread_local thread_state thread;

std::map<void*, entry_point>& table() {
  static auto& entries = *new std::map<void*, entry_point>;
  return entries;
}

void play(driver_state& state, std::string_view name) {
  if (name == "stub") {
    state.init_result = CUDA_ERROR_STUB_LIBRARY;
  } else if (name == "no-device") {
    state.init_result = CUDA_ERROR_NO_DEVICE;
  } else if (name == "broken") {
    state.init_result = CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
  } else if (name.size() >= 4 && name[2] == '.') {
    state.version = ((name[0] - '0') * 10 + name[1] - '0') * 1000 + (name[3] - '0') * 10;
    state.stream_flags = name != "12.0";
    state.loads_kernels = !name.ends_with("-no-kernels");
  } else {
    violation("STAND_IN_DRIVER names no driver that the stand-in plays");
  }
}

class inside_scope {
 public:
  inside_scope() : was_(std::exchange(thread.inside_driver, true)), lock_(driver().mutex) {}
  inside_scope(const inside_scope&) = delete;
  inside_scope& operator=(const inside_scope&) = delete;
  ~inside_scope() { thread.inside_driver = was_; }

 private:
  bool was_;
  std::lock_guard<std::mutex> lock_;
};

bool fault_is_due(const char* name) {
  if (!planned.armed || planned.skipped-- > 0) {
    return false;
  }
  planned.armed = false;
  planned.failed = name;
  return true;
}

// No caller can recover from a release that fails, so an injected fault follows its effect.
bool releases(std::string_view name) {
  for (const char* word : {"Destroy", "Free", "Release", "Unload", "Unregister", "Pop"}) {
    if (name.find(word) != std::string_view::npos) {
      return true;
    }
  }
  return name == "cuThreadExchangeStreamCaptureMode" &&
         thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED;
}

void init(unsigned flags) {
  require(flags == 0);
  require(driver().init_result == CUDA_SUCCESS, driver().init_result);
  driver().initialised = true;
}

void get_error_name(CUresult result, const char** name) {
  switch (result) {
#define STAND_IN_NAME(error) \
  case error:                \
    *name = #error;          \
    return;
    STAND_IN_NAME(CUDA_SUCCESS)
    STAND_IN_NAME(CUDA_ERROR_INVALID_VALUE)
    STAND_IN_NAME(CUDA_ERROR_OUT_OF_MEMORY)
    STAND_IN_NAME(CUDA_ERROR_STUB_LIBRARY)
    STAND_IN_NAME(CUDA_ERROR_NO_DEVICE)
    STAND_IN_NAME(CUDA_ERROR_INVALID_CONTEXT)
    STAND_IN_NAME(CUDA_ERROR_NO_BINARY_FOR_GPU)
    STAND_IN_NAME(CUDA_ERROR_INVALID_HANDLE)
    STAND_IN_NAME(CUDA_ERROR_ILLEGAL_ADDRESS)
    STAND_IN_NAME(CUDA_ERROR_CONTEXT_IS_DESTROYED)
    STAND_IN_NAME(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
    STAND_IN_NAME(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)
    STAND_IN_NAME(CUDA_ERROR_NOT_SUPPORTED)
    STAND_IN_NAME(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
    STAND_IN_NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    STAND_IN_NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    STAND_IN_NAME(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
    STAND_IN_NAME(CUDA_ERROR_UNKNOWN)
#undef STAND_IN_NAME
    default:
      *name = nullptr;
      throw refusal{CUDA_ERROR_INVALID_VALUE};
  }
}

void get_error_string(CUresult result, const char** text) {
  get_error_name(result, text);
  *text = "refused by the stand-in driver";
}

const entry_points driver_entries = {
    STAND_IN(cuInit, 2000, init),
    STAND_IN(cuGetErrorName, 6000, get_error_name),
    STAND_IN(cuGetErrorString, 6000, get_error_string),
};

void finish_all_work() {
  const inside_scope inside;
  for (int device = 0; device < device_count; ++device) {
    wait_for_device(device);
  }
}

census take_census() {
  const inside_scope inside;
  const driver_state& state = driver();
  census counted{.streams = state.streams.objects.size(),
                 .events = state.events.objects.size(),
                 .modules = state.modules.objects.size(),
                 .pools = state.pools.objects.size(),
                 .user_objects = state.user_objects};
  for (const auto& [begin, memory] : state.allocations) {
    ++(memory.kind == allocation::registered ? counted.registrations : counted.allocations);
    counted.pinned_bytes += memory.kind == allocation::pinned ? memory.size : 0;
  }
  return counted;
}

std::uint64_t calls_of(const char* name) {
  const inside_scope inside;
  std::uint64_t calls = 0;
  bool known = false;
  for (const auto& [function, entry] : table()) {
    if (std::strcmp(entry.name, name) == 0) {
      calls += entry.calls;
      known = true;
    }
  }
  if (!known) {
    violation("calls_of: there is no entry point of that name");
  }
  return calls;
}

}  // namespace

void violation(const char* what) {
  std::fprintf(stderr, "stand-in driver: %s\n", what);
  std::abort();
}

driver_state& driver() {
  static driver_state& state = []() -> driver_state& {
    const bool was_inside = std::exchange(thread.inside_driver, true);
    auto* made = new driver_state;
    if (const char* name = std::getenv("STAND_IN_DRIVER")) {
      play(*made, name);
    }
    thread.inside_driver = was_inside;
    return *made;
  }();
  return state;
}

thread_state& this_thread() {
  if (thread.id == 0) {
    thread.id = ++driver().last_id;
  }
  return thread;
}

entry_points::entry_points(std::initializer_list<entry_point> entries) {
  const bool was_inside = std::exchange(thread.inside_driver, true);
  for (const entry_point& entry : entries) {
    table().emplace(entry.function, entry);
  }
  thread.inside_driver = was_inside;
}

CUresult dispatch(void* function, const std::function<void()>& body) {
  if (thread.is_executor) {
    violation("a host function or a user object's destructor called the driver");
  }
  const inside_scope inside;
  entry_point& entry = table().at(function);
  ++entry.calls;
  const std::string_view name = entry.name;
  if (!driver().initialised && name != "cuInit" && !name.starts_with("cuGetError")) {
    return CUDA_ERROR_NOT_INITIALIZED;
  }
  const bool fails = fault_is_due(entry.name);
  try {
    if (!fails || releases(name)) {
      body();
    }
  } catch (const refusal& refused) {
    return refused.result;
  }
  return fails ? planned.result : CUDA_SUCCESS;
}

}  // namespace cbx::stand_in

using namespace cbx::stand_in;

extern "C" {

CUresult cuInit(unsigned Flags) { return wrapped<init>::call(Flags); }

CUresult cuDriverGetVersion(int* driverVersion) {
  if (driver().init_result == CUDA_ERROR_STUB_LIBRARY) {
    return CUDA_ERROR_STUB_LIBRARY;
  }
  *driverVersion = driver().version;
  return CUDA_SUCCESS;
}

// Finds a symbol only at the version in its type's name: at any other, a later driver may answer
// with another signature.
CUresult cuGetProcAddress_v2(const char* symbol, void** pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* symbolStatus) {
  if (driver().init_result == CUDA_ERROR_STUB_LIBRARY) {
    return CUDA_ERROR_STUB_LIBRARY;
  }
  if (flags != CU_GET_PROC_ADDRESS_LEGACY_STREAM) {
    return find_for_program(symbol, pfn, cudaVersion, flags);
  }
  *pfn = nullptr;
  if (cudaVersion > driver().version) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  for (const auto& [function, entry] : table()) {
    if (entry.version == cudaVersion && std::strcmp(entry.name, symbol) == 0) {
      *pfn = function;
    }
  }
  if (symbolStatus != nullptr) {
    *symbolStatus =
        *pfn != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}

extern const controls stand_in_controls;
const controls stand_in_controls = {
    .take_census = take_census,
    .work_queued =
        [] {
          const inside_scope inside;
          return driver().work_queued;
        },
    .calls_of = calls_of,
    .last_launch =
        [] {
          const inside_scope inside;
          return driver().last_launch;
        },
    .fail_call =
        [](unsigned skipped, CUresult result) {
          planned = {true, skipped, result, nullptr};
        },
    .stop_failing = [] { return std::exchange(planned, {}).failed; },
    .break_context =
        [] {
          const inside_scope inside;
          current_context().fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        },
    .fill_device =
        [](bool on) {
          const inside_scope inside;
          driver().device_is_full = on;
        },
    .alias_registrations =
        [](bool on) {
          const inside_scope inside;
          driver().alias_registrations = on;
        },
    .hide_device_memory =
        [](bool on) {
          finish_all_work();
          const inside_scope inside;
          driver().hide_device_memory = on;
          on ? hide_device_memory() : expose_device_memory();
        },
    .inside_driver = [] { return thread.inside_driver; },
    .finish_all_work = finish_all_work,
};

}  // extern "C"

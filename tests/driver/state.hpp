// The objects of the stand-in driver. One lock guards them all.
#pragma once

#include <cuda.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "driver/controls.hpp"

namespace cbx::stand_in {

inline constexpr int device_count = 2;

// Ends an entry point with a result other than success.
struct refusal {
  CUresult result;
};

inline void require(bool condition, CUresult result = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) {
    throw refusal{result};
  }
}

// For what the real driver leaves undefined.
[[noreturn]] void violation(const char* what);

struct stream;

struct context {
  int device = 0;
  std::uint64_t id = 0;
  bool alive = false;
  bool green = false;
  CUresult fault = CUDA_SUCCESS;
  std::set<int> peers;
  std::shared_ptr<stream> legacy;
  std::map<std::uint64_t, std::shared_ptr<stream>> per_thread;
};

// A stream after its first `count` operations.
struct point {
  std::shared_ptr<stream> in;
  std::uint64_t count = 0;
};

struct operation {
  enum kind_type { marker, copy, kernel, host_function, flags };

  kind_type kind = marker;
  std::function<void()> work = {};  // runs without the lock
  std::function<bool()> ready = {};
  std::vector<point> after = {};
  std::shared_ptr<void> keeps = {};  // dropped under the lock, once the work is done
  std::chrono::steady_clock::time_point queued = {};
  bool started = false;  // for a host function, on their own thread
};

struct allocation {
  enum kind_type { device, pooled, mapped, managed, pinned, registered };

  kind_type kind = device;
  CUdeviceptr begin = 0;
  std::size_t size = 0;
  context* owner = nullptr;  // null for pooled and mapped memory
  int ordinal = 0;
  CUdeviceptr on_device = 0;
  CUmemoryPool from_pool = nullptr;
  bool read_only = false;
  bool sync_memops = false;
  bool in_host_memory = false;  // these two for mapped memory
  bool granted_to_host = false;
  std::set<int> granted = {};        // the devices with access to mapped memory
  std::shared_ptr<void> pages = {};  // what the bytes live in

  [[nodiscard]] CUdeviceptr end() const { return begin + size; }
  [[nodiscard]] bool on_host() const {
    return kind == pinned || kind == registered || granted_to_host;
  }
};

struct graph {
  std::vector<operation> nodes;  // in the order of capture, which respects every dependency
  std::vector<std::shared_ptr<void>> user_objects;
  std::vector<allocation> allocations;  // made when it is launched
};

struct capture {
  std::shared_ptr<graph> recorded;
  CUgraph handle = nullptr;
  stream* origin = nullptr;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::uint64_t thread = 0;
  std::uint64_t id = 0;
  bool invalidated = false;
  bool ended = false;
};

struct stream {
  context* owner = nullptr;
  std::uint64_t id = 0;
  bool blocking = false;  // towards the legacy stream
  std::deque<operation> queue;
  std::uint64_t queued = 0;
  std::uint64_t completed = 0;
  std::uint64_t wanted = 0;  // how far someone is waiting for it to get
  unsigned polls = 0;
  unsigned host_functions = 0;  // in the queue
  std::shared_ptr<capture> capturing;
};

struct event {
  context* owner = nullptr;
  point recorded;
  std::shared_ptr<capture> captured_in;
};

struct module {
  context* owner = nullptr;
};

struct pool {
  int device = 0;
};

template <class Handle, class Object>
struct handle_table {
  std::map<Handle, std::shared_ptr<Object>> objects;

  // The handle is the object's address, so that handles come back, as the real driver's do.
  Handle add(std::shared_ptr<Object> object) {
    const auto handle = reinterpret_cast<Handle>(object.get());
    objects[handle] = std::move(object);
    return handle;
  }

  const std::shared_ptr<Object>& at(Handle handle) const {
    require(handle != nullptr, CUDA_ERROR_INVALID_HANDLE);
    const auto found = objects.find(handle);
    if (found == objects.end()) {
      violation("a handle was used after it, or its context, was destroyed");
    }
    return found->second;
  }

  void remove(Handle handle) {
    at(handle);
    objects.erase(handle);
  }

  void remove_all_of(const context* owner) {
    std::erase_if(objects, [&](const auto& entry) { return entry.second->owner == owner; });
  }
};

struct driver_state {
  int version = 13000;
  CUresult init_result = CUDA_SUCCESS;
  bool loads_kernels = true;
  bool initialised = false;
  bool device_is_full = false;
  bool stream_flags = true;
  bool alias_registrations = false;
  bool hide_device_memory = false;

  std::mutex mutex;
  std::uint64_t last_id = 0;
  std::uint64_t work_queued = 0;
  std::uint64_t user_objects = 0;
  launch_record last_launch;

  context primary[device_count];
  std::deque<context> created;
  handle_table<CUstream, stream> streams;
  handle_table<CUevent, event> events;
  handle_table<CUmodule, module> modules;
  handle_table<CUmemoryPool, pool> pools;
  std::map<CUdeviceptr, allocation> allocations;
  std::map<CUdeviceptr, std::size_t> reservations;
  std::vector<std::shared_ptr<capture>> captures;
  std::vector<std::shared_ptr<stream>> busy;  // those with queued work, destroyed or not
};

driver_state& driver();

// Has no destructor, so that calls from other thread-local and static destructors work.
struct thread_state {
  static constexpr int max_depth = 16;

  context* stack[max_depth];
  int depth;
  std::uint64_t id;
  CUstreamCaptureMode capture_mode;
  bool inside_driver;
  bool is_executor;
};

thread_state& this_thread();

// contexts.cpp
context& usable(context& target);
context& current_context();
void check_device(int device);

// streams.cpp
const std::shared_ptr<stream>& stream_of(CUstream handle);
bool is_legacy(CUstream handle);
// Queues an operation, or adds it to the graph that the stream is capturing.
void submit(const std::shared_ptr<stream>& to, operation next);

// copies.cpp
// The memory type of a range that a copy may use: 0 if it is pageable.
unsigned checked_type(CUdeviceptr at, std::size_t size, bool written);

// graphs.cpp
// Refuses a call that is unsafe during a capture which this thread's mode does not exempt it from.
void check_other_captures();
// Refuses a call that this stream cannot take while it captures.
void check_not_capturing(stream& target);
// The capture, if any, that a use of this stream would implicitly join.
capture* implicit_capture(const stream& target);

// executor.cpp
void enqueue(const std::shared_ptr<stream>& to, operation next);
void run_later(std::function<void()> work);
inline point tail_of(const std::shared_ptr<stream>& of) { return {of, of->queued}; }
bool poll(const point& target);
void wait_for(const point& target);
void wait_for_device(int device);
// The same inside a copy or a launch. Meanwhile the driver can create nothing.
void block_on(const point& target);
void wait_until_none_is_blocked();

// memory.cpp
inline std::byte* bytes_at(CUdeviceptr at) { return reinterpret_cast<std::byte*>(at); }
std::shared_ptr<void> map_pages(std::size_t size, int protection);
allocation* allocation_at(CUdeviceptr at);
bool overlaps_allocation(CUdeviceptr begin, std::size_t size);
bool can_reach(const context& from, const allocation& memory);
void hide_device_memory();
// All of it, or what the kernels of one context reach.
void expose_device_memory(const context* to = nullptr);

}  // namespace cbx::stand_in

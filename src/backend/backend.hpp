// The interface between cbx and a device. A *back end* implements it: the CUDA back end with the
// driver API, and the host back end with ordinary memory. Failures are thrown as `error`.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

#include "backend/kernel.hpp"
#include "core/tuning.hpp"
#include "core/types.hpp"

namespace cbx::impl {

// A block of pinned memory. Its address on the device differs from the host's on some systems.
struct pinned_block {
  std::byte* host = nullptr;
  address device = 0;
  std::size_t size = 0;
};

// The arguments of a 2-D copy. Each pitch is at least the size of a row, and at most
// `largest_pitch`.
struct plane {
  chunk first;
  std::size_t rows;
  std::size_t dst_pitch;
  std::size_t src_pitch;
};
inline constexpr std::size_t largest_pitch = INT32_MAX;

// A CUDA host function. It runs on the driver's thread, and must not call the back end or the log.
using host_function = void (*)(void*);

// A 32-bit word of registered memory, at its address on the device, and a value for it.
struct flag_value {
  address flag;
  std::uint32_t value;
};

// One CUDA context, or the host back end's only device. Never destroyed. Its functions need a
// `binding` to it on the calling thread, and do not disturb other threads' captures.
class context {
 public:
  context(int device, const capabilities& caps) : device_(device), caps_(caps) {}
  context(const context&) = delete;
  context& operator=(const context&) = delete;
  virtual ~context() = default;

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] const capabilities& caps() const { return caps_; }

  // Asks the driver what kind of memory an address is, and where its allocation begins and ends.
  [[nodiscard]] virtual region region_at(address at) = 0;
  // Two cheaper forms of `region_at`. `next_region` is for addresses in rising order. Its `mapping`
  // starts empty, and remembers the driver's mapping that neighbouring allocations share.
  [[nodiscard]] virtual bool is_pageable(address at) {
    return region_at(at).kind == space::pageable;
  }
  [[nodiscard]] virtual region next_region(address at, region& /*mapping*/) {
    return region_at(at);
  }

  // Allocates pinned, device or managed memory. Releasing it may wait for the whole device.
  [[nodiscard]] virtual void* allocate(std::size_t size, space kind) = 0;
  virtual void release(void* memory, space kind) = 0;
  [[nodiscard]] pinned_block allocate_pinned(std::size_t size);
  virtual void register_host(void* memory, std::size_t size) = 0;
  virtual void unregister_host(void* memory) = 0;
  // The address at which this context's kernels reach pinned memory.
  [[nodiscard]] virtual address device_address_of(void* pinned) = 0;

  // Device memory from a pool of cbx's own, in stream order. Neither call waits.
  [[nodiscard]] virtual void* allocate_in_stream(std::size_t size, cbx_stream stream) = 0;
  virtual void release_in_stream(void* memory, cbx_stream stream) = 0;
  virtual void trim_pool() = 0;

  [[nodiscard]] virtual cbx_stream create_stream() = 0;
  // Its work starts ahead of that of streams with a lower priority.
  [[nodiscard]] virtual cbx_stream create_urgent_stream() { return create_stream(); }
  virtual void destroy_stream(cbx_stream stream) = 0;
  [[nodiscard]] virtual bool stream_done(cbx_stream stream) = 0;
  // True only if new work in the stream would wait for nothing.
  [[nodiscard]] virtual bool is_idle(cbx_stream stream) { return stream_done(stream); }
  virtual void sync_stream(cbx_stream stream) = 0;
  // A number for the stream that is never reused. The per-thread stream has a different one in each
  // thread. It cannot be asked for under capture.
  [[nodiscard]] virtual std::uint64_t stream_id(cbx_stream stream) = 0;
  // Whether cuMemcpyBatchAsync exists and accepts this stream.
  [[nodiscard]] virtual bool takes_batches(cbx_stream stream) = 0;

  [[nodiscard]] virtual bool is_capturing(cbx_stream stream) = 0;
  // Has the graph that `stream` is capturing call `release` when it and all its clones and
  // executables are gone. `release` is called in the end even if this fails.
  virtual void give_to_graph(cbx_stream stream, host_function release, void* data) = 0;

  [[nodiscard]] virtual cbx_event create_event() = 0;
  virtual void destroy_event(cbx_event event) = 0;
  virtual void record_event(cbx_event event, cbx_stream stream) = 0;
  [[nodiscard]] virtual bool event_done(cbx_event event) = 0;
  virtual void sync_event(cbx_event event) = 0;
  virtual void wait_event(cbx_stream stream, cbx_event event) = 0;

  virtual void copy(const chunk& bytes, cbx_stream stream) = 0;
  // Like `copy`, for a pageable source. Returns false if the driver refuses the range.
  [[nodiscard]] virtual bool try_copy(const chunk& bytes, cbx_stream stream) = 0;
  // A 2-D copy, with no pageable memory. Returns false if the driver refuses the ranges or the
  // pitches.
  [[nodiscard]] virtual bool try_copy_plane(const plane& bytes, cbx_stream stream) = 0;
  // One batch call, which reads its sources in stream order. It takes at most
  // `tuning::batch_entries` entries, none of them empty or pageable.
  virtual void copy_batch(chunk_span entries, cbx_stream stream) = 0;
  virtual void call_on_host(host_function function, void* data, cbx_stream stream) = 0;
  // Has the stream write one flag, and then wait until another has reached its value, counting
  // cyclically. A first flag at address 0 is skipped. Only where `capabilities::stream_flags` is
  // set.
  virtual void write_and_wait(flag_value /*written*/, flag_value /*awaited*/,
                              cbx_stream /*stream*/) {}

  // Makes the objects that other functions would make on first use.
  virtual void warm_up() {}

  // Loads every kernel of an image, once. Returns why this driver cannot run it, or "".
  [[nodiscard]] virtual const std::string& load(const kernel_image& image) = 0;
  virtual void launch(const kernel& which, const launch_grid& grid, const void* argument,
                      cbx_stream stream) = 0;

  // This context's `context_state`, which back ends know nothing about.
  std::atomic<void*> attachment{nullptr};

 private:
  int device_;
  capabilities caps_;
};

struct device_description {
  std::string name;
  std::string why_no_batch;
  std::uint64_t memory_bytes = 0;
};

class backend {
 public:
  // What `enter` changed on the calling thread.
  struct entry {
    context* target = nullptr;
    bool switched = false;
  };

  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  [[nodiscard]] virtual std::uint32_t kind() const = 0;  // CBX_BACKEND_
  [[nodiscard]] virtual unsigned driver_version() const = 0;
  [[nodiscard]] virtual int device_count() const = 0;
  [[nodiscard]] virtual device_description describe(int device) = 0;
  // Whether `device` could reach the memory of `peer` once peer access is enabled.
  [[nodiscard]] virtual bool can_access_peer(int device, int peer) = 0;

  // The context of a stream. For a default stream: the thread's current context, else the primary
  // context of `selected` if that is not -1, else that of the first device memory in `hints`, else
  // that of device 0.
  [[nodiscard]] virtual context& context_of(cbx_stream stream, int selected, chunk_span hints) = 0;
  [[nodiscard]] virtual context& primary_context(int device) = 0;
  // A context that exists already, if any does. It is for calls that work in every context.
  [[nodiscard]] virtual context& any_context() = 0;
  // False once the context was destroyed or reset, which took its memory and events with it.
  [[nodiscard]] virtual bool is_alive(context& target) = 0;

  // Makes a context current on this thread. `leave` restores the one before it.
  [[nodiscard]] virtual entry enter(context& target) = 0;
  virtual void leave(const entry& entered) noexcept = 0;
};

// Opens the back end that CBX_BACKEND picks, on first use. Fails in a child forked after that.
backend& active_backend();
// The back end if it has been opened, and else null.
backend* opened_backend() noexcept;
// Fails in a child forked after first use, where no lock of the library's can be trusted.
void refuse_if_forked();
// Returns `device`, or refuses it if there is no such device.
int checked_device(int device);

// The device that this thread chose with cbx_device_select, or -1.
int& selected_device() noexcept;

// Keeps a context current on the calling thread while this object lives.
class binding {
 public:
  explicit binding(context& target) : backend_(active_backend()), entry_(backend_.enter(target)) {}
  explicit binding(cbx_stream stream, chunk_span hints = {})
      : backend_(active_backend()),
        entry_(backend_.enter(backend_.context_of(stream, selected_device(), hints))) {}
  binding(const binding&) = delete;
  binding& operator=(const binding&) = delete;
  ~binding() { backend_.leave(entry_); }

  context& operator*() const { return *entry_.target; }
  context* operator->() const { return entry_.target; }

 private:
  backend& backend_;
  backend::entry entry_;
};

// Binding to this stream chooses the context that the thread's allocations go to.
inline constexpr cbx_stream default_stream = nullptr;

}  // namespace cbx::impl

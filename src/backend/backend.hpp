// What the rest of the library needs from a device. Failures are thrown as `error`.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

#include "backend/kernel.hpp"
#include "core/tuning.hpp"
#include "core/types.hpp"

namespace cbx::impl {

// Pinned memory has an address on each side, which differ on some systems.
struct pinned_block {
  std::byte* host = nullptr;
  address device = 0;
  std::size_t size = 0;
};

// Rows at even steps, each of which is at least a row and at most `largest_pitch`.
struct plane {
  chunk first;
  std::size_t rows;
  std::size_t dst_pitch;
  std::size_t src_pitch;
};
inline constexpr std::size_t largest_pitch = INT32_MAX;

// Runs on a thread of the driver's. It must not call the back end or the log.
using host_function = void (*)(void*);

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

  [[nodiscard]] virtual region region_at(address at) = 0;
  // Cheaper questions. The second is for addresses in rising order: `mapping` starts empty, and
  // keeps what neighbouring allocations have in common.
  [[nodiscard]] virtual bool is_pageable(address at) {
    return region_at(at).kind == space::pageable;
  }
  [[nodiscard]] virtual region next_region(address at, region& /*mapping*/) {
    return region_at(at);
  }

  // Pinned, device or managed memory. Releasing it may wait for the whole device.
  [[nodiscard]] virtual void* allocate(std::size_t size, space kind) = 0;
  virtual void release(void* memory, space kind) = 0;
  [[nodiscard]] pinned_block allocate_pinned(std::size_t size);
  virtual void register_host(void* memory, std::size_t size) = 0;
  virtual void unregister_host(void* memory) = 0;
  // Where this context's kernels find pinned memory.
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
  // Never reused, and different in each thread for the per-thread stream. Not under capture.
  [[nodiscard]] virtual std::uint64_t stream_id(cbx_stream stream) = 0;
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
  // The same for a pageable source; false if the driver refuses the range.
  [[nodiscard]] virtual bool try_copy(const chunk& bytes, cbx_stream stream) = 0;
  // Neither side is pageable. False if the driver refuses the ranges or the pitches.
  [[nodiscard]] virtual bool try_copy_plane(const plane& bytes, cbx_stream stream) = 0;
  // In stream order. At most `tuning::batch_entries` entries, none empty and none pageable.
  virtual void copy_batch(chunk_span entries, cbx_stream stream) = 0;
  virtual void call_on_host(host_function function, void* data, cbx_stream stream) = 0;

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
  // One that exists already, if any does: for calls that work from every context.
  [[nodiscard]] virtual context& any_context() = 0;
  // False once the context was destroyed or reset, which took its memory and events with it.
  [[nodiscard]] virtual bool is_alive(context& target) = 0;

  // Makes a context current.
  [[nodiscard]] virtual entry enter(context& target) = 0;
  virtual void leave(const entry& entered) noexcept = 0;
};

// Opens the back end that CBX_BACKEND picks, on first use. Fails in a child forked after that.
backend& active_backend();
// Null before first use.
backend* opened_backend() noexcept;
// Fails in a child forked after first use, where no lock of the library's can be trusted.
void refuse_if_forked();
// Refuses a number that is no device's.
int checked_device(int device);

// The calling thread's choice of device, or -1.
int& selected_device() noexcept;

// Binds the calling thread to a context for its lifetime.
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

// As a stream argument of `binding`: the context that the thread's allocations go to.
inline constexpr cbx_stream default_stream = nullptr;

}  // namespace cbx::impl

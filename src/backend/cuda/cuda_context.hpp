// Implements `context` for one CUDA context. Its functions are in memory.cpp, streams.cpp and
// modules.cpp.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cuda/driver.hpp"

namespace cbx::impl::cuda {

inline bool is_legacy(cbx_stream stream) { return stream == nullptr || stream == CU_STREAM_LEGACY; }
inline bool is_default(cbx_stream stream) {
  return is_legacy(stream) || stream == CU_STREAM_PER_THREAD;
}

// Asks the driver about an address, as seen from the current context, which is on `device`.
region ask_about(const driver& api, address at, int device);

class cuda_context final : public context {
 public:
  cuda_context(const driver& api, CUcontext handle, unsigned long long id, int device,
               const capabilities& caps)
      : context(device, caps), api_(api), handle_(handle), id_(id) {}

  [[nodiscard]] CUcontext handle() const { return handle_; }
  [[nodiscard]] unsigned long long id() const { return id_; }

  region region_at(address at) override;
  bool is_pageable(address at) override;
  region next_region(address at, region& mapping) override;

  void* allocate(std::size_t size, space kind) override;
  void release(void* memory, space kind) override;
  address device_address_of(void* pinned) override;
  void register_host(void* memory, std::size_t size) override;
  void unregister_host(void* memory) override;
  void* allocate_in_stream(std::size_t size, cbx_stream stream) override;
  void release_in_stream(void* memory, cbx_stream stream) override;
  void trim_pool() override;

  cbx_stream create_stream() override;
  cbx_stream create_urgent_stream() override;
  void destroy_stream(cbx_stream stream) override;
  bool stream_done(cbx_stream stream) override;
  bool is_idle(cbx_stream stream) override;
  void sync_stream(cbx_stream stream) override;
  std::uint64_t stream_id(cbx_stream stream) override;
  bool takes_batches(cbx_stream stream) override { return caps().batch && !is_legacy(stream); }
  bool is_capturing(cbx_stream stream) override;
  void give_to_graph(cbx_stream stream, host_function release, void* data) override;

  cbx_event create_event() override;
  void destroy_event(cbx_event event) override;
  void record_event(cbx_event event, cbx_stream stream) override;
  bool event_done(cbx_event event) override;
  void sync_event(cbx_event event) override;
  void wait_event(cbx_stream stream, cbx_event event) override;

  void copy(const chunk& bytes, cbx_stream stream) override;
  bool try_copy(const chunk& bytes, cbx_stream stream) override;
  bool try_copy_plane(const plane& bytes, cbx_stream stream) override;
  void copy_batch(chunk_span entries, cbx_stream stream) override;
  void call_on_host(host_function function, void* data, cbx_stream stream) override;
  void write_and_wait(flag_value written, flag_value awaited, cbx_stream stream) override;
  void warm_up() override;

  const std::string& load(const kernel_image& image) override { return module_of(image).problem; }
  void launch(const kernel& which, const launch_grid& grid, const void* argument,
              cbx_stream stream) override;

  cuda_context* next = nullptr;  // in the back end's list

 private:
  struct module {
    const kernel_image* image = nullptr;
    std::vector<CUfunction> functions;
    std::string problem;
    int top_priority = 0;

    const module* next = nullptr;
  };

  [[nodiscard]] const module* find_module(const kernel_image& image) const;
  const module& module_of(const kernel_image& image);

  CUmemoryPool pool();
  cbx_event idle_event();

  const driver& api_;
  CUcontext handle_;
  unsigned long long id_;
  std::mutex loading_;
  std::atomic<const module*> modules_{nullptr};  // only grows, so it is read without a lock
  std::mutex making_pool_;
  std::atomic<CUmemoryPool> pool_{nullptr};
  std::mutex asking_if_idle_;  // guards the event
  cbx_event idle_event_ = nullptr;
};

}  // namespace cbx::impl::cuda

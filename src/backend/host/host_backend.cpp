#include "backend/host/host_backend.hpp"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "core/error.hpp"

namespace cbx::impl {
namespace {

constexpr std::size_t alignment = 256;

constexpr capabilities host_capabilities{.batch = true,
                                         .synchronous = true,
                                         .driver_reads_pageable_at_once = true,
                                         .inline_arguments = true,
                                         .managed_memory = true,
                                         .concurrent_managed_access = true,
                                         .pageable_access = true};

class host_context final : public context {
 public:
  host_context() : context(0, host_capabilities) {}

  region region_at(address at) override {
    const std::shared_lock lock(mutex_);
    const auto next = regions_.upper_bound(at);
    return next != regions_.end() && next->second.begin <= at ? next->second : region{};
  }

  void* allocate(std::size_t size, space kind) override {
    void* raw = nullptr;
    if (size > PTRDIFF_MAX / 2 || posix_memalign(&raw, alignment, size) != 0) {
      fail(CBX_ERROR_OUT_OF_MEMORY, "cannot allocate {} bytes of {} memory", size, name_of(kind));
    }
    std::unique_ptr<void, void (*)(void*)> memory(raw, std::free);
    add(raw, size, kind);
    return memory.release();
  }

  void release(void* memory, space /*kind*/) override {
    remove(memory);
    std::free(memory);
  }

  address device_address_of(void* pinned) override { return address_of(pinned); }
  void register_host(void* memory, std::size_t size) override { add(memory, size, space::pinned); }
  void unregister_host(void* memory) override { remove(memory); }

  void* allocate_in_stream(std::size_t size, cbx_stream /*stream*/) override {
    return allocate(size, space::device);
  }
  void release_in_stream(void* memory, cbx_stream /*stream*/) override {
    release(memory, space::device);
  }
  void trim_pool() override {}

  // Streams and events have no state, since nothing is ever pending: a handle is only a number.
  cbx_stream create_stream() override { return pointer_to(next_handle_ += alignment); }
  void destroy_stream(cbx_stream /*stream*/) override {}
  bool stream_done(cbx_stream /*stream*/) override { return true; }
  void sync_stream(cbx_stream /*stream*/) override {}
  std::uint64_t stream_id(cbx_stream stream) override { return address_of(stream); }
  bool takes_batches(cbx_stream /*stream*/) override { return true; }
  bool is_capturing(cbx_stream /*stream*/) override { return false; }
  void give_to_graph(cbx_stream /*stream*/, host_function release, void* data) override {
    release(data);
    fail(CBX_ERROR_UNSUPPORTED, "the host back end has no graphs");
  }

  cbx_event create_event() override { return create_stream(); }
  void destroy_event(cbx_event /*event*/) override {}
  void record_event(cbx_event /*event*/, cbx_stream /*stream*/) override {}
  bool event_done(cbx_event /*event*/) override { return true; }
  void sync_event(cbx_event /*event*/) override {}
  void wait_event(cbx_stream /*stream*/, cbx_event /*event*/) override {}

  void copy(const chunk& bytes, cbx_stream /*stream*/) override {
    std::memmove(bytes.dst, bytes.src, bytes.size);
  }
  bool try_copy(const chunk& bytes, cbx_stream stream) override {
    copy(bytes, stream);
    return true;
  }
  bool try_copy_plane(const plane& bytes, cbx_stream /*stream*/) override {
    for (std::size_t row = 0; row < bytes.rows; ++row) {
      std::memmove(pointer_to(address_of(bytes.first.dst) + row * bytes.dst_pitch),
                   pointer_to(address_of(bytes.first.src) + row * bytes.src_pitch),
                   bytes.first.size);
    }
    return true;
  }
  void copy_batch(chunk_span entries, cbx_stream stream) override {
    for (const chunk& entry : entries) {
      copy(entry, stream);
    }
  }
  void call_on_host(host_function function, void* data, cbx_stream /*stream*/) override {
    function(data);
  }

  const std::string& load(const kernel_image& /*image*/) override { return no_problem_; }
  void launch(const kernel& which, const launch_grid& grid, const void* argument,
              cbx_stream /*stream*/) override {
    which.run_on_cpu(argument, grid.blocks, grid.threads);
  }

 private:
  void add(void* memory, std::size_t size, space kind) {
    const address begin = address_of(memory);
    const std::unique_lock lock(mutex_);
    const auto next = regions_.upper_bound(begin);
    if (next != regions_.end() && next->second.begin < begin + size) {
      refuse("{} + {} overlaps memory that is already {}", memory, size,
             name_of(next->second.kind));
    }
    regions_[begin + size] = {begin, begin + size, kind, true, false, is_host(kind) ? -1 : 0};
  }

  void remove(void* memory) {
    const std::unique_lock lock(mutex_);
    const auto found = regions_.upper_bound(address_of(memory));
    if (found == regions_.end() || found->second.begin != address_of(memory)) {
      refuse("{} is not the start of an allocation or a registration", memory);
    }
    regions_.erase(found);
  }

  std::shared_mutex mutex_;
  std::map<address, region> regions_;  // by their ends
  std::atomic<address> next_handle_{0};
  std::string no_problem_;
};

class host_backend final : public backend {
 public:
  [[nodiscard]] std::uint32_t kind() const override { return CBX_BACKEND_HOST; }
  [[nodiscard]] unsigned driver_version() const override { return 0; }
  [[nodiscard]] int device_count() const override { return 1; }
  device_description describe(int /*device*/) override {
    return {"host", "",
            static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
  }
  bool can_access_peer(int /*device*/, int /*peer*/) override { return false; }
  context& context_of(cbx_stream /*stream*/, int /*selected*/, chunk_span /*hints*/) override {
    return context_;
  }
  context& primary_context(int /*device*/) override { return context_; }
  context& any_context() override { return context_; }
  bool is_alive(context& /*target*/) override { return true; }
  entry enter(context& target) override { return {&target}; }
  void leave(const entry& /*entered*/) noexcept override {}

 private:
  host_context context_;
};

}  // namespace

std::unique_ptr<backend> make_host_backend() { return std::make_unique<host_backend>(); }

}  // namespace cbx::impl

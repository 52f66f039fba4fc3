// A context's pool of *staging*: the pinned memory through which pageable data and kernels' tables
// travel.
//
// The pool is a list of pinned allocations, called *slices*. A slice belongs to the stream that
// last used it, which fills it from the front over many calls. An event after each use says when
// the slice can be filled from the front again, or pass to another stream. A call *leases* a part
// of a slice with one atomic exchange, so streams share no lock.
#pragma once

#include <atomic>
#include <cstdint>

#include "backend/backend.hpp"

namespace cbx::impl {

// What to do when the stream's own slices are full and no other is free. The cap is
// CBX_STAGING_LIMIT. To share a slice is to lease it while the stream's earlier work still uses it.
enum class when_full : std::uint8_t {
  give_up,        // grow up to the cap, then return nothing: the caller holds other staging
  wait,           // grow up to the cap, then wait for the stream
  reuse,          // grow up to the cap, then share a slice in stream order
  reuse_at_once,  // share a slice rather than grow: the caller works in stream order anyway
};

struct staging_slice;

// Pinned memory that one call holds for a while. It may be empty.
class staging_lease {
 public:
  staging_lease() = default;
  // Wraps memory that is not the pool's, such as a graph's.
  explicit staging_lease(const pinned_block& memory) : memory_(memory) {}
  staging_lease(staging_lease&& other) noexcept { *this = std::move(other); }
  staging_lease& operator=(staging_lease&& other) noexcept;
  ~staging_lease() { release(); }

  explicit operator bool() const { return memory_.host != nullptr; }
  [[nodiscard]] const pinned_block& memory() const { return memory_; }
  // Whether the CPU may write to the memory now. If not, earlier work in the stream still uses it,
  // and only later work in the stream may touch it.
  [[nodiscard]] bool writable() const { return writable_; }

  // Call `will_use` before queueing work that uses the first `bytes`. Call `fence` after it, which
  // records the slice's event.
  void will_use(std::size_t bytes);
  void fence();
  // Waits for that work. With `whole_stream` it synchronises the stream, and needs no event.
  void wait(bool whole_stream);
  void release() noexcept;

 private:
  friend class staging_pool;

  pinned_block memory_;
  bool writable_ = true;
  bool unfenced_ = false;
  staging_slice* slice_ = nullptr;
  context* context_ = nullptr;
  cbx_stream stream_ = nullptr;
};

struct staging_request {
  cbx_stream stream;
  std::uint64_t stream_id;
  std::size_t size;  // at most `slice_size(limit)`
  std::size_t limit;
  when_full policy;
  bool stream_is_busy;  // this call has queued work, so the newest slice is surely in use
};

class staging_pool {
 public:
  explicit staging_pool(context& owner) : context_(owner) {}

  static std::size_t slice_size(std::size_t limit);

  staging_lease take(const staging_request& wanted);

  // Frees every slice whose work is done.
  void trim();
  // Stops counting the slices, after the context was destroyed or reset and so freed them.
  void abandon() noexcept;

 private:
  struct own_slices;

  staging_lease lease_of(staging_slice& claimed, const staging_request& wanted,
                         bool in_stream_order);
  staging_slice* claim_room(const staging_request& wanted, own_slices& seen);
  staging_slice* claim_finished(const staging_request& wanted, const own_slices& seen);
  staging_slice* grow(const staging_request& wanted, bool past_cap);
  staging_slice& claim_empty();

  context& context_;
  std::atomic<staging_slice*> slices_{nullptr};  // only grows; a trimmed slice stays, empty
  std::atomic<std::size_t> held_{0};
};

}  // namespace cbx::impl

// A context's pool of *staging*: the pinned memory through which pageable data and kernels' tables
// travel.
//
// The pool's slabs are cut into *slices*. A slice belongs to one stream, which fills it from the
// front over many calls, and a call *leases* the next part of it. An event after each use says when
// the slice can go back to its slab. A stream's first slice is small, and its later ones grow.
#pragma once

#include <map>
#include <mutex>

#include "memory/allocator_thread.hpp"
#include "memory/event_pool.hpp"
#include "memory/slabs.hpp"

namespace cbx::impl {

// What to do when the stream's own slices are full and nothing else is free. The cap is
// CBX_STAGING_LIMIT. To share a slice is to lease it while the stream's earlier work still uses it.
enum class when_full : std::uint8_t {
  // With these three, a stream that has no slice large enough gets one, even beyond the cap.
  wait,           // grow up to the cap, then wait for the stream
  reuse,          // grow up to the cap, then share a slice in stream order
  reuse_at_once,  // share a slice rather than grow: the caller works in stream order anyway
  // These two may return nothing.
  give_up,           // grow up to the cap
  reuse_or_give_up,  // share a slice, or else grow up to the cap
};

struct staging_slice {
  pinned_block memory;
  cbx_event event = nullptr;
  std::size_t used = 0;  // bytes that unfinished work may be using
  // While this is set, only the lease touches the other fields.
  std::atomic<bool> leased{false};
};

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
  // For a call that goes on to use the memory again, in stream order.
  void share() { writable_ = false; }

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
  std::size_t size;   // at most `slab_size(limit)`
  std::size_t least;  // what will do where staging is scarce
  std::size_t limit;
  when_full policy;
};

class staging_pool {
 public:
  staging_pool(context& owner, allocator_thread& allocator, event_pool& events)
      : context_(owner), allocator_(allocator), events_(events) {}

  static std::size_t slab_size(std::size_t limit);

  staging_lease take(const staging_request& wanted);

  // Allocates the first slabs, one of which is a *reserve*. Only a stream that has no slice may use
  // that, and only while allocation is blocked.
  void warm_up(std::size_t limit);
  // Frees every slab whose work is done.
  void trim();
  // Stops counting the slabs, after the context was destroyed or reset and so freed them.
  void abandon() noexcept;

 private:
  // By the stream's id, and then oldest first.
  using slice_key = std::pair<std::uint64_t, std::uint64_t>;
  using slice_map = std::map<slice_key, staging_slice>;
  class search;

  bool try_retiring(slice_map::iterator one);
  void retire_all_finished();
  void add_slab(std::size_t limit, bool past_cap);

  context& context_;
  allocator_thread& allocator_;
  event_pool& events_;
  std::mutex mutex_;  // never held while the driver allocates or waits
  slab_set slabs_;
  slice_map slices_;
  slice_map spare_nodes_;  // so that a steady state allocates nothing
  std::uint64_t last_age_ = 0;
  slice_key searched_;    // where the last search for other streams' finished slices ended
  std::size_t held_ = 0;  // with the slabs that are being allocated
};

}  // namespace cbx::impl

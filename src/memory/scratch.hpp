// Scratch: device memory through which a large copy passes, so that a copy engine can take it
// across the bus and a kernel only scatters or gathers on the device. It is an aid and never a
// need: a call that finds none to be had, under the cap or on the device, goes without.
#pragma once

#include <algorithm>
#include <array>
#include <list>
#include <memory>
#include <mutex>

#include "memory/allocator_thread.hpp"

namespace cbx::impl {

// The scratch for one stream's copy: a few regions that its waves use in turn. A stream of cbx's
// own fills a region while the caller's stream empties another. A copy with events keeps its
// counters in a block, and that stream records the events.
struct scratch_block {
  static constexpr std::size_t regions = tuning::scratch_regions;
  static constexpr std::size_t region_size = tuning::largest_slab_bytes;
  static constexpr std::size_t size = regions * region_size;

  void* memory = nullptr;
  cbx_stream stream = nullptr;
  cbx_event handover = nullptr;              // orders one of the two streams after the other
  std::array<cbx_event, regions> emptied{};  // recorded in the caller's stream
  std::uint64_t stream_id = 0;               // of the last caller
  bool leased = false;
  bool lost = false;  // its last work could not be waited for, so it is never used again

  [[nodiscard]] bool is_complete() const {
    return memory != nullptr && stream != nullptr && handover != nullptr &&
           std::ranges::count(emptied, nullptr) == 0;
  }
};

class scratch_pool {
 public:
  struct returner {
    scratch_pool* home = nullptr;
    void operator()(scratch_block* block) const noexcept;
  };
  using lease = std::unique_ptr<scratch_block, returner>;

  scratch_pool(context& owner, allocator_thread& allocator)
      : context_(owner), allocator_(allocator) {}

  // A block that no other stream is using, or null. It waits for none.
  lease take(std::uint64_t stream_id, std::size_t limit);

  // Frees every block whose work is done.
  void trim();
  // Forgets them all, after the context has taken them with it.
  void abandon() noexcept;

 private:
  bool is_finished(const scratch_block& block);
  scratch_block* claim(std::uint64_t stream_id, std::size_t limit);
  // Makes whatever the block lacks, unless the device is full.
  void complete(scratch_block& block);
  void empty(scratch_block& block);

  context& context_;
  allocator_thread& allocator_;
  std::mutex mutex_;
  std::list<scratch_block> blocks_;  // only grows; a trimmed block stays, empty
  std::atomic<std::size_t> held_{0};
};

}  // namespace cbx::impl

#include "memory/block_cache.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <utility>

#include "core/error.hpp"
#include "core/immortal.hpp"
#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

constexpr std::size_t smallest_block = 512;  // the pool's granularity

struct spare {
  std::uint64_t stream = 0;
  device_block block;
};

struct spare_cache {
  std::array<spare, tuning::cached_blocks> spares;
  std::size_t next_victim = 0;
};

struct spare_caches {
  std::mutex mutex;
  std::map<context*, spare_cache> of_context;
};

// Keeps a block as a spare. Returns the block that the caller must free: none, the one that was
// evicted to make room, or the new one if none could be.
device_block keep_spare(context& target, const spare& added) {
  auto& all = immortal<spare_caches>();
  const std::scoped_lock lock(all.mutex);
  spare_cache& own = all.of_context.at(&target);
  for (spare& place : own.spares) {
    if (place.block.memory == nullptr) {
      return std::exchange(place, added).block;
    }
  }
  // Spares are evicted in turn, because a spare's stream may have been destroyed.
  spare& victim = own.spares[own.next_victim++ % own.spares.size()];
  const bool can_free_here =
      victim.stream == added.stream || target.event_done(victim.block.last_use);
  return can_free_here ? std::exchange(victim, added).block : added.block;
}

}  // namespace

device_block take_block(context& target, std::size_t size, cbx_stream stream, bool capturing) {
  if (capturing || size > tuning::cached_block_bytes) {
    return {target.allocate_in_stream(size, stream), size};
  }
  size = std::bit_ceil(std::max(size, smallest_block));
  const std::uint64_t stream_id = target.stream_id(stream);
  {
    auto& all = immortal<spare_caches>();
    const std::scoped_lock lock(all.mutex);
    for (spare& one : all.of_context[&target].spares) {
      if (one.block.size == size && one.stream == stream_id) {
        return std::exchange(one.block, {});
      }
    }
  }
  return {target.allocate_in_stream(size, stream), size, &target};
}

void give_block_back(context& target, device_block block, cbx_stream stream) {
  if (block.cached_in == &target) {
    try {
      block.last_use = block.last_use != nullptr ? block.last_use : target.create_event();
      target.record_event(block.last_use, stream);
      block = keep_spare(target, {target.stream_id(stream), block});
    } catch (const error&) {  // NOLINT(bugprone-empty-catch)
      // Caching only saves time, so free the block instead. A lasting error shows again below.
    }
  }
  if (block.memory != nullptr) {
    target.release_in_stream(block.memory, stream);
  }
  if (block.last_use != nullptr && active_backend().is_alive(*block.cached_in)) {
    target.destroy_event(block.last_use);
  }
}

void trim_block_cache() {
  auto& all = immortal<spare_caches>();
  // Freeing may wait for the device, so it is done outside the lock.
  const auto take_finished = [&]() -> device_block {
    const std::scoped_lock lock(all.mutex);
    for (auto& [owner, own] : all.of_context) {
      if (!active_backend().is_alive(*owner)) {
        own = {};
      }
      for (spare& one : own.spares) {
        if (one.block.memory != nullptr && binding(*owner)->event_done(one.block.last_use)) {
          return std::exchange(one.block, {});
        }
      }
    }
    return {};
  };
  for (device_block block = take_finished(); block.memory != nullptr; block = take_finished()) {
    const binding bound(*block.cached_in);
    bound->release(block.memory, space::device);
    bound->destroy_event(block.last_use);
  }
}

}  // namespace cbx::impl

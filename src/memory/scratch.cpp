#include "memory/scratch.hpp"

#include <algorithm>
#include <utility>

#include "core/counters.hpp"
#include "core/error.hpp"

namespace cbx::impl {

void scratch_pool::returner::operator()(scratch_block* block) const noexcept {
  const std::scoped_lock lock(home->mutex_);
  block->leased = block->lost;
}

bool scratch_pool::is_finished(const scratch_block& block) {
  return std::ranges::all_of(block.emptied, [&](cbx_event event) {
    return event == nullptr || context_.event_done(event);
  });
}

scratch_block* scratch_pool::claim(std::uint64_t stream_id, std::size_t limit) {
  const std::scoped_lock lock(mutex_);
  const std::size_t most = limit / scratch_block::size;
  // The stream's own block comes first, since its next use is in stream order anyway.
  for (const bool own : {true, false}) {
    std::size_t seen = 0;
    for (scratch_block& block : blocks_) {
      if (seen++ < most && !block.leased &&
          (own ? block.stream_id == stream_id : is_finished(block))) {
        block.leased = true;
        block.stream_id = stream_id;
        return &block;
      }
    }
  }
  return blocks_.size() < most
             ? &blocks_.emplace_back(scratch_block{.stream_id = stream_id, .leased = true})
             : nullptr;
}

void scratch_pool::complete(scratch_block& block) {
  try {
    if (block.memory == nullptr) {
      block.memory = context_.allocate(scratch_block::size, space::device);
      held_ += scratch_block::size;
      count(&cbx_counters::scratch_bytes, scratch_block::size);
    }
    block.stream = block.stream != nullptr ? block.stream : context_.create_urgent_stream();
    block.handover = block.handover != nullptr ? block.handover : context_.create_event();
    for (cbx_event& event : block.emptied) {
      event = event != nullptr ? event : context_.create_event();
    }
  } catch (const error& failure) {
    if (failure.status() != CBX_ERROR_OUT_OF_MEMORY) {
      throw;
    }
  }
}

scratch_pool::lease scratch_pool::take(std::uint64_t stream_id, std::size_t limit) {
  lease block(claim(stream_id, limit), {this});
  if (!block || block->is_complete()) {
    return block;
  }
  // If the allocation is blocked, it keeps the lease until it ends.
  const auto held = std::make_shared<lease>(std::move(block));
  const bool ended = allocator_.run([this, held] { complete(**held); });
  return ended && (*held)->is_complete() ? std::move(*held) : lease();
}

// Each part is forgotten before it is freed: a free that reports an error may still have happened.
void scratch_pool::empty(scratch_block& block) {
  if (void* const memory = std::exchange(block.memory, nullptr)) {
    held_ -= scratch_block::size;
    count(&cbx_counters::scratch_bytes, 0 - scratch_block::size);
    context_.release(memory, space::device);
  }
  if (cbx_stream stream = std::exchange(block.stream, nullptr)) {
    context_.destroy_stream(stream);
  }
  const auto destroy = [&](cbx_event& place) {
    if (cbx_event event = std::exchange(place, nullptr)) {
      context_.destroy_event(event);
    }
  };
  destroy(block.handover);
  std::ranges::for_each(block.emptied, destroy);
}

void scratch_pool::trim() {
  std::unique_lock lock(mutex_);
  for (scratch_block& block : blocks_) {
    if (!block.leased && is_finished(block)) {
      block.leased = true;
      // Freeing may wait for the whole device, and no copy should wait for that.
      lock.unlock();
      empty(*lease(&block, {this}));
      lock.lock();
    }
  }
}

void scratch_pool::abandon() noexcept {
  count(&cbx_counters::scratch_bytes, 0 - held_.exchange(0));
}

}  // namespace cbx::impl

#include "classify/pointer_cache.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <mutex>
#include <set>
#include <utility>

#include "core/immortal.hpp"
#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

// The driver's own memory comes in aligned blocks of at least this size, and it calls the unused
// bytes of those pageable too. So a page's edges say nothing until some address of the caller's in
// the same block has proved to be pageable.
constexpr address driver_block = 64 * kib;

bool host_can_read(address at) {
  char byte = 0;
  iovec to{&byte, 1};
  iovec from{pointer_to(at), 1};
  return syscall(SYS_process_vm_readv, getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}

struct hidden_registrations {
  std::mutex mutex;
  std::set<address> starts;
};
constinit std::atomic<bool> any_hidden{false};

}  // namespace

[[gnu::hot]] void pointer_cache::reset(context& target, bool capturing, bool for_plan) {
  context_ = &target;
  capturing_ = capturing;
  for_plan_ = for_plan;
  regions_.clear();
  start_list(0);
}

[[gnu::hot]] void pointer_cache::start_list(std::size_t chunks) {
  questions_ = 0;
  if (std::exchange(pages_touched_, false)) {
    epoch_ = (epoch_ + flag_bits + 1) % page_size;
    if (epoch_ == 0) {
      std::fill_n(slots_.begin(), std::exchange(slots_dirty_, 0), 0);
    }
  }
  const std::size_t wanted =
      std::clamp(std::bit_ceil(chunks), tuning::least_cached_pages, tuning::most_cached_pages);
  slots_.resize(std::max(wanted, slots_.size()));
  last_slot_ = wanted - 1;
  slots_dirty_ = std::max(slots_dirty_, wanted);
}

[[gnu::hot]] pointer_cache::page_test pointer_cache::pageable_pages(page_trust trust) const {
  return pages_with(trust == page_trust::none ? never : trust == page_trust::whole ? seen : clear);
}

std::uint64_t& pointer_cache::slot_of(address at) {
  std::uint64_t& slot = slots_[(at >> page_shift) & last_slot_];
  const std::uint64_t tag = (at & ~(page_size - 1)) | epoch_;
  if ((slot & ~flag_bits) != tag) {
    slot = tag;
  }
  pages_touched_ = true;
  return slot;
}

region* pointer_cache::first_after(address at) const {
  // A binary search without branches, since a shuffled list would mispredict half of them.
  region* low = regions_.begin();
  for (std::size_t left = regions_.size(); left > 0;) {
    const std::size_t half = (left + 1) / 2;
    low += low[half - 1].begin <= at ? half : 0;
    left /= 2;
  }
  return low;
}

[[gnu::hot]] region pointer_cache::ask(address at) {
  ++questions_;
  region found = context_->region_at(at);
  // A graph's own allocations get their memory when it first runs, and until then look pageable.
  if (found.kind == space::pageable && (capturing_ || for_plan_) && !host_can_read(at)) {
    return {.kind = capturing_ ? space::device : space::unknown, .device = context_->device()};
  }
  // To a copy, memory that only the GPU can touch is device memory.
  found.kind = found.gpu_only ? space::device : found.kind;
  if (found.end != 0 && regions_.size() < tuning::most_cached_allocations) {
    regions_.room(1);
    region* const place = first_after(at);
    std::copy_backward(place, regions_.end(), regions_.end() + 1);
    *place = found;
    regions_.settle(regions_.end() + 1);
  }
  return found;
}

[[gnu::hot]] bool pointer_cache::edge_is_free(address page) {
  std::uint64_t& slot = slot_of(page);
  if ((slot & edge_asked) == 0) {
    ++questions_;
    slot |= edge_asked | (context_->is_pageable(page) ? edge_free : 0);
  }
  return (slot & edge_free) != 0;
}

[[gnu::hot]] bool pointer_cache::page_is_clear(address at, page_trust trust) {
  const bool worth_asking =
      (trust == page_trust::edges && pages_with(seen)(at)) ||
      (trust == page_trust::all_edges && pages_with(block_seen)(at & ~(driver_block - 1)));
  const address page = at & ~(page_size - 1);
  if (worth_asking && edge_is_free(page) && edge_is_free(page + page_size)) {
    slot_of(at) |= seen | clear;
    return true;
  }
  return false;
}

[[gnu::hot]] region pointer_cache::find(address at, page_trust trust) {
  if (const region* after = first_after(at); after != regions_.begin() && at < after[-1].end) {
    return after[-1];
  }
  if (pageable_pages(trust)(at) || page_is_clear(at, trust)) {
    return {};
  }
  const region found = ask(at);
  if (found.kind == space::pageable && trust != page_trust::none) {
    if (trust == page_trust::all_edges) {
      slot_of(at & ~(driver_block - 1)) |= block_seen;
    }
    slot_of(at) |= seen;
  }
  return found;
}

address pointer_cache::end_of(address at) {
  const address end = find(at, page_trust::none).end;
  return end != 0 ? end : last_address;
}

void note_registration(address begin, std::size_t size) {
  if (begin % page_size != 0 && size <= page_size - begin % page_size) {
    auto& hidden = immortal<hidden_registrations>();
    const std::scoped_lock lock(hidden.mutex);
    hidden.starts.insert(begin);
    any_hidden = true;
  }
}

void forget_registration(address begin) noexcept {
  if (any_hidden) {
    auto& hidden = immortal<hidden_registrations>();
    const std::scoped_lock lock(hidden.mutex);
    hidden.starts.erase(begin);
    any_hidden = !hidden.starts.empty();
  }
}

[[gnu::hot]] bool has_hidden_registrations() noexcept {
  return any_hidden.load(std::memory_order_relaxed);
}

}  // namespace cbx::impl

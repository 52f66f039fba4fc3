#include "memory/staging.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <thread>
#include <utility>

#include "core/counters.hpp"
#include "core/tuning.hpp"
#include "cpu/topology.hpp"

namespace cbx::impl {

struct alignas(cache_line) staging_slice {
  // A slice is *probed* while one thread holds it briefly, to see whether it can lease it.
  enum class state : std::uint8_t { free, probed, leased };

  // Every search reads these, and they are seldom written. `owner` is a stream's id plus one, so
  // that 0 is no stream.
  staging_slice* next = nullptr;
  std::atomic<std::uint64_t> owner{0};
  std::atomic<std::size_t> size{0};
  std::atomic<std::int64_t> started{0};  // when it was last filled from the front

  // Only the thread that changed `held` from free may touch the fields after it.
  alignas(cache_line) std::atomic<state> held{state::probed};
  pinned_block memory;
  cbx_event event = nullptr;
  std::size_t used = 0;  // bytes that unfinished work may be using
  bool lost = false;     // never reused: recording its event and waiting both failed

  bool try_probe() {
    state expected = state::free;
    return held.compare_exchange_strong(expected, state::probed, std::memory_order_acquire);
  }
  void let_go() { held.store(state::free, std::memory_order_release); }
};

namespace {

using slice = staging_slice;

// Each lease starts on a 128-byte line, the widest request that the GPU makes across the bus.
constexpr std::size_t wave_alignment = 128;

// Tries to probe a slice, and releases it at the end of the scope unless `keep` was called.
class probe {
 public:
  explicit probe(slice& target) : slice_(target.try_probe() ? &target : nullptr) {}
  probe(const probe&) = delete;
  probe& operator=(const probe&) = delete;
  ~probe() {
    if (slice_ != nullptr) {
      slice_->let_go();
    }
  }
  explicit operator bool() const { return slice_ != nullptr; }
  slice* keep() { return std::exchange(slice_, nullptr); }

 private:
  slice* slice_;
};

bool is_finished(const slice& probed, context& owner) {
  return probed.used == 0 || (!probed.lost && owner.event_done(probed.event));
}

void count_staging(std::size_t added, std::size_t removed) {
  count(&cbx_counters::staging_bytes, added - removed);
}

}  // namespace

staging_lease& staging_lease::operator=(staging_lease&& other) noexcept {
  release();
  memory_ = std::exchange(other.memory_, {});
  writable_ = other.writable_;
  unfenced_ = std::exchange(other.unfenced_, false);
  slice_ = std::exchange(other.slice_, nullptr);
  context_ = other.context_;
  stream_ = other.stream_;
  return *this;
}

void staging_lease::will_use(std::size_t bytes) {
  if (slice_ != nullptr) {
    const auto offset = static_cast<std::size_t>(memory_.host - slice_->memory.host);
    slice_->used = std::max(slice_->used, round_up(offset + bytes, wave_alignment));
    unfenced_ = true;
  }
}

void staging_lease::fence() {
  if (unfenced_) {
    context_->record_event(slice_->event, stream_);
    unfenced_ = false;
  }
}

void staging_lease::wait(bool whole_stream) {
  if (whole_stream) {
    context_->sync_stream(stream_);
  } else {
    fence();
    context_->sync_event(slice_->event);
  }
  unfenced_ = false;
  slice_->used = 0;
}

void staging_lease::release() noexcept {
  memory_ = {};
  if (slice_ == nullptr) {
    return;
  }
  // The event is still unrecorded only if the call failed part of the way through.
  try {
    fence();
  } catch (...) {
    try {
      wait(true);
    } catch (...) {
      slice_->lost = true;
      slice_->owner = 0;
    }
  }
  unfenced_ = false;
  std::exchange(slice_, nullptr)->let_go();
}

// The asking stream's own slices that are large enough.
struct staging_pool::own_slices {
  slice* oldest = nullptr;
  slice* newest = nullptr;
  bool contended = false;  // another thread was looking at one
};

std::size_t staging_pool::slice_size(std::size_t limit) {
  return std::clamp(std::bit_floor(limit / 4), tuning::smallest_slice_bytes,
                    tuning::largest_slice_bytes);
}

staging_lease staging_pool::lease_of(slice& claimed, const staging_request& wanted,
                                     bool in_stream_order) {
  const std::size_t offset = in_stream_order ? 0 : claimed.used;
  if (claimed.used == 0) {
    claimed.owner.store(wanted.stream_id + 1, std::memory_order_relaxed);
  }
  claimed.held.store(slice::state::leased, std::memory_order_relaxed);
  staging_lease lease({claimed.memory.host + offset, claimed.memory.device + offset, wanted.size});
  lease.writable_ = !in_stream_order;
  lease.slice_ = &claimed;
  lease.context_ = &context_;
  lease.stream_ = wanted.stream;
  return lease;
}

slice* staging_pool::claim_room(const staging_request& wanted, own_slices& seen) {
  const auto is_own = [&](const slice& one) {
    return one.owner.load(std::memory_order_relaxed) == wanted.stream_id + 1 &&
           one.size.load(std::memory_order_relaxed) >= wanted.size;
  };
  for (slice* one = slices_.load(std::memory_order_acquire); one != nullptr; one = one->next) {
    if (!is_own(*one)) {
      continue;
    }
    probe probed(*one);
    if (!probed) {
      seen.contended = seen.contended || one->held != slice::state::leased;
    } else if (is_own(*one)) {
      if (one->used + wanted.size <= one->memory.size) {
        return probed.keep();
      }
      seen.oldest =
          seen.oldest == nullptr || one->started < seen.oldest->started ? one : seen.oldest;
      seen.newest =
          seen.newest == nullptr || one->started > seen.newest->started ? one : seen.newest;
    }
  }
  return nullptr;
}

slice* staging_pool::claim_finished(const staging_request& wanted, const own_slices& seen) {
  // An event query costs 1.6 microseconds, and a stream finishes its work in order. So each
  // stream's oldest slice is queried first, and if that is busy its others are skipped.
  std::array<std::uint64_t, 16> busy{};
  std::size_t busy_count = 0;
  const auto attempt = [&](slice& one) -> slice* {
    probe probed(one);
    if (!probed || one.memory.size < wanted.size) {
      return nullptr;
    }
    if (one.used != 0 && std::count(busy.begin(), busy.begin() + busy_count, one.owner) != 0) {
      return nullptr;
    }
    if (is_finished(one, context_)) {
      one.used = 0;
      return probed.keep();
    }
    if (busy_count < busy.size() && &one != seen.newest) {
      busy[busy_count++] = one.owner;
    }
    return nullptr;
  };
  // The stream's newest slice is tried before those, being the likeliest to be in the CPU's cache.
  slice* found = seen.newest != nullptr && !wanted.stream_is_busy ? attempt(*seen.newest) : nullptr;
  if (found == nullptr && seen.oldest != nullptr) {
    found = attempt(*seen.oldest);
  }
  for (std::int64_t after = -1; found == nullptr;) {
    slice* oldest = nullptr;
    std::int64_t its_start = INT64_MAX;
    for (slice* one = slices_.load(std::memory_order_acquire); one != nullptr; one = one->next) {
      const std::int64_t start = one->started;
      if (start > after && start < its_start && one->size >= wanted.size) {
        oldest = one;
        its_start = start;
      }
    }
    if (oldest == nullptr) {
      return nullptr;
    }
    after = its_start;
    found = oldest != seen.oldest ? attempt(*oldest) : nullptr;
  }
  return found;
}

slice& staging_pool::claim_empty() {
  for (slice* one = slices_.load(std::memory_order_acquire); one != nullptr; one = one->next) {
    if (one->size == 0) {
      if (probe probed(*one); probed && one->memory.size == 0) {
        return *probed.keep();
      }
    }
  }
  auto* const added = new slice;
  added->next = slices_;
  while (!slices_.compare_exchange_weak(added->next, added)) {
  }
  return *added;
}

slice* staging_pool::grow(const staging_request& wanted, bool past_cap) {
  const std::size_t size = slice_size(wanted.limit);
  std::size_t held = held_;
  do {
    if (!past_cap && held + size > wanted.limit) {
      return nullptr;
    }
  } while (!held_.compare_exchange_weak(held, held + size));
  slice* empty = nullptr;
  try {
    empty = &claim_empty();
    empty->event = empty->event != nullptr ? empty->event : context_.create_event();
    const node_preference near(context_.caps().numa_node);
    empty->memory = context_.allocate_pinned(size);
  } catch (...) {
    held_ -= size;
    if (empty != nullptr) {
      empty->let_go();
    }
    throw;
  }
  empty->size = size;
  count_staging(size, 0);
  return empty;
}

staging_lease staging_pool::take(const staging_request& wanted) {
  const auto restarted = [&](slice& claimed) {
    claimed.started = std::chrono::steady_clock::now().time_since_epoch().count();
    return lease_of(claimed, wanted, false);
  };
  for (;; std::this_thread::yield()) {
    own_slices seen;
    if (slice* const roomy = claim_room(wanted, seen)) {
      return roomy->used == 0 ? restarted(*roomy) : lease_of(*roomy, wanted, false);
    }
    if (slice* const finished = claim_finished(wanted, seen)) {
      return restarted(*finished);
    }
    const bool holds_none = seen.oldest == nullptr && !seen.contended;
    if (wanted.policy != when_full::reuse_at_once || holds_none) {
      if (slice* const added = grow(wanted, holds_none && wanted.policy != when_full::give_up)) {
        return restarted(*added);
      }
    }
    if (wanted.policy == when_full::give_up) {
      return {};
    }
    if (seen.oldest == nullptr) {
      continue;
    }
    probe own(*seen.oldest);
    if (!own || seen.oldest->owner != wanted.stream_id + 1 || seen.oldest->size < wanted.size) {
      continue;
    }
    staging_lease lease = lease_of(*own.keep(), wanted, true);
    if (wanted.policy == when_full::wait) {
      count(&cbx_counters::staging_waits);
      lease.wait(false);
      lease.writable_ = true;
    }
    seen.oldest->started = std::chrono::steady_clock::now().time_since_epoch().count();
    return lease;
  }
}

void staging_pool::trim() {
  for (slice* one = slices_.load(std::memory_order_acquire); one != nullptr; one = one->next) {
    pinned_block memory;
    cbx_event event = nullptr;
    if (const probe probed(*one); probed && is_finished(*one, context_)) {
      event = std::exchange(one->event, nullptr);
      memory = std::exchange(one->memory, {});
      one->size = one->owner = one->used = 0;
    }
    // The slice has been released by now. Freeing may wait for the whole device, and no other
    // thread should wait for that.
    const auto destroy_event = [&] {
      if (event != nullptr) {
        context_.destroy_event(event);
      }
    };
    held_ -= memory.size;
    count_staging(0, memory.size);
    try {
      if (memory.host != nullptr) {
        context_.release(memory.host, space::pinned);
      }
    } catch (...) {
      destroy_event();
      throw;
    }
    destroy_event();
  }
}

void staging_pool::abandon() noexcept { count_staging(0, held_.exchange(0)); }

}  // namespace cbx::impl

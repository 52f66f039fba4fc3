#include "memory/staging.hpp"

#include <algorithm>
#include <bit>
#include <thread>
#include <utility>

#include "core/counters.hpp"
#include "cpu/topology.hpp"

namespace cbx::impl {
namespace {

// Each lease starts on a 128-byte line, the widest request that the GPU makes across the bus.
constexpr std::size_t wave_alignment = 128;

std::size_t slice_size_for(std::size_t bytes) {
  return std::bit_ceil(std::max(bytes, tuning::smallest_slice_bytes));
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
      // Nothing can say when this slice is free, so it stays leased.
      slice_ = nullptr;
    }
  }
  unfenced_ = false;
  if (slice_ != nullptr) {
    std::exchange(slice_, nullptr)->leased.store(false, std::memory_order_release);
  }
}

// One call's search for a lease.
class staging_pool::search {
 public:
  search(staging_pool& pool, const staging_request& wanted)
      : pool_(pool),
        slices_(pool.slices_),
        wanted_(wanted),
        lock_(pool.mutex_),
        slab_size_(slab_size(wanted.limit)),
        warm_(pool.allocator_.is_enabled()),
        reserve_(warm_ && wanted.limit >= tuning::warm_slabs * slab_size_ ? slab_size_ : 0) {}

  staging_lease run() {
    for (;;) {
      const bool scarce = blocked_ || pool_.slabs_.used_bytes() >= 2 * wanted_.limit;
      size_ = scarce ? wanted_.least : wanted_.size;
      if (staging_lease lease = in_own_slice()) {
        return lease;
      }
      if (!blocked_ && pool_.events_.spare() <= (warm_ ? tuning::reserved_events : 0)) {
        grow([&events = pool_.events_, count = warm_ ? tuning::warm_events : 1] {
          events.stock(count);
        });
      } else if (staging_lease lease; decide(lease)) {
        return lease;
      }
    }
  }

 private:
  using iterator = slice_map::iterator;

  [[nodiscard]] bool is_own(iterator one) const {
    return one != slices_.end() && one->first.first == wanted_.stream_id;
  }
  [[nodiscard]] iterator oldest() const { return slices_.lower_bound({wanted_.stream_id, 0}); }

  staging_lease in_own_slice() {
    iterator one = slices_.upper_bound({wanted_.stream_id, UINT64_MAX});
    for (std::size_t seen = 0; seen < tuning::slices_searched && one != slices_.begin(); ++seen) {
      if (!is_own(--one)) {
        break;
      }
      staging_slice& slice = one->second;
      largest_own_ = std::max(largest_own_, slice.memory.size);
      if (!slice.leased && slice.used + size_ <= slice.memory.size) {
        return lease_of(slice, slice.used);
      }
    }
    return {};
  }

  // False if the search must start again, since the lock was let go.
  bool decide(staging_lease& lease) {
    const when_full policy = wanted_.policy;
    // A stream finishes its work in order, so only its oldest slice is worth an event query.
    iterator shared = oldest();
    while (is_own(shared) && shared->second.leased) {
      ++shared;
    }
    if (is_own(shared)) {
      pool_.try_retiring(shared);
    }
    for (shared = oldest();
         is_own(shared) && (shared->second.leased || shared->second.memory.size < size_);) {
      ++shared;
    }
    const bool optional = policy == when_full::give_up || policy == when_full::reuse_or_give_up;
    const bool can_share = is_own(shared) && policy != when_full::give_up;
    const bool needy = !can_share && !optional;
    const bool shares_first =
        can_share && (policy == when_full::reuse_at_once || policy == when_full::reuse_or_give_up);

    lease = in_new_slice(needy);
    for (std::size_t left = needy ? slices_.size() : tuning::slices_searched;
         !lease && !shares_first && left != 0 && retire_next_of_others(); --left) {
      lease = in_new_slice(needy);
    }
    if (lease) {
      return true;
    }
    const bool below_cap = pool_.held_ + slab_size_ <= wanted_.limit;
    if (needy || (below_cap && !shares_first)) {
      if (!blocked_) {
        grow([&pool = pool_, limit = wanted_.limit, needy] { pool.add_slab(limit, needy); });
        return false;
      }
      // A call that cannot go on takes whatever comes first: the new slab, or a finished slice.
      if (needy || policy == when_full::wait) {
        lock_.unlock();
        std::this_thread::sleep_for(tuning::staging_poll);
        blocked_ = pool_.allocator_.is_running();
        lock_.lock();
        return false;
      }
    }
    lease = can_share ? share(shared) : staging_lease();
    return true;
  }

  // Takes the streams in turn, across calls. False if there is no other stream.
  bool retire_next_of_others() {
    iterator one = slices_.upper_bound(pool_.searched_);
    for (int turn = 0; turn < 3 && (one == slices_.end() || is_own(one)); ++turn) {
      one = one == slices_.end() ? slices_.begin()
                                 : slices_.upper_bound({wanted_.stream_id, UINT64_MAX});
    }
    if (one == slices_.end() || is_own(one)) {
      return false;
    }
    const slice_key key = one->first;
    const bool was_leased = one->second.leased;
    // If a stream's oldest slice is busy, so are its others.
    pool_.searched_ =
        pool_.try_retiring(one) || was_leased ? key : slice_key{key.first, UINT64_MAX};
    return true;
  }

  staging_lease in_new_slice(bool needy) {
    slab_set& slabs = pool_.slabs_;
    const std::size_t exact = slice_size_for(size_);
    const std::size_t ample =
        std::clamp(2 * largest_own_, exact, std::min(slab_size_, exact * tuning::leases_in_slice));
    if (pool_.spare_nodes_.empty()) {
      pool_.spare_nodes_[{}];
    }
    for (const std::size_t size : {ample, exact}) {
      const bool urgent = needy && size == exact;
      const std::size_t kept = urgent && blocked_ ? 0 : reserve_;
      if (pool_.events_.spare() == 0 || slabs.free_bytes() < size + kept ||
          (!urgent && slabs.used_bytes() + size + kept > wanted_.limit)) {
        continue;
      }
      cbx_event event = pool_.events_.take();
      const pinned_block memory = slabs.take(size);
      if (memory.host == nullptr) {
        pool_.events_.give(event);
        continue;
      }
      staging_slice& slice = make_newest(pool_.spare_nodes_.extract(pool_.spare_nodes_.begin()));
      slice.memory = memory;
      slice.event = event;
      slice.used = 0;
      return lease_of(slice, 0);
    }
    return {};
  }

  staging_lease share(iterator own) {
    staging_lease lease = lease_of(make_newest(slices_.extract(own)), 0);
    lease.writable_ = wanted_.policy == when_full::wait;
    if (lease.writable_) {
      lock_.unlock();
      count(&cbx_counters::staging_waits);
      lease.wait(false);
    }
    return lease;
  }

  staging_slice& make_newest(slice_map::node_type node) {
    node.key() = {wanted_.stream_id, ++pool_.last_age_};
    return slices_.insert(std::move(node)).position->second;
  }

  staging_lease lease_of(staging_slice& slice, std::size_t offset) const {
    slice.leased.store(true, std::memory_order_relaxed);
    staging_lease lease({slice.memory.host + offset, slice.memory.device + offset, size_});
    lease.slice_ = &slice;
    lease.context_ = &pool_.context_;
    lease.stream_ = wanted_.stream;
    return lease;
  }

  void grow(std::function<void()> job) {
    lock_.unlock();
    blocked_ = !pool_.allocator_.run(std::move(job));
    lock_.lock();
  }

  staging_pool& pool_;
  slice_map& slices_;
  const staging_request& wanted_;
  std::unique_lock<std::mutex> lock_;
  std::size_t slab_size_;
  bool warm_;
  std::size_t reserve_;
  std::size_t size_ = 0;  // of the lease
  std::size_t largest_own_ = 0;
  bool blocked_ = false;  // the last allocation has not come back
};

std::size_t staging_pool::slab_size(std::size_t limit) {
  return std::clamp(std::bit_floor(limit / 4), tuning::smallest_slab_bytes,
                    tuning::largest_slab_bytes);
}

staging_lease staging_pool::take(const staging_request& wanted) {
  return search(*this, wanted).run();
}

bool staging_pool::try_retiring(slice_map::iterator one) {
  const staging_slice& slice = one->second;
  if (slice.leased || (slice.used != 0 && !context_.event_done(slice.event))) {
    return false;
  }
  slabs_.give(slice.memory);
  events_.give(slice.event);
  spare_nodes_.insert(slices_.extract(one));
  return true;
}

void staging_pool::retire_all_finished() {
  for (auto one = slices_.begin(); one != slices_.end();) {
    try_retiring(one++);
  }
}

void staging_pool::add_slab(std::size_t limit, bool past_cap) {
  const std::size_t size = slab_size(limit);
  std::list<slab_set::slab> added(1);
  std::unique_lock lock(mutex_);
  if (!past_cap && held_ + size > limit) {
    return;
  }
  held_ += size;
  lock.unlock();
  try {
    const node_preference near(context_.caps().numa_node);
    added.front().memory = context_.allocate_pinned(size);
  } catch (...) {
    lock.lock();
    held_ -= size;
    throw;
  }
  lock.lock();
  slabs_.add(added);
  count(&cbx_counters::staging_bytes, size);
}

void staging_pool::warm_up(std::size_t limit) {
  const std::size_t size = slab_size(limit);
  std::unique_lock lock(mutex_);
  retire_all_finished();
  const std::size_t free = slabs_.free_bytes() / size;
  lock.unlock();
  for (std::size_t ready = free; ready < tuning::warm_slabs; ++ready) {
    add_slab(limit, ready == 0);
  }
}

void staging_pool::trim() {
  std::unique_lock lock(mutex_);
  retire_all_finished();
  spare_nodes_.clear();
  for (pinned_block memory; (memory = slabs_.remove_unused()).host != nullptr; lock.lock()) {
    held_ -= memory.size;
    count(&cbx_counters::staging_bytes, 0 - memory.size);
    // Freeing may wait for the whole device, and no other thread should wait for that.
    lock.unlock();
    context_.release(memory.host, space::pinned);
  }
}

void staging_pool::abandon() noexcept {
  const std::scoped_lock lock(mutex_);
  count(&cbx_counters::staging_bytes, 0 - slabs_.used_bytes() - slabs_.free_bytes());
}

}  // namespace cbx::impl

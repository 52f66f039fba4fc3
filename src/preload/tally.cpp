#include "preload/tally.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <new>
#include <utility>

#include "preload/location.hpp"
#include "preload/memory.hpp"
#include "preload/thresholds.hpp"

namespace cbx::impl::preload {
namespace {

struct guarded_tallies : tallies {
  std::mutex mutex;
  const guarded_tallies* parents = nullptr;  // kept, or a leak checker would blame the program
};

guarded_tallies*& own_tallies() {
  static guarded_tallies* own = new guarded_tallies;
  return own;
}

// A thread's latest small copies, between the same spaces and on one stream, with no other work
// between them.
struct loop {
  space from;
  space to;
  CUstream stream;
  std::size_t length;
  bool waits;        // after each copy but the last
  bool last_waited;  // so far
  totals pending;    // not yet added to the site
  totals* site;      // once it is long enough
};

[[gnu::tls_model("initial-exec")]] constinit thread_local loop current{};

// A child reports its own copies alone. The parent's tallies may be locked, so it starts anew.
[[gnu::constructor]] void start_afresh_at_fork() {
  if (settings().report) {
    pthread_atfork(nullptr, nullptr, [] {
      const guarded_tallies* const parents = std::exchange(own_tallies(), new guarded_tallies);
      own_tallies()->parents = parents;
      own_tallies()->forked = true;
      current = {};
    });
    own_tallies();
  }
}

copy_kind add_copy(const box& one, bool taken, double seconds) {
  const std::size_t bytes = one.bytes();
  const auto* const above = std::ranges::upper_bound(size_classes, bytes);
  const copy_kind kind{space_at(one.src), space_at(one.dst),
                       static_cast<std::size_t>(above - size_classes) - 1};
  auto& all = *own_tallies();
  const std::scoped_lock lock(all.mutex);
  all.copies[kind] += {1, bytes, seconds, taken ? 1U : 0U, taken ? bytes : 0};
  return kind;
}

void extend_loop(const lone_copy& copy, const copy_kind& kind, double seconds) {
  if (current.length == 1) {
    current.waits = current.last_waited;
  }
  if (current.length == 0 || current.from != kind.from || current.to != kind.to ||
      current.stream != copy.stream || current.waits != current.last_waited) {
    current = {kind.from, kind.to, copy.stream, 0, false, false, {.loops = 1}, nullptr};
  }
  current.last_waited = copy.synchronous && (is_host(kind.from) || is_host(kind.to));
  current.pending += {1, copy.what.bytes(), seconds};
  auto& all = *own_tallies();
  if (++current.length == shortest_loop) {
    loop_site site{frames_of_caller(), kind.from, kind.to, current.waits};
    const std::scoped_lock lock(all.mutex);
    current.site = &all.loops[std::move(site)];
  }
  if (current.site != nullptr) {
    const std::scoped_lock lock(all.mutex);
    *current.site += std::exchange(current.pending, {});
  }
}

}  // namespace

totals& totals::operator+=(const totals& more) {
  copies += more.copies;
  bytes += more.bytes;
  seconds += more.seconds;
  taken_copies += more.taken_copies;
  taken_bytes += more.taken_bytes;
  loops += more.loops;
  return *this;
}

void tally(const lone_copy& copy, bool taken, double seconds) noexcept {
  try {
    const copy_kind kind = add_copy(copy.what, taken, seconds);
    if (copy.what.bytes() <= largest_loop_copy && kind.from != space::unknown &&
        kind.to != space::unknown) {
      extend_loop(copy, kind, seconds);
      return;
    }
  } catch (const std::bad_alloc&) {
    warn("out of memory; the report lacks a copy");
  }
  tally_work();
}

void tally(const batch& list, bool taken, double seconds) noexcept {
  try {
    for (std::size_t i = 0; i < list.count; ++i) {
      add_copy(list.entry(i), taken, seconds / static_cast<double>(list.count));
    }
  } catch (const std::bad_alloc&) {
    warn("out of memory; the report lacks a copy");
  }
  tally_work();
}

void tally_wait(double seconds) noexcept {
  if (current.length == 0 || std::exchange(current.last_waited, true)) {
    return;
  }
  const std::scoped_lock lock(own_tallies()->mutex);
  (current.site != nullptr ? *current.site : current.pending).seconds += seconds;
}

void tally_work() noexcept { current.length = 0; }

tallies tallies_so_far() {
  auto& all = *own_tallies();
  const std::scoped_lock lock(all.mutex);
  return static_cast<const tallies&>(all);
}

}  // namespace cbx::impl::preload

// The consumer's side of the protocol, which a GPU's first warp and the host back end's thread both
// run. Not an interface: include <cbx/ring.cuh>.
//
// A Poller supplies what differs between the two:
//   is_block    whether there are more threads to hand work to
//   is_first()  true in the one thread that runs commands and writes
//   converge()  a barrier among the polling threads
//   gather()    acquires several words in one trip across the bus
//   poll()      the same, up to `tries` times, until the first four are a whole slot; says if so
//   now_ns(), cycles(), invoke(handler, call)
#pragma once

#include <cbx/ring/call.hpp>

// These templates call either host or device functions, as their Poller decides.
#ifdef __NVCC__
#define CBX_RING_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define CBX_RING_EITHER_SIDE
#endif

namespace cbx::ring_detail {

// What one launch knows.
struct session {
  port* base;
  word capacity;
  word threads;
  word idle_ns;
  word settle_cycles;
  word launch;
  word next;  // the ticket to run next
  word silent_failures;
  bool retired;
};

CBX_RING_EITHER_SIDE
template <class Poller>
CBX_RING_ANYWHERE session open_session(port* base) {
  const word* const from[] = {&base->capacity,       &base->threads, &base->idle_ns,
                              &base->settle_cycles,  &base->retired, &base->done,
                              &base->silent_failures};
  word got[7];
  Poller::gather(from, got);
  // Every launch retires once, and after the one before it has ended.
  return {base, got[0], got[1], got[2], got[3], got[4] + 1, got[5], got[6], false};
}

// `command` is also on the desk, where the handler can point at it.
CBX_RING_EITHER_SIDE
template <class Poller, class Handler>
CBX_RING_ANYWHERE verdict run(Handler& handler, port* base, word ticket, const message& command,
                              desk& at, const crew& threads = {}) {
  if (command_head::cancelled::of(command) != 0) {
    return {ring_outcome::cancelled, 0};
  }
  ring_call call = call_access::make(base, ticket, command, at, threads);
  // Handlers use these words as whatever type they like.
  asm volatile("" ::: "memory");
  const std::uint32_t outcome = Poller::invoke(handler, call);
  asm volatile("" ::: "memory");
  return call_access::verdict_of(call, outcome);
}

CBX_RING_ANYWHERE bool wants_result(const message& command) {
  return command_head::wants_result::of(command) != 0;
}

CBX_RING_ANYWHERE std::uint32_t threads_of(const message& command) {
  return command_head::threads_less_one::of(command) + 1;
}

CBX_RING_ANYWHERE bool fails_silently(const message& command, const verdict& ended) {
  return !wants_result(command) && ended.outcome != ring_outcome::done &&
         command_head::cancelled::of(command) == 0;
}

// The slot is free: the CPU kept it when it pushed the command.
CBX_RING_ANYWHERE void answer(port* base, word capacity, const message& command, message result,
                              const verdict& ended) {
  result.head = result_head::outcome::with(ended.outcome) | result_head::size::with(ended.size);
  send(result_slots(base, capacity), capacity, command_head::result_number::of(command), result);
}

// The release of `done` that follows carries this with it.
CBX_RING_ANYWHERE void count_failures(session& s, word more) {
  s.silent_failures += more;
  store_released(s.base->silent_failures, s.silent_failures);
}

// Why `lead` returned.
enum class cue : std::uint8_t {
  leave,
  crowd,   // the command on the desk wants several threads
  backlog  // several commands are waiting
};

// Runs the next command in this thread alone, and says so to the CPU. `now` is a copy of `s`.
CBX_RING_EITHER_SIDE
template <class Poller, class Handler>
CBX_RING_ANYWHERE void run_alone(session& s, const session& now, const message& command, desk& at,
                                 Handler& handler) {
  const verdict ended = run<Poller>(handler, now.base, now.next, command, at);
  const message result = at.result;
  if (fails_silently(command, ended)) {
    count_failures(s, 1);
  }
  // A short result vouches for itself by its lap bits. Taking a long command's result also frees
  // its payload, so the reads of that must be released.
  const bool fence_last = ended.reply_only && command_head::is_long::of(command) == 0;
  if (!fence_last) {
    begin_release();
  }
  if (wants_result(command)) {
    answer(now.base, now.capacity, command, result, ended);
  }
  const word answered_at = Poller::cycles();
  if (fence_last) {
    begin_release();
  }
  store_released(now.base->done, now.next + 1);
  s.next = now.next + 1;
  // A poll sent right behind a result reaches the host before the command that answers it, and
  // holds up the next poll for a whole trip.
  while (Poller::is_block && wants_result(command) &&
         Poller::cycles() - answered_at < s.settle_cycles) {
  }
}

// An idle consumer looks at `turn` and the clock once in this many polls. Each look makes a poll
// 0.15 us longer on an H200.
inline constexpr unsigned polls_per_look = 16;

// Polls, and runs commands that come one at a time and want one thread. The polling threads share
// `s` and `at`; the first writes them, between a `poll` and a `converge`.
//
// Parking: the consumer stores `retired`, fences, and polls once more; a producer stores its
// command, fences, and looks at `retired`. So at least one sees the other. If the producer does, it
// queues another launch behind this one, which starts at whatever `done` this one leaves. A resume
// is a store to `turn` under the same rule.
CBX_RING_EITHER_SIDE
template <class Poller, class Handler>
CBX_RING_ANYWHERE cue lead(session& s, desk& at, Handler& handler) {
  word misses = 0;
  word idle_since = 0;
  for (;;) {
    const session now = s;
    const bool looks = now.retired || misses % polls_per_look == 0;
    const slot* const slots = command_slots(now.base);
    const word* const first = slots[index_of(now.next, now.capacity)].words;
    const word* const second = slots[index_of(now.next + 1, now.capacity)].words;
    const word* const from[] = {first,     first + 1,  first + 2,
                                first + 3, second + 3, looks ? &now.base->turn : first};
    word got[6];
    const unsigned tries = looks ? 1 : polls_per_look - 1;
    const bool whole = Poller::poll(from, got, lap_of(now.next, now.capacity), tries);
    const bool evicted = looks && got[5] != now.launch;

    if (whole && !evicted) {
      const message command = unseal({{got[0], got[1], got[2], got[3]}});
      if (Poller::is_first()) {
        at = {command, {}};
      }
      if (Poller::is_block && is_of_lap(got[4], lap_of(now.next + 1, now.capacity))) {
        return cue::backlog;
      }
      if (Poller::is_block && threads_of(command) > 1) {
        return cue::crowd;
      }
      if (Poller::is_first()) {
        run_alone<Poller>(s, now, command, at, handler);
      }
      Poller::converge();
      misses = idle_since = 0;
      continue;
    }

    if (now.retired) {
      return cue::leave;
    }
    if (looks) {
      if (Poller::is_first()) {
        const word time = Poller::now_ns();
        idle_since = misses == 0 ? time : idle_since;
        if (evicted || time - idle_since >= now.idle_ns) {
          store_released(now.base->retired, now.launch);
          full_fence();
          s.retired = true;
        }
      }
      Poller::converge();
    }
    misses += tries;
  }
}

}  // namespace cbx::ring_detail

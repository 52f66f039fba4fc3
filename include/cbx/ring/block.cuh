// How a thread block consumes a ring. Not an interface: include <cbx/ring.cuh>.
//
// The first warp polls while the others sleep at a barrier, which keeps a lone command's path
// short. It wakes them for a command that wants several threads, and for a backlog, of which each
// thread fetches one command.
#pragma once

#include <cbx/ring/consumer.hpp>

namespace cbx::ring_detail {

inline constexpr unsigned warp = 32;
inline constexpr unsigned all_lanes = ~0U;

struct warp_poller {
  static constexpr bool is_block = true;

  static __device__ bool is_first() { return threadIdx.x == 0; }
  static __device__ void converge() { __syncwarp(); }

  template <unsigned Count>
  static __device__ __forceinline__ void gather(const word* const (&from)[Count],
                                                word (&got)[Count]) {
    spread(load_acquire(own_word(from)), got);
  }

  template <unsigned Count>
  static __device__ __forceinline__ bool poll(const word* const (&from)[Count], word (&got)[Count],
                                              word lap, unsigned tries) {
    const word& own = own_word(from);
    word value;
    bool whole;
    do {
      value = load_acquire(own);
      whole = __all_sync(all_lanes, threadIdx.x > short_words || is_of_lap(value, lap)) != 0;
    } while (!whole && --tries != 0);
    spread(value, got);
    return whole;
  }

  static __device__ word now_ns() {
    word now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
  }

  static __device__ word cycles() { return static_cast<word>(clock64()); }

  template <class Handler>
  static __device__ __forceinline__ std::uint32_t invoke(Handler& handler, ring_call& call) {
    return handler(call);
  }

 private:
  // Each lane loads one word, in one instruction. Separate loads of a 32-byte sector cross the bus
  // one after the other, which on an H200 adds 1.1 us for each.
  template <unsigned Count>
  static __device__ __forceinline__ const word& own_word(const word* const (&from)[Count]) {
    const word* own = from[0];
#pragma unroll
    for (unsigned lane = 1; lane < Count; ++lane) {
      own = threadIdx.x == lane ? from[lane] : own;
    }
    return *own;
  }

  template <unsigned Count>
  static __device__ __forceinline__ void spread(word value, word (&got)[Count]) {
    __syncwarp();  // hands on what each lane acquired
#pragma unroll
    for (unsigned lane = 0; lane < Count; ++lane) {
      got[lane] = __shfl_sync(all_lanes, value, lane);
    }
  }
};

struct block_memory {
  desk at;
  session state;              // kept here to leave the registers to handlers
  word ticket;                // of the command on the desk
  std::uint32_t whole[warp];  // a bit for each thread whose command has arrived
  std::uint32_t loose[warp];  // and for each whose command may run beside its neighbours
  std::uint32_t outcome;
  std::uint32_t reply_size;
  std::uint32_t arrivals;
  cue why;
};

// One for all instantiations of the templates below.
inline __device__ block_memory& shared_memory() {
  __shared__ block_memory memory;
  return memory;
}

// Loads a slot for each lane, numbered from `first`. Each load covers 16 whole slots: a lane that
// loaded the two halves of its own would move every sector twice, and halve the rate.
inline __device__ slot fetch_slots(const slot* slots, word capacity, word first) {
  const unsigned lane = threadIdx.x % warp;
  const unsigned half = lane % 2;
  word low[2];
  word high[2];
  const auto load = [&](word number, word(&to)[2]) {
    asm volatile("ld.relaxed.sys.v2.u64 {%0, %1}, [%2];"
                 : "=l"(to[0]), "=l"(to[1])
                 : "l"(slots[index_of(number, capacity)].words + 2 * half)
                 : "memory");
  };
  load(first + lane / 2, low);
  load(first + warp / 2 + lane / 2, high);

  const unsigned upper = lane / (warp / 2);
  const unsigned source = 2 * lane % warp + upper;
  slot own;
#pragma unroll
  for (unsigned k = 0; k < 2; ++k) {
    const word a = __shfl_sync(all_lanes, half == 0 ? low[k] : high[k], source);
    const word b = __shfl_sync(all_lanes, half == 0 ? high[k] : low[k], source ^ 1);
    own.words[k] = upper == 0 ? a : b;
    own.words[2 + k] = upper == 0 ? b : a;
  }
  return own;
}

// The commands that the threads hold, cut into steps that run one after another. A step is one
// command, or neighbours that are independent and want one thread each.
struct schedule {
  unsigned commands;  // those before the first that has not arrived
  unsigned steps;
  unsigned own_step;  // `steps` in a thread that holds none
};

inline __device__ schedule make_schedule(bool whole, bool loose) {
  block_memory& shared = shared_memory();
  const unsigned lane = threadIdx.x % warp;
  const unsigned own_warp = threadIdx.x / warp;
  const unsigned whole_lanes = __ballot_sync(all_lanes, whole);
  const unsigned loose_lanes = __ballot_sync(all_lanes, loose);
  if (lane == 0) {
    shared.whole[own_warp] = whole_lanes;
    shared.loose[own_warp] = loose_lanes;
  }
  __syncthreads();

  // From here on lane n stands for warp n.
  const bool exists = lane < blockDim.x / warp;
  const unsigned arrived = exists ? shared.whole[lane] : 0;
  const unsigned joins = exists ? shared.loose[lane] : 0;
  const unsigned with_gaps = __ballot_sync(all_lanes, arrived != all_lanes);
  const unsigned counted = (with_gaps & ((1U << lane) - 1)) != 0 ? 0 : arrived & ~(arrived + 1);
  const unsigned before = __shfl_up_sync(all_lanes, joins, 1);
  const unsigned starts = counted & ~(joins & (joins << 1 | (lane == 0 ? 0 : before >> 31)));

  // A running total of commands in the low half, and of steps in the high.
  unsigned total = __popc(counted) | __popc(starts) << 16;
#pragma unroll
  for (unsigned reach = 1; reach < warp; reach *= 2) {
    const unsigned lower = __shfl_up_sync(all_lanes, total, reach);
    total += lane >= reach ? lower : 0;
  }
  const unsigned all = __shfl_sync(all_lanes, total, warp - 1);
  const unsigned steps_so_far = __shfl_sync(all_lanes, total, own_warp) >> 16;
  const unsigned later_starts = __popc(__shfl_sync(all_lanes, starts, own_warp) >> lane >> 1);
  const unsigned commands = all & 0xffff;
  const unsigned steps = all >> 16;
  return {commands, steps, threadIdx.x < commands ? steps_so_far - later_starts - 1 : steps};
}

// Runs the command on the desk, with the first threads of the block. Every thread calls it. The
// highest outcome counts.
template <class Handler>
__device__ __forceinline__ verdict run_crowd(Handler& handler, port* base) {
  block_memory& shared = shared_memory();
  const crew threads{threadIdx.x, threads_of(shared.at.command), &shared.arrivals};
  if (threads.rank < threads.size) {
    const verdict part =
        run<warp_poller>(handler, base, shared.ticket, shared.at.command, shared.at, threads);
    if (part.outcome != ring_outcome::done) {
      atomicMax(&shared.outcome, part.outcome);
    }
    if (part.size != 0) {
      atomicMax(&shared.reply_size, part.size);
    }
  }
  __syncthreads();
  return {shared.outcome, shared.reply_size};
}

// A batch of slow commands stops after this long, so that a pause is seen. About 100 us.
inline constexpr unsigned batch_cycles = 200'000;

// Runs each thread's command, from ticket `first` on, and sends the results. Returns how many ran.
// The caller releases `done`.
template <class Handler>
__device__ __forceinline__ unsigned run_batch(port* base, word first, const message& command,
                                              const schedule& plan, Handler& handler) {
  block_memory& shared = shared_memory();
  const long long start = clock64();
  const bool crowded = threads_of(command) > 1;
  bool failed = false;
  unsigned step = 0;
  for (bool late = false; step < plan.steps && !late; ++step) {
    const bool mine = step == plan.own_step;
    if (mine && crowded) {
      shared.at = {command, {}};
      shared.ticket = first + threadIdx.x;
      shared.outcome = shared.reply_size = shared.arrivals = 0;
    }
    verdict ended;
    desk own;  // in local memory, which is slow enough to be worth sparing
    if (__syncthreads_or(mine && crowded) != 0) {
      ended = run_crowd(handler, base);
      if (mine) {
        own.result = shared.at.result;
      }
    } else if (mine) {
      own.command = command;
      if (wants_result(command)) {
        own.result = {};
      }
      ended = run<warp_poller>(handler, base, first + threadIdx.x, command, own);
    }
    late = __syncthreads_or(threadIdx.x == 0 && clock64() - start > batch_cycles) != 0;
    if (mine) {
      failed = fails_silently(command, ended);
      if (wants_result(command)) {
        const message result = own.result;
        begin_release();
        answer(base, shared.state.capacity, command, result, ended);
      }
    }
  }
  const int failures = __syncthreads_count(failed);
  if (threadIdx.x == 0 && failures != 0) {
    count_failures(shared.state, static_cast<word>(failures));
  }
  return step == plan.steps ? plan.commands
                            : static_cast<unsigned>(__syncthreads_count(plan.own_step < step));
}

// Gives each of the first `window` threads the command of ticket `first` + its index, and says that
// those before `first` are done. Nothing counts as arrived unless it is this launch's turn.
inline __device__ schedule fetch_batch(port* base, word first, unsigned window, message& command) {
  const session& state = shared_memory().state;
  const unsigned warp_start = threadIdx.x / warp * warp;
  bool whole = false;
  bool loose = false;
  if (warp_start < window) {
    word turn = state.launch;
    if (threadIdx.x == 0) {
      asm volatile("ld.relaxed.sys.u64 %0, [%1];" : "=l"(turn) : "l"(&base->turn) : "memory");
    }
    const slot own = fetch_slots(command_slots(base), state.capacity, first + warp_start);
    begin_release();  // of the batch before; the same fence acquires what was just loaded
    if (threadIdx.x == 0) {
      store_released(base->done, first);
    }
    command = unseal(own);
    whole = threadIdx.x < window && turn == state.launch &&
            is_whole(own, lap_of(first + threadIdx.x, state.capacity));
    loose = command_head::independent::of(command) != 0 && threads_of(command) == 1;
  }
  return make_schedule(whole, loose);
}

// Serves what `lead` handed over, until the backlog is gone. `window`, the number of slots to
// fetch, follows the traffic: a wide fetch has the better rate, and a narrow one is back sooner.
template <class Handler>
__device__ __forceinline__ void serve_together(port* base, cue why, unsigned& window,
                                               Handler& handler) {
  block_memory& shared = shared_memory();
  word next = shared.state.next;
  for (bool more = true; more;) {
    message command{};
    schedule plan{1, 1, threadIdx.x == 0 ? 0U : 1U};
    if (why == cue::backlog) {
      window = min(window, min(static_cast<unsigned>(shared.state.capacity), blockDim.x));
      plan = fetch_batch(base, next, window, command);
    } else if (threadIdx.x == 0) {
      command = shared.at.command;
    }
    const unsigned ran = run_batch(base, next, command, plan, handler);
    next += ran;
    more = why == cue::backlog && (ran == window || ran < plan.commands);
    if (why == cue::backlog) {
      window = ran == window ? 4 * window : (2 * ran / warp + 1) * warp;
    }
  }
  if (threadIdx.x == 0) {
    begin_release();
    store_released(base->done, next);
    shared.state.next = next;
  }
}

template <class Handler>
__device__ __forceinline__ void serve_block(port* base, Handler& handler) {
  // A launch of the wrong shape ends without retiring, which the CPU reports.
  if (gridDim.x * gridDim.y * gridDim.z != 1 || blockDim.y * blockDim.z != 1 ||
      blockDim.x % warp != 0) {
    return;
  }
  block_memory& shared = shared_memory();
  const bool polls = threadIdx.x < warp;
  if (polls) {
    const session opened = open_session<warp_poller>(base);
    if (threadIdx.x == 0) {
      shared.state = opened;
    }
  }
  for (unsigned window = warp;;) {
    if (polls) {
      __syncwarp();
      const cue why = shared.state.threads == blockDim.x
                          ? lead<warp_poller>(shared.state, shared.at, handler)
                          : cue::leave;
      if (threadIdx.x == 0) {
        shared.why = why;
      }
    }
    __syncthreads();
    const cue why = shared.why;
    if (why == cue::leave) {
      return;
    }
    serve_together(base, why, window, handler);
  }
}

}  // namespace cbx::ring_detail

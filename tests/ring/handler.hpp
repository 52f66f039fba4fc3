// The tests' own handler. nvcc compiles it for the GPU, and the host compiler, with its sanitizers,
// for the host back end.
#pragma once

#include <cbx/ring.cuh>

namespace cbx::test {

enum opcode : std::uint32_t {
  op_count = 256,  // adds one to a counter, and replies with what it was
  op_shuffle,      // its threads pass values round; see `shuffle_report`
  op_fail,         // thread t ends with first_user + t
  op_hold,         // returns when the gate opens
  op_trap,
  op_numbered  // see `numbered_word`
};

enum outcome : std::uint32_t {
  gate_never_opened = ring_outcome::first_user,
  torn,
  ran_twice,
  ran_early
};

inline constexpr std::uint64_t mark_count = 1 << 16;

// In device memory, and zero at first.
struct device_state {
  std::uint64_t counter;
  std::uint64_t cells[1024];
  std::uint32_t marks[mark_count];  // how often a ticket with this remainder has run
};

// In pinned memory.
struct gate {
  std::uint64_t entered;
  std::uint64_t open;
};

struct shuffle_report {
  std::uint64_t threads;
  std::uint64_t sum;  // of ticket + 3 + t over the threads t
};

// Word `index` of the payload of op_numbered. The reply is the payload's complement.
CBX_RING_ANYWHERE std::uint64_t numbered_word(std::uint64_t ticket, std::uint64_t index) {
  return (ticket + 1) * 0x9e3779b97f4a7c15U + index * 0xc2b2ae3d27d4eb4fU;
}

// Whether op_numbered is pushed as an ordered command.
CBX_RING_ANYWHERE bool is_ordered(std::uint64_t ticket) {
  return numbered_word(ticket, 0) >> 55 == 0 || ticket % 50'000 < 40;
}

struct handler {
  device_state* state;
  gate* door;

  CBX_RING_ANYWHERE std::uint32_t operator()(ring_call& call) const {
    switch (call.opcode()) {
      case op_count:
        return call.reply_with(state->counter++);
      case op_shuffle:
        return shuffle(call);
      case op_fail:
        return ring_outcome::first_user + call.thread();
      case op_hold:
        return hold();
      case op_numbered:
        return numbered(call);
#ifdef __CUDA_ARCH__
      case op_trap:
        __trap();
#endif
      default:
        return ring_builtins{}(call);
    }
  }

 private:
  CBX_RING_ANYWHERE std::uint32_t shuffle(ring_call& call) const {
    const std::uint32_t own = call.thread();
    state->cells[own] = call.ticket() + own;
    for (int round = 0; round < 3; ++round) {
      call.sync();
      const std::uint64_t passed = state->cells[(own + 37) % call.threads()];
      call.sync();
      state->cells[own] = passed + 1;
    }
    call.sync();
    if (own != call.threads() - 1) {
      return ring_outcome::done;
    }
    shuffle_report report{call.threads(), 0};
    for (std::uint32_t cell = 0; cell < call.threads(); ++cell) {
      report.sum += state->cells[cell];
    }
    return call.reply_with(report);
  }

  [[nodiscard]] CBX_RING_ANYWHERE std::uint32_t hold() const {
#ifdef __CUDA_ARCH__
    using poller = ring_detail::warp_poller;
#else
    using poller = ring_detail::thread_poller;
#endif
    constexpr std::uint64_t deadline_ns = 20'000'000'000;
    ring_detail::store_released(door->entered, 1);
    for (const auto start = poller::now_ns(); ring_detail::load_acquire(door->open) == 0;) {
      if (poller::now_ns() - start > deadline_ns) {
        return gate_never_opened;
      }
#ifndef __CUDA_ARCH__
      std::this_thread::yield();
#endif
    }
    return ring_outcome::done;
  }

  [[nodiscard]] CBX_RING_ANYWHERE bool has_run(std::uint64_t ticket) const {
    return state->marks[ticket % mark_count] > ticket / mark_count;
  }

  CBX_RING_ANYWHERE std::uint32_t numbered(ring_call& call) const {
    const std::uint64_t ticket = call.ticket();
    if (call.thread() == 0) {
      if (ticket != 0 && (is_ordered(ticket) || is_ordered(ticket - 1)) && !has_run(ticket - 1)) {
        return ran_early;
      }
      if (state->marks[ticket % mark_count]++ != ticket / mark_count) {
        return ran_twice;
      }
    }
    if (ticket % 2 == 0) {
      call.mark_reply_only();
    }
    // Both are padded to whole words.
    const auto* const payload = static_cast<const std::uint64_t*>(call.payload());
    auto* const reply =
        call.wants_result() ? static_cast<std::uint64_t*>(call.reply(call.size())) : nullptr;
    for (std::size_t index = call.thread(); index * 8 < call.size(); index += call.threads()) {
      const std::size_t left = call.size() - index * 8;
      const std::uint64_t value = payload[index];
      if ((value ^ numbered_word(ticket, index)) << (left < 8 ? 64 - left * 8 : 0) != 0) {
        return torn;
      }
      if (reply != nullptr) {
        reply[index] = ~value;
      }
    }
    return ring_outcome::done;
  }
};

}  // namespace cbx::test

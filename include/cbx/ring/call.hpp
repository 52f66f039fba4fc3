// What a handler is given and what it returns. Part of <cbx/ring.cuh>.
#pragma once

#include <cbx/ring/protocol.hpp>
#include <cstring>
#include <type_traits>

namespace cbx {

// The values of CBX_RING_DONE and so on.
namespace ring_outcome {
inline constexpr std::uint32_t done = 0;
inline constexpr std::uint32_t unknown_opcode = 1;
inline constexpr std::uint32_t bad_payload = 2;
inline constexpr std::uint32_t result_too_long = 3;
inline constexpr std::uint32_t cancelled = 4;
inline constexpr std::uint32_t first_user = 256;
}  // namespace ring_outcome

namespace ring_detail {

// The threads that run one command, as one of them sees it.
struct crew {
  std::uint32_t rank = 0;
  std::uint32_t size = 1;
  std::uint32_t* arrivals = nullptr;  // in shared memory; zero when the command starts
  std::uint32_t arrivals_due = 0;
};

// Room for the command that is running and its result.
struct desk {
  message command;
  message result;
};

// How one thread's part of a command ended.
struct verdict {
  std::uint32_t outcome = ring_outcome::done;
  std::uint32_t size = 0;
  bool reply_only = false;
};

struct call_access;

}  // namespace ring_detail

// One thread's view of one command. Its pointers are good until the handler returns.
class ring_call {
 public:
  [[nodiscard]] CBX_RING_ANYWHERE std::uint64_t ticket() const { return ticket_; }
  [[nodiscard]] CBX_RING_ANYWHERE std::uint32_t opcode() const { return opcode_; }
  [[nodiscard]] CBX_RING_ANYWHERE bool wants_result() const { return wants_result_; }

  // Aligned to 16 bytes. A long payload is read across the bus, so read it once, and from many
  // threads. Never read it through __ldg: its memory is reused while the kernel runs.
  [[nodiscard]] CBX_RING_ANYWHERE const void* payload() const { return payload_; }
  [[nodiscard]] CBX_RING_ANYWHERE std::size_t size() const { return size_; }

  // Copies out the payload; false if it is not exactly as long as a T.
  template <class T>
  [[nodiscard]] CBX_RING_ANYWHERE bool read(T& value) const {
    static_assert(std::is_trivially_copyable_v<T>);
    if (size_ != sizeof(T)) {
      return false;
    }
    std::memcpy(&value, __builtin_assume_aligned(payload_, ring_detail::granule), sizeof(T));
    return true;
  }

  // Use these in place of threadIdx.x and blockDim.x. A GPU gives a command the threads that it
  // asked for; the host back end gives it one.
  [[nodiscard]] CBX_RING_ANYWHERE std::uint32_t thread() const { return crew_.rank; }
  [[nodiscard]] CBX_RING_ANYWHERE std::uint32_t threads() const { return crew_.size; }

  // Use this in place of __syncthreads, which would wait for threads that are not in the handler.
  CBX_RING_ANYWHERE void sync() {
#ifdef __CUDA_ARCH__
    if (crew_.size == 1) {
      return;
    }
    // The hardware's barriers count whole warps, and a command may use part of one.
    const std::uint32_t lanes = crew_.size - (crew_.rank & ~31U);
    const std::uint32_t mask = lanes >= 32 ? ~0U : (1U << lanes) - 1;
    __syncwarp(mask);
    if (crew_.size > 32) {
      crew_.arrivals_due += (crew_.size + 31) / 32;
      if (crew_.rank % 32 == 0) {
        asm volatile("red.release.cta.add.u32 [%0], 1;" ::"l"(crew_.arrivals) : "memory");
        std::uint32_t seen;
        do {
          asm volatile("ld.acquire.cta.u32 %0, [%1];"
                       : "=r"(seen)
                       : "l"(crew_.arrivals)
                       : "memory");
        } while (static_cast<std::int32_t>(seen - crew_.arrivals_due) < 0);
      }
      __syncwarp(mask);
    }
#endif
  }

  // Makes the result `size` bytes long and says where to write them, aligned to 16. Gives null and
  // changes nothing if the command kept less room; return ring_outcome::result_too_long then.
  // Threads that share the writing all pass the same size, and get the same memory.
  [[nodiscard]] CBX_RING_ANYWHERE void* reply(std::size_t size) {
    const bool is_short = size <= ring_detail::short_size;
    if (!is_short && size > room_size_) {
      return nullptr;
    }
    reply_size_ = static_cast<std::uint32_t>(size);
    return is_short ? short_reply_ : room_;
  }

  // Makes `value` the result. Returns the outcome, for the handler to return.
  template <class T>
  [[nodiscard]] CBX_RING_ANYWHERE std::uint32_t reply_with(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    void* const to = reply(sizeof(T));
    if (to == nullptr) {
      return ring_outcome::result_too_long;
    }
    std::memcpy(__builtin_assume_aligned(to, ring_detail::granule), &value, sizeof(T));
    return ring_outcome::done;
  }

  // Promises that whoever takes the result needs to see nothing else that this command wrote. The
  // result of a short command can then leave ahead of the fence, which saves about 0.5 us. Later
  // commands, later results and a drain still see everything.
  CBX_RING_ANYWHERE void mark_reply_only() { reply_only_ = true; }

 private:
  friend struct ring_detail::call_access;
  ring_call() = default;

  const void* payload_ = nullptr;
  void* short_reply_ = nullptr;
  void* room_ = nullptr;
  std::uint64_t ticket_ = 0;
  ring_detail::crew crew_;
  std::uint32_t opcode_ = 0;
  std::uint32_t size_ = 0;
  std::uint32_t room_size_ = 0;
  std::uint32_t reply_size_ = 0;
  bool wants_result_ = false;
  bool reply_only_ = false;
};

namespace ring_detail {

struct call_access {
  static CBX_RING_ANYWHERE ring_call make(port* base, word ticket, const message& command, desk& at,
                                          const crew& threads) {
    ring_call call;
    call.ticket_ = ticket;
    call.crew_ = threads;
    call.opcode_ = command_head::opcode::of(command);
    call.wants_result_ = command_head::wants_result::of(command) != 0;
    call.short_reply_ = at.result.data;
    if (command_head::is_long::of(command) != 0) {
      call.payload_ = bytes_at(base, command.data[0]);
      call.room_ = bytes_at(base, command.data[1]);
      call.size_ = static_cast<std::uint32_t>(command.data[2]);
      call.room_size_ = static_cast<std::uint32_t>(command.data[2] >> 32);
    } else {
      call.payload_ = at.command.data;
      call.size_ = command_head::size::of(command);
    }
    return call;
  }

  static CBX_RING_ANYWHERE verdict verdict_of(const ring_call& call, std::uint32_t outcome) {
    return {outcome, call.reply_size_, call.reply_only_};
  }
};

}  // namespace ring_detail
}  // namespace cbx

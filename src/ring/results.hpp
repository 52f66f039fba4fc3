// Tracks the results that a ring owes its caller, from the push that reserves room for one to the
// call that takes it.
#pragma once

#include <cbx/cbx.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "ring/memory.hpp"

namespace cbx::impl::rings {

// Room for a result is reserved when its command is pushed. So the kernel never has to wait for the
// CPU, and can always exit when it is idle or paused.
class results {
 public:
  results(const memory& shared, const limits& sizes, word first);

  struct place {
    word number;
    word offset;  // of its room in the buffer
  };

  // These two are for one producer at a time.
  [[nodiscard]] bool has_room(word count, word bytes) const {
    return promised_.load(std::memory_order_relaxed) - taken_.load(std::memory_order_acquire) +
                   count <=
               capacity_ &&
           buffer_.has_room(bytes, given_back_.load(std::memory_order_acquire));
  }
  place promise(word ticket, std::uint32_t opcode, word bytes) {
    const word number = promised_.load(std::memory_order_relaxed);
    const word offset = buffer_.take(bytes);
    promises_[wire::index_of(number, capacity_)] = {ticket, offset, buffer_.total(), opcode};
    promised_.store(number + 1, std::memory_order_release);
    return {number, offset};
  }

  // Takes the oldest result. Returns false if it has not arrived.
  [[nodiscard]] bool take(cbx_ring_result& result, void* data, std::size_t capacity);
  // Whether the oldest result's command has run, so that the result must be about to arrive.
  [[nodiscard]] bool is_due();

  [[nodiscard]] word owed() const {
    const word taken = taken_.load(std::memory_order_acquire);
    return promised_.load(std::memory_order_acquire) - taken;
  }
  // The ticket after that of the last result taken. All before it have run.
  [[nodiscard]] word answered() const { return answered_.load(std::memory_order_acquire); }

 private:
  struct record {
    word ticket;
    word offset;
    word buffer_total;
    std::uint32_t opcode;
  };

  wire::port& port_;
  word capacity_;
  std::vector<record> promises_;

  alignas(cache_line) buffer_cursor buffer_;
  std::atomic<word> promised_;

  alignas(cache_line) std::mutex take_mutex_;
  alignas(cache_line) std::atomic<word> taken_;
  std::atomic<word> given_back_;
  std::atomic<word> answered_;
};

}  // namespace cbx::impl::rings

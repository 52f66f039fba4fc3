// Checks commands, finds room for them and writes them into a ring. Each command gets a *ticket*:
// its number in the order of the ring. Nothing here waits for room or launches the kernel.
#pragma once

#include <cbx/cbx.h>

#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "ring/memory.hpp"
#include "ring/results.hpp"

namespace cbx::impl::rings {

using command_span = std::span<const cbx_ring_command>;

// The room that a list of commands takes.
struct demand {
  word commands = 0;
  word results = 0;
  word payload_bytes = 0;
  word result_bytes = 0;
  bool uniform = false;  // the commands differ only in their payloads
};

class producer {
 public:
  producer(const memory& shared, const limits& sizes, results& owed, word first);

  // Refuses bad commands, and a list that the empty ring could not hold.
  [[nodiscard]] demand measure(command_span commands, bool with_payloads) const;

  // These two return false if there is no room now.
  [[nodiscard]] bool push(command_span commands, const demand& needs, word& first_ticket);
  [[nodiscard]] bool reserve(const cbx_ring_command& command, const demand& needs, void*& payload,
                             word& ticket);
  // Commits or cancels a reservation.
  void settle(word ticket, bool cancel);

  // Refuses pushes and reservations from now on.
  void close();
  [[nodiscard]] bool is_closed() const { return closed_.load(std::memory_order_acquire); }

  // The next ticket.
  [[nodiscard]] const std::atomic<word>& pushed() const { return pushed_; }
  // Every command before this ticket has run.
  [[nodiscard]] word completed() const;

 private:
  // A command's use of the payload buffer. The buffer is free up to `buffer_total` once it has run.
  struct lease {
    word ticket;
    word buffer_total;
  };

  struct reservation {
    wire::message command;
    word ticket;
    bool open;
  };

  [[nodiscard]] bool has_room(const demand& needs);
  // Allocates the command's room in the buffers, and returns its message without the payload.
  [[nodiscard]] wire::message admit(const cbx_ring_command& command, word ticket);

  wire::port& port_;
  const limits sizes_;
  results& results_;

  alignas(cache_line) std::mutex mutex_;
  std::atomic<word> pushed_;
  std::atomic<bool> closed_{false};
  // What was free when room last ran out. It is not kept up to date, since reading `port.done`
  // costs a cache miss.
  word known_completed_;
  word given_back_;
  buffer_cursor buffer_;
  std::vector<lease> leases_;  // of the buffer, a queue from `oldest_lease_` to `next_lease_`
  word oldest_lease_;
  word next_lease_;
  std::vector<reservation> reservations_;  // one for each slot, made at first use
};

}  // namespace cbx::impl::rings

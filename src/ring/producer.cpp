#include "ring/producer.hpp"

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "core/error.hpp"

namespace cbx::impl::rings {
namespace {

namespace head = wire::command_head;

constexpr std::uint32_t known_flags = CBX_RING_INDEPENDENT | CBX_RING_NO_RESULT;

bool wants_result(const cbx_ring_command& command) {
  return (command.flags & CBX_RING_NO_RESULT) == 0;
}

// The room that its result needs in the buffer.
word result_room(const cbx_ring_command& command) {
  return wants_result(command) && command.result_capacity > wire::short_size
             ? command.result_capacity
             : 0;
}

bool is_long(const cbx_ring_command& command) {
  return command.size > wire::short_size || result_room(command) != 0;
}

word padded(word size) { return round_up(size, wire::granule); }

void check(const cbx_ring_command& command, const item& which, const limits& sizes,
           bool with_payload) {
  if (command.size > sizes.max_size) [[unlikely]] {
    which.refuse("its payload has {} bytes, and the ring's max_size is {}", command.size,
                 sizes.max_size);
  }
  if (command.payload == nullptr && command.size != 0 && with_payload) [[unlikely]] {
    which.refuse("its payload of {} bytes is null", command.size);
  }
  if (command.result_capacity > sizes.max_size) [[unlikely]] {
    which.refuse("result_capacity is {}, and the ring's max_size is {}", command.result_capacity,
                 sizes.max_size);
  }
  if (command.opcode > head::opcode::largest) [[unlikely]] {
    which.refuse("opcode {} is above 65535", command.opcode);
  }
  if ((command.flags & ~known_flags) != 0) [[unlikely]] {
    which.refuse("unknown flags {:#x}", command.flags & ~known_flags);
  }
  if (command.threads > sizes.threads) [[unlikely]] {
    which.refuse("it wants {} threads, and the ring has {}", command.threads, sizes.threads);
  }
}

// Returns word `index` of a short payload. A memcpy of unknown length would cost more than the
// whole push.
word word_of(const void* payload, std::size_t size, std::size_t index) {
  const auto* const bytes = static_cast<const unsigned char*>(payload);
  const std::size_t start = index * sizeof(word);
  word value = 0;
  if (size >= start + sizeof(word)) {
    std::memcpy(&value, bytes + start, sizeof value);
  } else {
    for (std::size_t at = start; at < size; ++at) {
      value |= word{bytes[at]} << (at - start) * 8;
    }
  }
  return value;
}

[[gnu::always_inline]] inline wire::message short_message(const void* payload, std::size_t size,
                                                          word head) {
  return {{word_of(payload, size, 0), word_of(payload, size, 1), word_of(payload, size, 2)}, head};
}

// How many commands at the front differ only in their payloads. Lists are mostly such runs, which
// are checked and encoded once. A null payload ends a run, so that it gets checked.
std::size_t run_length(command_span commands) {
  static_assert(offsetof(cbx_ring_command, payload) == 0 && sizeof(cbx_ring_command) == 32);
  const auto part = [&](std::size_t command, std::size_t index) {
    return word_of(&commands[command], sizeof(cbx_ring_command), index);
  };
  const word first[] = {part(0, 1), part(0, 2), part(0, 3)};
  const bool needs_payload = commands[0].size != 0;
  std::size_t length = 1;
  while (length < commands.size() && part(length, 1) == first[0] && part(length, 2) == first[1] &&
         part(length, 3) == first[2] && (!needs_payload || commands[length].payload != nullptr)) {
    ++length;
  }
  return length;
}

// Sends a run of short commands that want no results. They all have the same header word, `head`.
void send_alike(wire::slot* slots, word capacity, word ticket, command_span run, word head) {
  const auto send_all = [=](auto size) {
    for (std::size_t n = 0; n < run.size(); ++n) {
      wire::send(slots, capacity, ticket + n, short_message(run[n].payload, size, head));
    }
  };
  switch (run[0].size) {
    case 8:
      return send_all(std::integral_constant<std::size_t, 8>{});
    case 16:
      return send_all(std::integral_constant<std::size_t, 16>{});
    case 24:
      return send_all(std::integral_constant<std::size_t, 24>{});
    default:
      return send_all(run[0].size);
  }
}

}  // namespace

producer::producer(const memory& shared, const limits& sizes, results& owed, word first)
    : port_(shared.port()),
      sizes_(sizes),
      results_(owed),
      pushed_(first),
      known_completed_(first),
      given_back_(first),
      buffer_(shared.payloads(), sizes.buffer_size, first),
      leases_(sizes.capacity),
      oldest_lease_(first),
      next_lease_(first) {}

demand producer::measure(command_span commands, bool with_payloads) const {
  if (commands.size() > sizes_.capacity) {
    refuse("{} commands do not fit a ring of capacity {}; push fewer at a time", commands.size(),
           sizes_.capacity);
  }
  demand needs{commands.size()};
  for (std::size_t index = 0; index < commands.size();) {
    const cbx_ring_command& command = commands[index];
    check(command, {"command", index}, sizes_, with_payloads);
    const std::size_t alike = run_length(commands.subspan(index));
    needs.results += wants_result(command) ? alike : 0;
    if (is_long(command)) {
      needs.payload_bytes += alike * padded(command.size);
      needs.result_bytes += alike * padded(result_room(command));
    }
    needs.uniform = alike == commands.size();
    index += alike;
  }
  if (needs.payload_bytes > sizes_.buffer_size || needs.result_bytes > sizes_.buffer_size) {
    refuse(
        "the commands need {} bytes for payloads and {} for results, and the ring's buffer_size is "
        "{}; push fewer at a time",
        needs.payload_bytes, needs.result_bytes, sizes_.buffer_size);
  }
  return needs;
}

word producer::completed() const {
  // A result can arrive ahead of the `done` that covers it.
  const word answered = results_.answered();
  const word done = wire::load_acquire(port_.done);
  return precedes(done, answered) ? answered : done;
}

bool producer::has_room(const demand& needs) {
  if (closed_.load(std::memory_order_relaxed)) {
    fail(CBX_ERROR_UNSUPPORTED, "the ring has been stopped");
  }
  const auto fits = [&] {
    return pushed_.load(std::memory_order_relaxed) - known_completed_ + needs.commands <=
               sizes_.capacity &&
           buffer_.has_room(needs.payload_bytes, given_back_);
  };
  if (!fits()) {
    known_completed_ = completed();
    for (; oldest_lease_ != next_lease_; ++oldest_lease_) {
      const lease& oldest = leases_[wire::index_of(oldest_lease_, sizes_.capacity)];
      if (!precedes(oldest.ticket, known_completed_)) {
        break;
      }
      given_back_ = oldest.buffer_total;
    }
    if (!fits()) {
      return false;
    }
  }
  return needs.results == 0 || results_.has_room(needs.results, needs.result_bytes);
}

[[gnu::always_inline]] inline wire::message producer::admit(const cbx_ring_command& command,
                                                            word ticket) {
  wire::message admitted{};
  admitted.head = head::opcode::with(command.opcode) |
                  head::threads_less_one::with(command.threads == 0 ? 0 : command.threads - 1) |
                  head::independent::with((command.flags & CBX_RING_INDEPENDENT) != 0 ? 1 : 0);
  word result_offset = 0;
  if (wants_result(command)) {
    const auto place = results_.promise(ticket, command.opcode, padded(result_room(command)));
    admitted.head |= head::wants_result::with(1) | head::result_number::with(place.number);
    result_offset = place.offset;
  }
  if (is_long(command)) {
    admitted.head |= head::is_long::with(1);
    admitted.data[0] = buffer_.take(padded(command.size));
    admitted.data[1] = result_offset;
    admitted.data[2] = command.size | result_room(command) << 32;
    leases_[wire::index_of(next_lease_++, sizes_.capacity)] = {ticket, buffer_.total()};
  } else {
    admitted.head |= head::size::with(command.size);
  }
  return admitted;
}

bool producer::push(command_span commands, const demand& needs, word& first_ticket) {
  const std::lock_guard lock(mutex_);
  if (!has_room(needs)) {
    return false;
  }
  wire::slot* const slots = wire::command_slots(&port_);
  const word capacity = sizes_.capacity;
  word ticket = pushed_.load(std::memory_order_relaxed);
  first_ticket = ticket;
  pushed_.store(ticket + commands.size(), std::memory_order_relaxed);
  while (!commands.empty()) {
    const cbx_ring_command& command = commands[0];
    const wire::message admitted = admit(command, ticket);
    std::size_t sent = 1;
    if (is_long(command)) {
      if (command.size != 0) {
        std::memcpy(wire::bytes_at(&port_, admitted.data[0]), command.payload, command.size);
      }
      wire::send(slots, capacity, ticket, admitted);
    } else if (wants_result(command)) {
      wire::send(slots, capacity, ticket,
                 short_message(command.payload, command.size, admitted.head));
    } else {
      sent = needs.uniform ? commands.size() : run_length(commands);
      send_alike(slots, capacity, ticket, commands.first(sent), admitted.head);
    }
    ticket += sent;
    commands = commands.subspan(sent);
  }
  return true;
}

bool producer::reserve(const cbx_ring_command& command, const demand& needs, void*& payload,
                       word& ticket) {
  const std::lock_guard lock(mutex_);
  reservations_.resize(sizes_.capacity);
  if (!has_room(needs)) {
    return false;
  }
  const word own = pushed_.load(std::memory_order_relaxed);
  pushed_.store(own + 1, std::memory_order_relaxed);
  reservation& kept = reservations_[wire::index_of(own, sizes_.capacity)];
  kept = {admit(command, own), own, true};
  payload = is_long(command) ? static_cast<void*>(wire::bytes_at(&port_, kept.command.data[0]))
                             : kept.command.data;
  ticket = own;
  return true;
}

void producer::settle(word ticket, bool cancel) {
  const std::lock_guard lock(mutex_);
  const word index = wire::index_of(ticket, sizes_.capacity);
  if (reservations_.empty() || !reservations_[index].open ||
      reservations_[index].ticket != ticket) {
    refuse("ticket {} is not reserved, or was already committed or cancelled", ticket);
  }
  reservation& kept = reservations_[index];
  kept.open = false;
  kept.command.head |= head::cancelled::with(cancel ? 1 : 0);
  wire::send(wire::command_slots(&port_), sizes_.capacity, ticket, kept.command);
}

void producer::close() {
  const std::lock_guard lock(mutex_);
  closed_.store(true, std::memory_order_release);
}

}  // namespace cbx::impl::rings

// An owner for cbx_ring. The contracts are those of the C functions; failures are thrown.
//
//   cbx::ring ring;
//   ring.push(cbx::ring_command(CBX_RING_ECHO, 42.0));
//   double back = ring.wait<double>(std::chrono::seconds(1));
#pragma once

#include <cbx/cbx.h>

#include <cbx/cpp/error.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

namespace cbx {

// Makes a command, with room for a `Result`. `payload` must stay valid until the command is pushed.
template <class Result = char, class Payload>
cbx_ring_command ring_command(std::uint32_t opcode, const Payload& payload, std::uint32_t flags = 0,
                              std::uint32_t threads = 0) {
  static_assert(std::is_trivially_copyable_v<Payload>);
  return {std::addressof(payload), sizeof payload, opcode, flags, threads, sizeof(Result)};
}

class ring {
 public:
  using timeout = std::chrono::microseconds;
  // A limit below zero, as the time to a deadline that has passed, counts as zero.
  static constexpr timeout forever = timeout::max();

  // A command being built in place. It is cancelled unless it is committed, and must not outlive
  // its ring.
  class reservation {
   public:
    [[nodiscard]] void* payload() const noexcept { return payload_; }
    [[nodiscard]] std::uint64_t ticket() const noexcept { return ring_.get_deleter().ticket; }
    void commit() { check(cbx_ring_commit(ring_.release(), ticket())); }

   private:
    friend class ring;
    struct cancel {
      std::uint64_t ticket;
      void operator()(cbx_ring* owner) const noexcept { cbx_ring_cancel(owner, ticket); }
    };

    reservation(cbx_ring* owner, std::uint64_t ticket, void* payload)
        : ring_(owner, cancel{ticket}), payload_(payload) {}

    std::unique_ptr<cbx_ring, cancel> ring_;
    void* payload_;
  };

  // Sets struct_size itself.
  explicit ring(cbx_ring_options options = {}) {
    options.struct_size = sizeof options;
    cbx_ring* made = nullptr;
    check(cbx_ring_create(&options, &made));
    handle_.reset(made);
  }

  [[nodiscard]] cbx_ring* get() const noexcept { return handle_.get(); }

  // Each push returns the first ticket. try_push returns nothing if the ring is full.
  std::uint64_t push(const cbx_ring_command* commands, std::size_t count, timeout limit = forever) {
    std::uint64_t ticket = 0;
    check(cbx_ring_push(get(), commands, count, microseconds_of(limit), &ticket));
    return ticket;
  }
  std::uint64_t push(const cbx_ring_command& command, timeout limit = forever) {
    return push(&command, 1, limit);
  }
  [[nodiscard]] std::optional<std::uint64_t> try_push(const cbx_ring_command* commands,
                                                      std::size_t count) {
    std::uint64_t ticket = 0;
    const cbx_status status = cbx_ring_push(get(), commands, count, 0, &ticket);
    return if_ready(status, ticket);
  }
  [[nodiscard]] std::optional<std::uint64_t> try_push(const cbx_ring_command& command) {
    return try_push(&command, 1);
  }

  [[nodiscard]] reservation reserve(const cbx_ring_command& command, timeout limit = forever) {
    void* payload = nullptr;
    std::uint64_t ticket = 0;
    check(cbx_ring_reserve(get(), &command, microseconds_of(limit), &payload, &ticket));
    return {get(), ticket, payload};
  }

  [[nodiscard]] std::optional<cbx_ring_result> poll(void* data, std::size_t capacity) {
    cbx_ring_result result{};
    const cbx_status status = cbx_ring_poll(get(), &result, data, capacity);
    return if_ready(status, result);
  }
  cbx_ring_result wait(void* data, std::size_t capacity, timeout limit = forever) {
    cbx_ring_result result{};
    check(cbx_ring_wait(get(), &result, data, capacity, microseconds_of(limit)));
    return result;
  }

  // Takes a result, and throws unless its command succeeded and replied with exactly a T. A longer
  // reply stays in the ring, for the other `wait`.
  template <class T>
  [[nodiscard]] T wait(timeout limit = forever) {
    static_assert(std::is_trivially_copyable_v<T>);
    T value{};
    const cbx_ring_result result = wait(std::addressof(value), sizeof value, limit);
    if (result.outcome != CBX_RING_DONE || result.size != sizeof value) {
      throw error(CBX_ERROR_INVALID_ARGUMENT,
                  "cbx::ring::wait: ticket " + std::to_string(result.ticket) + " has outcome " +
                      std::to_string(result.outcome) + " and " + std::to_string(result.size) +
                      " bytes; expected outcome 0 and " + std::to_string(sizeof value));
    }
    return value;
  }

  void drain(timeout limit = forever) { check(cbx_ring_drain(get(), microseconds_of(limit))); }
  void pause(timeout limit = forever) { check(cbx_ring_pause(get(), microseconds_of(limit))); }
  void resume() { check(cbx_ring_resume(get())); }
  void stop(timeout limit = forever) { check(cbx_ring_stop(get(), microseconds_of(limit))); }

  [[nodiscard]] cbx_ring_info info() const {
    cbx_ring_info now{};
    now.struct_size = sizeof now;
    check(cbx_ring_get_info(get(), &now));
    return now;
  }

 private:
  struct destroy {
    void operator()(cbx_ring* doomed) const noexcept { cbx_ring_destroy(doomed); }
  };

  static std::int64_t microseconds_of(timeout limit) noexcept {
    return limit == forever    ? std::int64_t{CBX_RING_FOREVER}
           : limit.count() < 0 ? 0
                               : limit.count();
  }

  template <class T>
  static std::optional<T> if_ready(cbx_status status, const T& value) {
    return is_ready(status) ? std::optional<T>(value) : std::nullopt;
  }

  std::unique_ptr<cbx_ring, destroy> handle_;
};

}  // namespace cbx

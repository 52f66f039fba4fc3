#include "ring/results.hpp"

#include <cstring>

#include "core/error.hpp"

namespace cbx::impl::rings {

results::results(const memory& shared, const limits& sizes, word first)
    : port_(shared.port()),
      capacity_(sizes.capacity),
      promises_(sizes.capacity),
      buffer_(shared.results(), sizes.buffer_size, first),
      promised_(first),
      taken_(first),
      given_back_(first),
      answered_(first) {}

bool results::take(cbx_ring_result& result, void* data, std::size_t capacity) {
  const auto look = [this](word number, wire::slot& seen) {
    const wire::slot& from =
        wire::result_slots(&port_, capacity_)[wire::index_of(number, capacity_)];
    for (std::size_t k = 0; k <= wire::short_words; ++k) {
      seen.words[k] = wire::load_acquire(from.words[k]);
    }
    return wire::is_whole(seen, wire::lap_of(number, capacity_));
  };
  const std::lock_guard taking(take_mutex_);
  const word number = taken_.load(std::memory_order_relaxed);
  wire::slot seen;
  if (!look(number, seen) || promised_.load(std::memory_order_acquire) == number) {
    return false;
  }

  const record promised = promises_[wire::index_of(number, capacity_)];
  const wire::message arrived = wire::unseal(seen);
  const std::size_t size = wire::result_head::size::of(arrived);
  result = {promised.ticket, size, promised.opcode, wire::result_head::outcome::of(arrived)};
  if (size > capacity) {
    refuse("the result of ticket {} has {} bytes and capacity is {}; it stays in the ring",
           promised.ticket, size, capacity);
  }
  if (size > wire::short_size) {
    std::memcpy(data, wire::bytes_at(&port_, promised.offset), size);
  } else if (size != 0) {
    std::memcpy(data, arrived.data, size);
  }
  answered_.store(promised.ticket + 1, std::memory_order_release);
  given_back_.store(promised.buffer_total, std::memory_order_release);
  taken_.store(number + 1, std::memory_order_release);
  return true;
}

bool results::is_due() {
  const std::lock_guard taking(take_mutex_);
  const word number = taken_.load(std::memory_order_relaxed);
  return promised_.load(std::memory_order_acquire) != number &&
         precedes(promises_[wire::index_of(number, capacity_)].ticket,
                  wire::load_acquire(port_.done));
}

}  // namespace cbx::impl::rings

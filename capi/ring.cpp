// The entry points of command rings.
#include "ring/ring.hpp"

#include <cbx/cbx.h>

#include "boundary.hpp"

using namespace cbx::impl;

namespace {

constexpr std::int64_t destroy_timeout_us = 5'000'000;

rings::ring& ring_of(cbx_ring* handle) {
  static_cast<void>(active_backend());  // fails in a forked child, which lacks the ring's memory
  if (handle == nullptr) {
    refuse("ring is null");
  }
  return *reinterpret_cast<rings::ring*>(handle);
}

void require_buffer(const void* data, size_t capacity) {
  if (data == nullptr && capacity != 0) {
    refuse("data is null, and capacity is {}", capacity);
  }
}

}  // namespace

cbx_status cbx_ring_create(const cbx_ring_options* options, cbx_ring** ring) {
  return guarded(__func__, [&] {
    required(ring, "ring") = nullptr;
    const auto chosen = options != nullptr ? read_input(options, "options") : cbx_ring_options{};
    context& owner = active_backend().context_of(default_stream, selected_device(), {});
    *ring = reinterpret_cast<cbx_ring*>(new rings::ring(owner, chosen));
  });
}

cbx_status cbx_ring_destroy(cbx_ring* ring) {
  return guarded(__func__, [&] {
    if (ring != nullptr) {
      rings::ring::destroy(&ring_of(ring), destroy_timeout_us);
    }
  });
}

cbx_status cbx_ring_push(cbx_ring* ring, const cbx_ring_command* commands, size_t count,
                         int64_t timeout_us, uint64_t* first_ticket) {
  return guarded(
      __func__,
      [&] {
        if (count != 0) {
          required(commands, "commands");
        }
        uint64_t unwanted = 0;
        return ring_of(ring).push({commands, count}, timeout_us,
                                  first_ticket != nullptr ? *first_ticket : unwanted);
      },
      nothing_queued);
}

cbx_status cbx_ring_reserve(cbx_ring* ring, const cbx_ring_command* command, int64_t timeout_us,
                            void** payload, uint64_t* ticket) {
  return guarded(__func__, [&] {
    return ring_of(ring).reserve(required(command, "command"), timeout_us,
                                 required(payload, "payload"), required(ticket, "ticket"));
  });
}

cbx_status cbx_ring_commit(cbx_ring* ring, uint64_t ticket) {
  return guarded(__func__, [&] { ring_of(ring).settle(ticket, false); });
}

cbx_status cbx_ring_cancel(cbx_ring* ring, uint64_t ticket) {
  return guarded(__func__, [&] { ring_of(ring).settle(ticket, true); });
}

cbx_status cbx_ring_poll(cbx_ring* ring, cbx_ring_result* result, void* data, size_t capacity) {
  return guarded(__func__, [&] {
    require_buffer(data, capacity);
    return ring_of(ring).poll(required(result, "result"), data, capacity);
  });
}

cbx_status cbx_ring_wait(cbx_ring* ring, cbx_ring_result* result, void* data, size_t capacity,
                         int64_t timeout_us) {
  return guarded(__func__, [&] {
    require_buffer(data, capacity);
    ring_of(ring).wait(required(result, "result"), data, capacity, timeout_us);
  });
}

cbx_status cbx_ring_drain(cbx_ring* ring, int64_t timeout_us) {
  return guarded(__func__, [&] { ring_of(ring).drain(timeout_us); });
}

cbx_status cbx_ring_pause(cbx_ring* ring, int64_t timeout_us) {
  return guarded(__func__, [&] { ring_of(ring).pause(timeout_us); });
}

cbx_status cbx_ring_resume(cbx_ring* ring) {
  return guarded(__func__, [&] { ring_of(ring).resume(); });
}

cbx_status cbx_ring_stop(cbx_ring* ring, int64_t timeout_us) {
  return guarded(__func__, [&] { ring_of(ring).stop(timeout_us); });
}

cbx_status cbx_ring_get_info(cbx_ring* ring, cbx_ring_info* info) {
  return guarded(__func__, [&] { write_output(info, ring_of(ring).info(), "info"); });
}

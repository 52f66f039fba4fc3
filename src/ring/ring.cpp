#include "ring/ring.hpp"

#include "core/error.hpp"

namespace cbx::impl::rings {
namespace {

// How long to wait for a result that the kernel has already sent. It takes nanoseconds.
constexpr std::int64_t in_transit_us = 1'000'000;

}  // namespace

ring::ring(context& owner, const cbx_ring_options& options, word first)
    : sizes_(options),
      on_gpu_(!owner.caps().synchronous),
      memory_(owner, sizes_, first),
      results_(memory_, sizes_, first),
      producer_(memory_, sizes_, results_, first),
      supervisor_(memory_.port(), producer_.pushed(),
                  make_runner(owner, {options.launch, options.user_data, memory_.device_port(),
                                      sizes_.threads})) {
  supervisor_.start();
}

void ring::destroy(ring* doomed, std::int64_t timeout_us) {
  doomed->supervisor_.pause();
  backoff pace = doomed->pace_for(timeout_us);
  if (!doomed->wait_until_gone(pace)) {
    // The ring stays paused, so its kernel is never launched again.
    fail(
        CBX_ERROR_TIMEOUT,
        "the kernel did not leave in {} us, so the ring's memory was not freed; a handler is stuck",
        timeout_us);
  }
  delete doomed;
}

template <class Ready>
bool ring::wait_until(backoff& pace, Ready ready) {
  for (bool more = true;;) {
    // Read the flag before `ready`, so that whatever arrived before the failure is still seen.
    const bool failed = supervisor_.has_failed();
    if (ready()) {
      return true;
    }
    if (failed) {
      supervisor_.throw_failure();
    }
    if (!more) {
      return false;
    }
    more = pace.wait();
    if (!more || pace.is_long()) {
      supervisor_.watch();
    }
  }
}

bool ring::wait_until_gone(backoff& pace) {
  while (!supervisor_.has_left()) {
    if (!pace.wait()) {
      return supervisor_.has_left();
    }
  }
  return true;
}

void ring::time_out(const char* what, std::int64_t timeout_us) {
  const cbx_ring_info now = info();
  fail(CBX_ERROR_TIMEOUT, "{} after {} us (commands to run: {}, results to take: {}{})", what,
       timeout_us, now.pushed - now.completed, now.results_owed,
       now.state == CBX_RING_PAUSED    ? ", paused"
       : now.state == CBX_RING_STOPPED ? ", stopped"
                                       : "");
}

template <class Attempt>
cbx_status ring::wait_for_room(std::int64_t timeout_us, Attempt attempt) {
  backoff pace = pace_for(timeout_us);
  if (wait_until(pace, [&] {
        supervisor_.require_sound();
        return attempt();
      })) {
    return CBX_OK;
  }
  if (timeout_us != 0) {
    time_out("the ring is still full", timeout_us);
  }
  return CBX_ERROR_NOT_READY;
}

cbx_status ring::push(command_span commands, std::int64_t timeout_us, word& first_ticket) {
  const demand needs = producer_.measure(commands, true);
  const cbx_status status =
      wait_for_room(timeout_us, [&] { return producer_.push(commands, needs, first_ticket); });
  if (status == CBX_OK && !commands.empty()) {
    supervisor_.notify();
  }
  return status;
}

cbx_status ring::reserve(const cbx_ring_command& command, std::int64_t timeout_us, void*& payload,
                         word& ticket) {
  const demand needs = producer_.measure({&command, 1}, false);
  return wait_for_room(timeout_us,
                       [&] { return producer_.reserve(command, needs, payload, ticket); });
}

void ring::settle(word ticket, bool cancel) {
  supervisor_.require_sound();
  producer_.settle(ticket, cancel);
  supervisor_.notify();
}

bool ring::take(cbx_ring_result& result, void* data, std::size_t capacity,
                std::int64_t timeout_us) {
  bool taken = false;
  const auto settled = [&] {
    taken = results_.take(result, data, capacity);
    return taken || (producer_.is_closed() && results_.owed() == 0);
  };
  backoff pace = pace_for(timeout_us);
  if (!wait_until(pace, settled)) {
    // A result can arrive just after the `port.done` that covers it. A poll after a drain must find
    // it, so wait for one that is on its way.
    backoff briefly = pace_for(in_transit_us);
    wait_until(briefly, [&] { return !results_.is_due() || settled(); });
  }
  return taken;
}

cbx_status ring::poll(cbx_ring_result& result, void* data, std::size_t capacity) {
  return take(result, data, capacity, 0) ? CBX_OK : CBX_ERROR_NOT_READY;
}

void ring::wait(cbx_ring_result& result, void* data, std::size_t capacity,
                std::int64_t timeout_us) {
  if (take(result, data, capacity, timeout_us)) {
    return;
  }
  if (producer_.is_closed() && results_.owed() == 0) {
    fail(CBX_ERROR_TIMEOUT, "the ring has been stopped, and owes no result");
  }
  time_out("no result", timeout_us);
}

void ring::drain(backoff& pace, std::int64_t timeout_us) {
  const word target = producer_.pushed().load(std::memory_order_relaxed);
  if (!wait_until(pace,
                  [&] { return !precedes(wire::load_acquire(memory_.port().done), target); })) {
    time_out("not drained", timeout_us);
  }
}

void ring::drain(std::int64_t timeout_us) {
  backoff pace = pace_for(timeout_us);
  drain(pace, timeout_us);
}

void ring::pause(std::int64_t timeout_us) {
  supervisor_.pause();
  backoff pace = pace_for(timeout_us);
  if (!wait_until_gone(pace) || supervisor_.has_failed()) {
    supervisor_.resume();
    supervisor_.require_sound();
    time_out("the kernel has not left", timeout_us);
  }
  ++caller_pauses_;
}

void ring::resume() {
  unsigned pauses = caller_pauses_.load();
  do {
    if (pauses == 0) {
      refuse("the ring is not paused");
    }
  } while (!caller_pauses_.compare_exchange_weak(pauses, pauses - 1));
  supervisor_.resume();
  supervisor_.require_sound();
}

void ring::stop(std::int64_t timeout_us) {
  producer_.close();
  backoff pace = pace_for(timeout_us);
  drain(pace, timeout_us);
  std::call_once(stopping_, [this] { supervisor_.pause(); });
  if (!wait_until_gone(pace)) {
    time_out("the kernel has not left", timeout_us);
  }
  supervisor_.require_sound();
}

cbx_ring_info ring::info() {
  supervisor_.watch();
  cbx_ring_info now{};
  now.state = supervisor_.has_failed()  ? CBX_RING_FAILED
              : producer_.is_closed()   ? CBX_RING_STOPPED
              : caller_pauses_ != 0     ? CBX_RING_PAUSED
              : supervisor_.is_parked() ? CBX_RING_PARKED
                                        : CBX_RING_RUNNING;
  now.capacity = sizes_.capacity;
  now.max_size = sizes_.max_size;
  now.buffer_size = sizes_.buffer_size;
  now.threads = sizes_.threads;
  now.idle_us = sizes_.idle_us;
  now.completed = producer_.completed();
  now.pushed = producer_.pushed().load(std::memory_order_relaxed);
  now.results_owed = results_.owed();
  now.silent_failures = wire::load_acquire(memory_.port().silent_failures);
  now.launches = supervisor_.launches();
  return now;
}

}  // namespace cbx::impl::rings

#include "actors.hpp"

// These come first, so that the macros below reach the ring's code alone.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "backend/backend.hpp"
#include "core/error.hpp"

namespace cbx::test::model {
std::uint64_t load(const std::uint64_t* from);
void store(const std::uint64_t* to, std::uint64_t value);
void fence(int order);
}  // namespace cbx::test::model

#define __atomic_load_n(from, order) cbx::test::model::load(from)
#define __atomic_store_n(to, value, order) cbx::test::model::store(to, value)
#define __atomic_thread_fence(order) cbx::test::model::fence(order)

#include <cbx/ring/consumer.hpp>

#include "ring/kernel_supervisor.cpp"  // NOLINT(bugprone-suspicious-include): compiled against the macros

namespace cbx::test::model {
namespace {

namespace wire = ring_detail;
using kind = operation::kind;
using wire::word;

constexpr word capacity = 4;

// With no idle time the kernel parks at its first empty poll. Further empty polls change nothing.
struct {
  wire::port port{capacity, 32, 0, 0, 0, 0, 0, 0};
  std::array<wire::slot, 2 * capacity> slots{};
} shared;

// The run in progress.
struct {
  const history* past = nullptr;
  std::size_t position = 0;
  thread current = kernel;
  operation next;
} replay;

// Past the end of the history every load gives zero, which brings both actors to their end.
word perform(kind what, location where = slot_0, word value = 0) {
  const std::size_t position = replay.position++;
  if (position == replay.past->size()) {
    replay.next = {what, replay.current, where, static_cast<std::uint8_t>(value)};
  }
  return position < replay.past->size() ? (*replay.past)[position] : 0;
}

location location_of(const word* address) {
  return address == &shared.port.turn      ? turn
         : address == &shared.port.retired ? retired
         : address == &shared.port.done    ? done
                                           : location_count;
}

struct poller {
  static constexpr bool is_block = false;

  static bool is_first() { return true; }
  static void converge() {}
  static word cycles() { return 0; }
  static word now_ns() { return 0; }

  static void gather(const word* const (&from)[7], word (&got)[7]) {
    std::transform(from, from + 7, got, load);
  }

  // A slot is one location here; the lanes that read it and `turn` do so in either order.
  static bool poll(const word* const (&from)[6], word (&got)[6], word /*lap*/, unsigned /*tries*/) {
    const auto ticket = reinterpret_cast<const wire::slot*>(from[0]) - shared.slots.data();
    const bool turn_first = perform(kind::choose) != 0;
    got[5] = turn_first ? load(from[5]) : 0;
    const bool arrived =
        ticket < command_count && perform(kind::load, static_cast<location>(ticket)) != 0;
    got[5] = turn_first ? got[5] : load(from[5]);
    std::fill_n(got, 5, 0);
    return arrived;
  }

  template <class Handler>
  static std::uint32_t invoke(Handler& /*unused*/, ring_call& call) {
    perform(kind::run, slot_0, call.ticket());
    return ring_outcome::done;
  }
};

struct recording_runner final : impl::rings::runner {
  void launch() override { perform(kind::launch); }
  bool idle() override { return false; }
};

}  // namespace

std::uint64_t load(const std::uint64_t* from) {
  return location_of(from) == location_count ? *from : perform(kind::load, location_of(from));
}

void store(const std::uint64_t* to, std::uint64_t value) {
  perform(kind::store, location_of(to), value);
}

void fence(int order) {
  if (order == __ATOMIC_SEQ_CST) {
    perform(kind::fence);
  }
}

operation next_on_cpu(const script& calls, const history& past) {
  replay = {&past, 0, producer_0, {}};
  std::atomic<word> pushed{0};
  impl::rings::kernel_supervisor kernel_supervisor(shared.port, pushed,
                                                   std::make_unique<recording_runner>());
  kernel_supervisor.notify();  // the first launch
  std::array<bool, kernel> begun{};
  for (const thread caller : calls) {
    replay.current = caller;
    const bool second_call = std::exchange(begun[caller], true);
    if (caller == pauser) {
      second_call ? kernel_supervisor.resume() : kernel_supervisor.pause();
    } else if (second_call) {
      kernel_supervisor.notify();
    } else {
      // Producer 1 going first is a push that overtakes a reservation.
      pushed = std::max(pushed.load(), word{caller} + 1);
      perform(kind::store, static_cast<location>(caller), 1);
    }
  }
  return replay.next;
}

operation next_in_kernel(const history& past) {
  replay = {&past, 0, kernel, {}};
  wire::session session = wire::open_session<poller>(&shared.port);
  wire::desk desk{};
  int handler = 0;
  wire::lead<poller>(session, desk, handler);
  return replay.next;
}

}  // namespace cbx::test::model

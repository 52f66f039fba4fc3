// The library's own parking code, run one memory operation at a time for the model checker.
//
// An actor is a deterministic function of the values that its loads have returned. So its state is
// that history, and its next operation is found by running it again from the start.
#pragma once

#include <cstdint>
#include <vector>

namespace cbx::test::model {

enum location : std::uint8_t { slot_0, slot_1, turn, retired, done, location_count };
enum thread : std::uint8_t { producer_0, producer_1, pauser, kernel };
inline constexpr unsigned command_count = 2;

struct operation {
  enum class kind : std::uint8_t { load, store, fence, choose, launch, run, end };
  kind what = kind::end;
  thread by = kernel;
  location where = slot_0;
  std::uint8_t value = 0;  // stored, or the ticket that runs
};

// An entry for each operation so far: what a load returned or a choice picked, else zero.
using history = std::vector<std::uint8_t>;

// The order in which the CPU's threads make their calls; each is named twice. A producer writes its
// command and then notifies; the pauser pauses and then resumes.
using script = std::vector<thread>;

operation next_on_cpu(const script& calls, const history& past);
operation next_in_kernel(const history& past);

}  // namespace cbx::test::model

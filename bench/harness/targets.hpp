// What rows are held to. Every target is a ratio between contenders of one run, since times alone
// vary too much from host to host. These functions only read results; they measure nothing.
#pragma once

#include "harness/row.hpp"
#include "harness/workload.hpp"

namespace bench {

// By what factor a call's ratio to a peer may be worse than usual, on an ordinary shared host.
namespace room {
constexpr double bus = 1.2;      // both wait for the bus, which other programs hardly disturb
constexpr double latency = 1.5;  // a large part of the time is the launch and the call itself
constexpr double cpu = 2;        // the time is the CPU's: cold caches, and workers that must wake
}  // namespace room

// The times of one call and one peer in the manual's tables.
struct usual_times {
  const char* ours;
  double our_us;
  const char* peer;
  double peer_us;
  double room;
};

// An idle GPU. With --against, each call takes at most 10% + 1 us more than the other build's.
// Without it, each ratio is within its room of the usual one. `always` is judged in both cases.
judge holds_its_speed(std::vector<usual_times> usual = {}, judge always = {});

// Whether the times of two builds, taken in the same rounds, leave no doubt on which side of that
// allowance they lie.
bool is_clear(const std::vector<double>& our_us, const std::vector<double>& other_us);

// A list that is judged by how long it waits beside compute, rather than by what it costs it.
bool is_short(const shape& form);

// Beside compute. A bulk copy (8 MiB or more across the bus, in chunks from 1 KiB up) slows the
// compute by at most 10 points more than one contiguous copy does, and takes at most 2.5 times as
// long as that, or 3 times from or to pageable memory. A short list takes at most twice as long as
// a loop of driver copies, plus 20 us beside cuBLAS or 100 us beside short blocks. Anything else is
// held only to 10% + 1 us of the other build.
judge shares_the_gpu(const shape& form);

}  // namespace bench

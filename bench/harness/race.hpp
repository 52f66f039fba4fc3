// The method by which calls are timed. A race runs several contenders, each a way to do the same
// work, in turns, so that a change in the machine's load falls on all of them alike.
#pragma once

#include "harness/session.hpp"

namespace bench {

struct contender {
  std::string name;
  bool ours = false;                         // the linked build of cbx, rather than a peer
  cbx_stream stream = nullptr;               // synchronised inside the timed part
  std::function<void()> run = {};            // the timed call
  std::function<void()> prepare = {};        // optional: before each repetition, untimed
  std::function<void()> blank = {};          // optional: before each checked repetition
  std::function<size_t()> count_wrong = {};  // optional: after it; anything but zero is an error
  std::function<cbx_report()> report = {};   // optional: an untimed call that asks for a report
  size_t repetitions = 0;                    // optional: in place of as many as time allows

  bool is_cbx() const { return ours || is_other(name); }
};

// Times the contenders in rounds of shuffled order. Before each call the thread spins, so that
// cbx's workers fall asleep. The first run of each is a warm-up and is checked, as is a later one
// of cbx's. Without --full, a peer that takes over 20 ms is timed once, and a call of cbx's over
// 100 ms three times.
//
// With `settle`, a row that has targets goes on until it is clear whether each call is within its
// allowance of the other build's, for at most two seconds more.
std::vector<timing> race(session& bench, const std::vector<contender>& contenders,
                         bool settle = true);

// A timing that has the contender's name and report, and no times yet.
timing untimed(const session& bench, const contender& who);

// Runs the contender once, and throws if it leaves a wrong byte.
void run_checked(const session& bench, const contender& who);

}  // namespace bench

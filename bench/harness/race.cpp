#include "harness/race.hpp"

#include <algorithm>
#include <random>
#include <stdexcept>

#include "harness/targets.hpp"

namespace bench {
namespace {

constexpr double spin_us = 300;
constexpr double slow_peer_us = 20'000;
constexpr double slow_cbx_us = 100'000;
constexpr size_t least_repetitions = 9;
constexpr double most_settling_us = 2e6;

// A contender and its samples so far.
struct lane {
  const contender* who = nullptr;
  size_t repetitions = 0;
  std::vector<double> us = {};
  std::vector<double> return_us = {};
};

void run_once(const session& bench, lane& runner, bool checked) {
  const contender& who = *runner.who;
  if (who.prepare) {
    who.prepare();
  }
  if (checked && who.blank) {
    who.blank();
  }
  for (const double until = now_us() + spin_us; now_us() < until;) {
  }
  const double start = now_us();
  who.run();
  const double returned = now_us();
  bench.synchronize(who.stream);
  runner.us.push_back(now_us() - start);
  runner.return_us.push_back(returned - start);
  if (const size_t wrong = checked && who.count_wrong ? who.count_wrong() : 0; wrong != 0) {
    throw std::runtime_error(text("%s left %zu wrong bytes", who.name.c_str(), wrong));
  }
}

// Runs each lane once and decides how often it is timed. Quick rows are the noisy ones, so they get
// more repetitions.
void warm_up(const session& bench, std::vector<lane>& lanes) {
  double round_us = 0;
  for (lane& runner : lanes) {
    run_once(bench, runner, true);
    const double first_us = runner.us.front();
    if (!bench.full && !runner.who->is_cbx() && first_us > slow_peer_us) {
      runner.repetitions = 1;
      continue;
    }
    runner.us.clear();
    runner.return_us.clear();
    if (!bench.full && first_us > slow_cbx_us) {
      runner.repetitions = 3;
    } else {
      round_us += first_us + spin_us;
    }
  }
  const double budget_us = bench.full ? 300'000 : bench.gpu() ? 50'000 : 0;
  const auto affordable = static_cast<size_t>(budget_us / std::max(round_us, spin_us));
  const size_t usual = std::clamp<size_t>(affordable, least_repetitions, 101) | 1;
  for (lane& runner : lanes) {
    runner.repetitions = runner.repetitions != 0 ? runner.repetitions : usual;
  }
}

// Runs rounds until each lane has its repetitions. They are shuffled, since each contender leaves
// the caches in its own state for the next.
void run_rounds(const session& bench, std::vector<lane>& lanes, std::mt19937& random,
                bool check_last) {
  std::vector<lane*> unfinished;
  do {
    unfinished.clear();
    for (lane& runner : lanes) {
      if (runner.us.size() < runner.repetitions) {
        unfinished.push_back(&runner);
      }
    }
    std::shuffle(unfinished.begin(), unfinished.end(), random);
    for (lane* runner : unfinished) {
      const bool last = runner->us.size() + 1 == runner->repetitions;
      run_once(bench, *runner, check_last && last && runner->who->is_cbx());
    }
  } while (!unfinished.empty());
}

bool all_clear(const std::vector<lane>& lanes) {
  for (const lane& ours : lanes) {
    for (const lane& theirs : lanes) {
      if (theirs.who->name == other_name(ours.who->name) && !is_clear(ours.us, theirs.us)) {
        return false;
      }
    }
  }
  return true;
}

// Peers that are close to cbx in time take part in the further rounds, so that their ratios to it
// still come from the same stretch of time. Far slower ones would use up the budget.
void run_until_clear(const session& bench, std::vector<lane>& lanes, std::mt19937& random) {
  const double close_us = 4 * median(lanes.front().us);
  for (const double until = now_us() + most_settling_us; !all_clear(lanes) && now_us() < until;) {
    for (lane& runner : lanes) {
      if (runner.who->is_cbx() || (runner.repetitions > 1 && median(runner.us) <= close_us)) {
        runner.repetitions += 2 + runner.repetitions / 8 * 2;
      }
    }
    run_rounds(bench, lanes, random, false);
  }
}

}  // namespace

timing untimed(const session& bench, const contender& who) {
  timing time{who.name, who.ours};
  if (who.report) {
    if (who.prepare) {
      who.prepare();
    }
    time.report = who.report();
    bench.synchronize(who.stream);
  }
  return time;
}

void run_checked(const session& bench, const contender& who) {
  lane runner{&who};
  run_once(bench, runner, true);
}

std::vector<timing> race(session& bench, const std::vector<contender>& contenders, bool settle) {
  std::vector<timing> times;
  std::vector<lane> lanes;
  for (const contender& who : contenders) {
    const auto known = bench.peer_times.find({who.name, who.stream});
    if (bench.reuse_peer_times && known != bench.peer_times.end()) {
      times.push_back(known->second);
    } else {
      times.push_back(untimed(bench, who));
      lanes.push_back({&who, who.repetitions});
    }
  }
  if (bench.reports_only) {
    return times;
  }
  warm_up(bench, lanes);
  std::mt19937 random(1);
  run_rounds(bench, lanes, random, true);
  if (settle && bench.judged) {
    run_until_clear(bench, lanes, random);
  }
  for (const lane& runner : lanes) {
    timing& time = times[static_cast<size_t>(runner.who - contenders.data())];
    time.us = median(runner.us);
    time.return_us = median(runner.return_us);
    time.repetitions = runner.us.size();
    if (!runner.who->is_cbx()) {
      bench.peer_times[{time.name, runner.who->stream}] = time;
    }
  }
  return times;
}

}  // namespace bench

// Rows, their results, and how they join cbx-bench. A row is one workload: a function that measures
// it, and optionally one that judges the result. A new file in rows/ needs no other edit:
//
//   std::vector<row> rows() {
//     return {{"4096 x 4 KiB",
//              [](session& bench, result& out) {
//                out.timings = race(bench, {{.name = "cbx", .ours = true, ...}, {.name = "peer"}});
//              },
//              [](result& out) { out.expect_faster("cbx", "peer", 3); }}};
//   }
//   const family registered{"name", "what its rows show", runs::in_check, rows};
//
// Files named rows/*.cu are compiled by nvcc and linked in, and rows/*.cmake are included, for
// peers that need more. Rows are judged only on a GPU.
#pragma once

#include "harness/race.hpp"

namespace bench {

// A measurement that is not the time of a call.
struct figure {
  std::string name;
  double value;
  std::string unit;
};

struct verdict {
  std::string target;  // "cbx 10 x faster than driver"
  double measured;     // in the target's own terms
  bool met;
};

struct result {
  std::string family;
  std::string name;
  std::string settings;  // what --with changed
  size_t count = 0;      // chunks and bytes of one call, where the row has them
  size_t bytes = 0;
  std::vector<timing> timings;
  std::vector<figure> figures;
  std::vector<verdict> verdicts;
  std::string skipped;  // why the row, or a part of it, could not run. Leaves the exit status alone
  std::string error;    // what the row threw
  double seconds = 0;   // that the row took, with its set-up and checks

  // "driver" is the faster of "loop" and "batch". Null if there is no such timing.
  const timing* find(const std::string& contender, const std::string& beside = {}) const;
  const timing& at(const std::string& contender, const std::string& beside = {}) const;  // throws

  // These throw if a contender did not run, so that no target passes for want of a peer.
  void expect_faster(const std::string& ours, const std::string& peer, double factor);
  void expect_within(const timing& ours, const std::string& peer, double factor,
                     double plus_us = 0);
  void expect_at_most(const std::string& what, double measured, double bound);

  bool falls_short() const;
};

// Marks the row as skipped if there is no GPU.
bool lacks_gpu(const session& bench, result& out);

using judge = std::function<void(result&)>;

struct row {
  std::string name;
  std::function<void(session&, result&)> run;
  judge targets = {};
  bool in_check = true;  // false keeps a row that has targets out of a plain --check
};

enum class runs {
  by_default,  // with no arguments; those with targets in --check too
  in_check,    // those with targets
  on_request   // only with --rows or --all
};

// A named group of rows. Defining one at namespace scope registers it.
struct family {
  family(const char* name, const char* summary, runs when, std::vector<row> (*rows)());

  const char* name;
  const char* summary;
  runs when;
  std::vector<row> (*rows)();
};

// Ordered by `when`, then by name.
std::vector<const family*> families();

// The same row, left out of a plain --check.
row outside_check(row original);

// The same row with cbx and its peers on the legacy default stream.
row on_legacy_stream(row original);

}  // namespace bench

// How rows join cbx-bench. A new file in rows/ needs no other edit:
//
//   std::vector<row> rows() {
//     return {{"4096 x 4 KiB", [](session& bench, result& out) {
//       out.timings = bench.race({{.name = "cbx", .ours = true, .stream = bench.stream(), ...},
//                                 {.name = "peer", ...}});
//       out.expect_faster("cbx", "peer", 3);
//     }}};
//   }
//   const family registered{"name", "what its rows show", runs::in_check, rows};
//
// Files named rows/*.cu are compiled by nvcc and linked in, and rows/*.cmake are included, for
// peers that need more. Targets are judged only on a GPU.
#pragma once

#include "harness/session.hpp"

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
  std::string skipped;  // why, if the row could not run. Leaves the exit status alone
  std::string error;    // what the row threw

  // "driver" is the faster of "loop" and "batch". Null if there is no such timing.
  const timing* find(const std::string& contender) const;
  const timing& at(const std::string& contender) const;  // throws instead

  // These two judge nothing if the peer did not run.
  void expect_faster(const std::string& ours, const std::string& peer, double factor);
  void expect_within(const std::string& ours, const std::string& peer, double factor,
                     double plus_us = 0);

  void expect_at_most(const std::string& what, double measured, double bound);
  void expect_at_least(const std::string& what, double measured, double bound);

  bool falls_short() const;
};

struct row {
  std::string name;
  std::function<void(session&, result&)> run;
};

enum class runs {
  by_default,  // with no arguments, and in --check
  in_check,
  on_request  // only with --rows or --all
};

// Defining one at namespace scope registers it.
struct family {
  family(const char* name, const char* summary, runs when, std::vector<row> (*rows)());

  const char* name;
  const char* summary;
  runs when;
  std::vector<row> (*rows)();
};

// Ordered by `when`, then by name.
std::vector<const family*> families();

}  // namespace bench

#include "harness/row.hpp"

#include <algorithm>
#include <stdexcept>
#include <string_view>

namespace bench {
namespace {

std::vector<const family*>& registry() {
  static std::vector<const family*> all;
  return all;
}

}  // namespace

family::family(const char* name, const char* summary, runs when, std::vector<row> (*rows)())
    : name(name), summary(summary), when(when), rows(rows) {
  registry().push_back(this);
}

std::vector<const family*> families() {
  std::vector<const family*> all = registry();
  std::sort(all.begin(), all.end(), [](const family* a, const family* b) {
    return std::pair(a->when, std::string_view(a->name)) <
           std::pair(b->when, std::string_view(b->name));
  });
  return all;
}

const timing* result::find(const std::string& contender) const {
  const timing* best = nullptr;
  for (const timing& time : timings) {
    const bool is_driver = contender == "driver" && (time.name == "loop" || time.name == "batch");
    if ((time.name == contender || is_driver) && (best == nullptr || time.us < best->us)) {
      best = &time;
    }
  }
  return best;
}

void result::expect_faster(const std::string& ours, const std::string& peer, double factor) {
  if (const timing* theirs = find(peer)) {
    const double ratio = theirs->us / at(ours).us;
    verdicts.push_back({text("%s %g x faster than %s", ours.c_str(), factor, peer.c_str()), ratio,
                        ratio >= factor});
  }
}

void result::expect_within(const std::string& ours, const std::string& peer, double factor,
                           double plus_us) {
  if (const timing* theirs = find(peer)) {
    const double us = at(ours).us;
    verdicts.push_back({text("%s at most %g x %s%s", ours.c_str(), factor, peer.c_str(),
                             plus_us > 0 ? text(" + %g us", plus_us).c_str() : ""),
                        us / theirs->us, us <= factor * theirs->us + plus_us});
  }
}

void result::expect_at_most(const std::string& what, double measured, double bound) {
  verdicts.push_back({text("%s at most %g", what.c_str(), bound), measured, measured <= bound});
}

void result::expect_at_least(const std::string& what, double measured, double bound) {
  verdicts.push_back({text("%s at least %g", what.c_str(), bound), measured, measured >= bound});
}

const timing& result::at(const std::string& contender) const {
  const timing* found = find(contender);
  if (found == nullptr) {
    throw std::logic_error("the row has no timing named " + contender);
  }
  return *found;
}

bool result::falls_short() const {
  return std::any_of(verdicts.begin(), verdicts.end(), [](const verdict& v) { return !v.met; });
}

}  // namespace bench

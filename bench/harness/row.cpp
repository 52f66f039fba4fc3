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

bool lacks_gpu(const session& bench, result& out) {
  if (!bench.gpu()) {
    out.skipped = "it needs a GPU";
  }
  return !bench.gpu();
}

row outside_check(row original) {
  original.in_check = false;
  return original;
}

row on_legacy_stream(row original) {
  original.name += " on the legacy stream";
  original.run = [run = original.run](session& bench, result& out) {
    bench.use_stream(stream_kind::legacy);
    run(bench, out);
  };
  return original;
}

const timing* result::find(const std::string& contender, const std::string& beside) const {
  const timing* best = nullptr;
  for (const timing& time : timings) {
    const bool is_driver = contender == "driver" && (time.name == "loop" || time.name == "batch");
    if ((time.name == contender || is_driver) && time.beside == beside &&
        (best == nullptr || time.us < best->us)) {
      best = &time;
    }
  }
  return best;
}

const timing& result::at(const std::string& contender, const std::string& beside) const {
  const timing* found = find(contender, beside);
  if (found == nullptr) {
    throw std::logic_error("the row has no timing named " + contender);
  }
  return *found;
}

void result::expect_faster(const std::string& ours, const std::string& peer, double factor) {
  const double ratio = at(peer).us / at(ours).us;
  verdicts.push_back({text("%s %.3g x faster than %s", ours.c_str(), factor, peer.c_str()), ratio,
                      ratio >= factor});
}

void result::expect_within(const timing& ours, const std::string& peer, double factor,
                           double plus_us) {
  const double peer_us = at(peer, ours.beside).us;
  std::string target = text("%s at most %.3g x %s", ours.name.c_str(), factor, peer.c_str());
  target += plus_us > 0 ? text(" + %g us", plus_us) : "";
  target += ours.beside.empty() ? "" : " beside " + ours.beside;
  verdicts.push_back({target, ours.us / peer_us, ours.us <= factor * peer_us + plus_us});
}

void result::expect_at_most(const std::string& what, double measured, double bound) {
  verdicts.push_back({text("%s at most %g", what.c_str(), bound), measured, measured <= bound});
}

bool result::falls_short() const {
  return std::any_of(verdicts.begin(), verdicts.end(), [](const verdict& v) { return !v.met; });
}

}  // namespace bench

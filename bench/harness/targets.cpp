#include "harness/targets.hpp"

#include <algorithm>
#include <cmath>

#include "harness/compute.hpp"

namespace bench {
namespace {

constexpr double other_build_factor = 1.1;
constexpr double other_build_plus_us = 1;

void expect_usual(result& out, const usual_times& usual) {
  const double factor = usual.our_us / usual.peer_us * usual.room;
  if (factor < 1) {
    out.expect_faster(usual.ours, usual.peer, 1 / factor);
  } else {
    out.expect_within(out.at(usual.ours), usual.peer, factor);
  }
}

void expect_sharing(result& out, const shape& form, const timing& time) {
  const size_t least_chunk = form.smallest != 0 ? form.smallest : form.size;
  if (is_short(form)) {
    out.expect_within(time, "loop", 2, time.beside == short_blocks.name ? 100 : 20);
  } else if (out.bytes >= 8 * mib && least_chunk >= kib && form.way.dst != form.way.src) {
    out.expect_at_most(time.name + "'s slowdown of " + time.beside + ", in points over limit's,",
                       time.slowdown.value() - out.at("limit", time.beside).slowdown.value(), 10);
    out.expect_within(time, "limit", form.way.touches(CBX_SPACE_PAGEABLE) ? 3 : 2.5);
  } else if (out.find(other_name(time.name), time.beside) != nullptr) {
    out.expect_within(time, other_name(time.name), 1.1, 1);
  }
}

}  // namespace

judge holds_its_speed(std::vector<usual_times> usual, judge always) {
  return [usual = std::move(usual), always = std::move(always)](result& out) {
    for (const timing& time : out.timings) {
      if (out.find(other_name(time.name)) != nullptr) {
        out.expect_within(time, other_name(time.name), other_build_factor, other_build_plus_us);
      }
    }
    for (const usual_times& each : usual) {
      if (out.find(other_name(each.ours)) == nullptr) {
        expect_usual(out, each);
      }
    }
    if (always) {
      always(out);
    }
  };
}

// A sign test: a call right at the allowance would be over it in half of the rounds. The count must
// be three standard deviations from that, on the same side as the medians, by which it is judged.
bool is_clear(const std::vector<double>& our_us, const std::vector<double>& other_us) {
  const auto is_over = [](double ours, double theirs) {
    return ours > other_build_factor * theirs + other_build_plus_us;
  };
  const size_t rounds = std::min(our_us.size(), other_us.size());
  double lead = 0;  // rounds over the allowance, less those within it
  for (size_t round = 0; round < rounds; ++round) {
    lead += is_over(our_us[round], other_us[round]) ? 1 : -1;
  }
  return (is_over(median(our_us), median(other_us)) ? lead : -lead) >= 3 * std::sqrt(rounds);
}

bool is_short(const shape& form) { return form.count <= 64 && form.size <= 4 * kib; }

judge shares_the_gpu(const shape& form) {
  return [form](result& out) {
    for (const timing& time : out.timings) {
      if (time.ours) {
        expect_sharing(out, form, time);
      }
    }
  };
}

}  // namespace bench

#include "harness/busy_row.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "harness/compute.hpp"
#include "harness/peers.hpp"
#include "harness/targets.hpp"

namespace bench {
namespace {

// In each round every contender, and the compute alone, has one turn. Turns are short, so that the
// GPU's clock drifts little within a round.
constexpr size_t usual_rounds = 7;
constexpr size_t full_rounds = 31;
constexpr double least_turn_us = 10'000;
constexpr size_t least_groups_in_turn = 3;
// The batch call takes a microsecond or two for each chunk, which would prolong its turns.
constexpr size_t most_chunks_for_batch = 4096;

struct turn {
  double group_us = 0;  // the compute's
  double copy_us = 0;   // means, since a copy that waits for a product does so only now and then
  double return_us = 0;
  size_t copies = 0;
};

// With no contender the compute runs alone.
turn take_turn(const session& bench, const compute_loop& compute, const contender* who) {
  // The group that is running began in the last turn, and the count can lag by one more.
  const size_t first_group = compute.finished() + 2;
  turn seen;
  for (const double until = now_us() + least_turn_us;
       now_us() < until || compute.finished() < first_group + least_groups_in_turn;) {
    if (who == nullptr) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      continue;
    }
    who->prepare();
    const double start = now_us();
    who->run();
    seen.return_us += now_us() - start;
    bench.synchronize(who->stream);
    seen.copy_us += now_us() - start;
    ++seen.copies;
  }
  seen.group_us = compute.mean_us_from(first_group);
  seen.copy_us /= std::max(static_cast<double>(seen.copies), 1.0);
  seen.return_us /= std::max(static_cast<double>(seen.copies), 1.0);
  return seen;
}

// Fills in the times. Each slowdown is against the compute alone in the same round.
void copy_back_to_back(const session& bench, const compute_loop& compute,
                       const std::vector<contender>& contenders, std::vector<timing>& times) {
  const size_t alone = contenders.size();
  std::vector<std::vector<turn>> rounds(bench.full ? full_rounds : usual_rounds,
                                        std::vector<turn>(alone + 1));
  std::vector<size_t> order(alone + 1);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random(1);
  for (std::vector<turn>& round : rounds) {
    std::shuffle(order.begin(), order.end(), random);
    for (const size_t index : order) {
      round[index] = take_turn(bench, compute, index == alone ? nullptr : &contenders[index]);
    }
  }
  for (size_t index = 0; index < alone; ++index) {
    std::vector<double> copy_us;
    std::vector<double> return_us;
    std::vector<double> slowdowns;
    for (const std::vector<turn>& round : rounds) {
      copy_us.push_back(round[index].copy_us);
      return_us.push_back(round[index].return_us);
      slowdowns.push_back(100 * (round[index].group_us / round[alone].group_us - 1));
      times[index].repetitions += round[index].copies;
    }
    times[index].us = median(copy_us);
    times[index].return_us = median(return_us);
    times[index].slowdown = median(slowdowns);
  }
}

// The kernels that check the bytes would wait for the compute too, so this race has no checks.
std::vector<timing> copy_now_and_then(session& bench, std::vector<contender> contenders) {
  for (contender& who : contenders) {
    who.blank = nullptr;
    who.count_wrong = nullptr;
  }
  bench.peer_times.clear();  // They were taken beside other compute.
  return race(bench, contenders, false);
}

std::vector<timing> time_beside(session& bench, const compute_kind& kind, bool short_list,
                                const std::vector<contender>& contenders) {
  const compute_loop compute(bench, kind);
  std::vector<timing> times;
  if (short_list) {
    times = copy_now_and_then(bench, contenders);
  } else {
    for (const contender& who : contenders) {
      times.push_back(untimed(bench, who));
    }
    copy_back_to_back(bench, compute, contenders, times);
  }
  for (size_t index = 0; index < contenders.size(); ++index) {
    times[index].beside = kind.name;
    if (contenders[index].ours) {
      run_checked(bench, contenders[index]);
    }
  }
  compute.finished();  // Throws if the compute stopped early.
  return times;
}

std::vector<contender> busy_contenders(session& bench, workload& load,
                                       const std::vector<call>& calls) {
  const shape& form = load.form();
  std::vector<contender> all = cbx_entries(bench, load, calls);
  all.push_back(is_short(form) ? loop_peer(bench, load)
                               : limit_peer(bench, form.way, load.bytes()));
  if (bench.with_peers && !bench.reuse_peer_times) {
    if (suits_word_kernels(load)) {
      all.push_back(server_peer(bench, load));
    }
    if (has_batch_call(bench) && form.way.touches(CBX_SPACE_PINNED) &&
        form.count <= most_chunks_for_batch) {
      all.push_back(batch_peer(bench, load));
    }
  }
  return all;
}

void measure_busy(session& bench, const shape& form, const std::vector<call>& calls, result& out) {
  if (!bench.gpu()) {
    out.skipped = "timed on a GPU only";
    return;
  }
  workload load(bench, form);
  out.count = form.count;
  out.bytes = load.bytes();
  const std::vector<contender> contenders = busy_contenders(bench, load, calls);
  // Also loads kernels and grows staging, either of which could wait for the compute.
  for (const contender& who : contenders) {
    run_checked(bench, who);
  }
  for (const compute_kind& kind : is_short(form) ? std::vector{prefill, long_prefill, short_blocks}
                                                 : std::vector{prefill, decode}) {
    if (const std::string why = why_no_compute(bench, kind); !why.empty()) {
      out.skipped = why;
    } else {
      const std::vector<timing> times = time_beside(bench, kind, is_short(form), contenders);
      out.timings.insert(out.timings.end(), times.begin(), times.end());
    }
  }
}

}  // namespace

row busy_row(const shape& form, const std::vector<call>& calls) {
  return {form.name(), [=](session& bench, result& out) { measure_busy(bench, form, calls, out); },
          shares_the_gpu(form)};
}

}  // namespace bench

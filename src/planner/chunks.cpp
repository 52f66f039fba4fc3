#include "planner/chunks.hpp"

#include <algorithm>

#include "planner/prices.hpp"
#include "planner/runs.hpp"

namespace cbx::impl {
namespace {

std::size_t as_count(double value) {
  return static_cast<std::size_t>(std::clamp(value, 0.0, 1e18));
}

// Plans one group. It may coalesce the chunks, merge them or split them by size, where the cheapest
// methods for the result cost less than the cheapest for the group as it is.
class group_planner {
 public:
  group_planner(const group& chunks, std::span<const group> all, const plan_rules& rules,
                boundaries& limits, plan& result)
      : group_(chunks),
        whole_(step_of(chunks)),
        all_(all),
        rules_(rules),
        limits_(limits),
        result_(result) {}

  [[gnu::hot]] void plan_all() {
    if (rules_.preferred == route::coalesce && can_coalesce(group_)) {
      const coalesced runs =
          coalesce(group_, all_, rules_, limits_, SIZE_MAX, result_).value_or(coalesced{});
      add_cheapest(runs_of(runs), any_route);
      add_cheapest(with_chunks(whole_, runs.alone), bit_of(route::async));
      return;
    }
    const std::uint32_t routes = routes_for(whole_, rules_);
    const choice best = cheapest(whole_, rules_, routes);
    if (routes != any_route || whole_.count == 1 || whole_.host_to_host()) {
      add(whole_, *best.how);
    } else if (!(whole_.staged() ? try_runs(best) : try_merging(best))) {
      add_by_size(whole_, best);
    }
  }

 private:
  [[gnu::hot]] void add(step work, const method& how) {
    work.how = &how;
    if ((bit_of(how.reported) & driver_routes) != 0 && !is_for_cpu(work, rules_)) {
      work.chunks = split_at_boundaries(work.chunks);
      work.count = work.chunks.size();
    }
    result_.add(work);
  }

  void add_cheapest(const step& work, std::uint32_t routes) {
    if (work.count != 0) {
      add(work, *cheapest(work, rules_, routes).how);
    }
  }

  [[nodiscard]] double cost_of(const step& work, std::uint32_t routes) const {
    return work.count != 0 ? cheapest(work, rules_, routes).cost : 0;
  }

  [[nodiscard]] step runs_of(const coalesced& runs) const {
    step work = step_of({whole_.dst, whole_.src, runs.joined, runs.run_bytes, whole_.largest});
    work.kind = payload::runs;
    work.runs = runs.runs;
    return work;
  }

  std::size_t unbroken(const chunk& one) {
    return unbroken_size(limits_, whole_.dst, whole_.src, one);
  }

  // A chunk may span two registrations, which a kernel can cross and a driver copy cannot.
  chunk_span split_at_boundaries(chunk_span chunks) {
    if (rules_.synchronous || std::all_of(chunks.begin(), chunks.end(), [&](const chunk& one) {
          return one.size <= unbroken(one);
        })) {
      return chunks;
    }
    buffer<chunk>& parts = result_.new_chunks();
    for (const chunk& one : chunks) {
      for (std::size_t done = 0; done < one.size; done += parts.back().size) {
        const chunk rest = part_of(one, done, one.size - done);
        parts.push(part_of(rest, 0, std::min(rest.size, unbroken(rest))));
      }
    }
    return parts.view();
  }

  [[nodiscard]] bool kernel_can_serve() const {
    return rules_.kernel && !is_driver_only(whole_.dst) && !is_driver_only(whole_.src);
  }

  // The line of whichever driver call costs less for each further chunk.
  [[nodiscard]] price long_list_price() const {
    const costs& cost = rules_.cost;
    return driver_price(whole_, cost, rules_.batch && cost.batch_next < cost.copy_next);
  }

  // Gives large chunks to the driver and the others to a kernel, where that split pays for itself.
  [[gnu::hot]] void add_by_size(const step& work, const choice& best) {
    // Above this size, one more chunk costs less by driver copy than in a kernel.
    const price driver = long_list_price();
    const double in_kernel = kernel_price(work, rules_).per_byte;
    const double saved = in_kernel - driver.per_byte;
    std::size_t crossover = saved > 0 ? as_count(driver.next / saved) : SIZE_MAX;
    if (saved > 0 && batches_overlap(work, rules_)) {
      crossover = std::min(crossover, as_count(queueing_us(rules_.cost) / in_kernel));
    }
    if (kernel_can_serve() && work.largest > crossover && work.count > 1) {
      buffer<chunk>& sorted = result_.new_chunks();
      sorted.append(work.chunks);
      const chunk* const first_large = std::partition(
          sorted.begin(), sorted.end(), [&](const chunk& one) { return one.size <= crossover; });
      const auto small_count = static_cast<std::size_t>(first_large - sorted.begin());
      const step small = with_chunks(work, sorted.view().first(small_count));
      const step large = with_chunks(work, sorted.view().subspan(small_count));
      if (cost_of(small, any_route) + cost_of(large, any_route) < best.cost) {
        // The driver's copies go first, so that they travel while the kernel's table is written.
        add_cheapest(large, any_route);
        add_cheapest(small, any_route);
        return;
      }
    }
    add(work, *best.how);
  }

  // With more driver transfers than this, the group costs less as it is.
  [[nodiscard]] std::size_t most_transfers(const choice& best) const {
    const price driver = long_list_price();
    const double one = std::min(driver.of(1, whole_.bytes),
                                driver_price(whole_, rules_.cost, false).of(1, whole_.bytes));
    return kernel_can_serve()
               ? std::max<std::size_t>(1, as_count(1 + (best.cost - one) / driver.next))
               : SIZE_MAX;
  }

  [[gnu::hot]] bool try_runs(const choice& best) {
    if (!can_coalesce(group_)) {
      return false;
    }
    const auto found = coalesce(group_, all_, rules_, limits_, most_transfers(best), result_);
    if (!found || found->runs.empty()) {
      return false;
    }
    const step runs = runs_of(*found);
    const step alone = with_chunks(whole_, found->alone);
    // A step that follows another adds only its further transfers.
    const price driver = long_list_price();
    const double alone_cost = driver.of(alone.count + 1, alone.bytes) - driver.first;
    const choice for_runs = cheapest(runs, rules_);
    if (for_runs.cost + alone_cost >= best.cost) {
      return false;
    }
    add(runs, *for_runs.how);
    add_cheapest(alone, driver_routes);
    return true;
  }

  // Joins neighbours in the list that touch on both sides.
  [[gnu::hot]] bool try_merging(const choice& best) {
    const auto touch = [](const chunk& a, const chunk& b) {
      return address_of(a.dst) + a.size == address_of(b.dst) &&
             address_of(a.src) + a.size == address_of(b.src);
    };
    const chunk_span chunks = whole_.chunks;
    const std::size_t in_turn = most_transfers(best);
    const std::size_t overlapped =
        batches_overlap(whole_, rules_) ? as_count(best.cost / queueing_us(rules_.cost)) : 0;
    const std::size_t most = std::min(std::max(in_turn, overlapped), chunks.size() - 1);
    std::size_t stretches = 1;
    for (std::size_t i = 1; i < chunks.size() && stretches <= most; ++i) {
      stretches += touch(chunks[i - 1], chunks[i]) ? 0U : 1U;
    }
    if (stretches > most) {
      return false;
    }
    buffer<chunk>& merged = result_.new_chunks();
    for (const chunk& one : chunks) {
      if (!merged.empty() && touch(merged.back(), one) && stays_inside(merged.back(), one.size)) {
        merged.back().size += one.size;
      } else {
        merged.push(one);
      }
    }
    const step work = with_chunks(whole_, merged.view());
    // Merging makes sizes uneven, which slows a kernel. So the driver must gain from it.
    if (stretches > in_turn && cost_of(work, driver_routes) > best.cost) {
      return false;
    }
    add_by_size(work, cheapest(work, rules_));
    return true;
  }

  bool stays_inside(const chunk& one, std::size_t more) {
    if (one.dst != measured_.dst) {
      measured_ = {one.dst, one.src, unbroken(one)};
    }
    return one.size + more <= measured_.size;
  }

  const group& group_;
  step whole_;
  std::span<const group> all_;
  const plan_rules& rules_;
  boundaries& limits_;
  plan& result_;
  chunk measured_{};  // the last answer of `unbroken`, while merging
};

}  // namespace

std::size_t plan::memory() const {
  std::size_t total = 0;
  for (const auto& list : chunk_lists_) {
    total += list.capacity() * sizeof(chunk);
  }
  for (const auto& list : run_lists_) {
    total += list.capacity() * sizeof(run);
  }
  return total;
}

void plan::clear() {
  steps_.clear();
  chunk_lists_used_ = 0;
  run_lists_used_ = 0;
}

[[gnu::hot]] void make_plan(std::span<const group> groups, const plan_rules& rules,
                            boundaries& limits, plan& result) {
  result.clear();
  for (const bool waits : {false, true}) {
    for (const group& chunks : groups) {
      if ((chunks.dst == access_mode::during_call) == waits) {
        group_planner(chunks, groups, rules, limits, result).plan_all();
      }
    }
  }
}

}  // namespace cbx::impl

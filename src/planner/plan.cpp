#include "planner/plan.hpp"

#include <algorithm>

#include "planner/prices.hpp"
#include "planner/runs.hpp"

namespace cbx::impl {
namespace {

group with_chunks(const group& like, chunk_span chunks) {
  group result{like.dst, like.src, chunks, 0, 0};
  for (const chunk& one : chunks) {
    result.bytes += one.size;
    result.largest = std::max(result.largest, one.size);
  }
  return result;
}

class group_planner {
 public:
  group_planner(const group& chunks, std::span<const group> all, const plan_rules& rules,
                boundaries& limits, plan& result)
      : whole_(chunks),
        all_(all),
        rules_(rules),
        limits_(limits),
        result_(result),
        price_(rules, chunks.dst, chunks.src),
        kernel_(rules.kernel && !is_driver_only(chunks.dst) && !is_driver_only(chunks.src)),
        staged_(is_staged(chunks.dst) || is_staged(chunks.src)) {}

  [[gnu::hot]] void plan_all() {
    const route wanted = rules_.preferred;
    if (!on_device(whole_.dst) && !on_device(whole_.src)) {
      add(mover::cpu, whole_);
    } else if (wanted == route::coalesce && can_coalesce(whole_)) {
      const coalesced runs = *coalesce(whole_, all_, rules_, limits_, SIZE_MAX, result_);
      add_runs(mover::async, runs);
      add_copies(mover::async, with_chunks(whole_, runs.alone));
    } else if (wanted == route::kernel && kernel_) {
      add(mover::kernel, whole_);
    } else if (wanted == route::batch && rules_.batch) {
      add_copies(mover::batch, whole_);
    } else if (rules_.synchronous || (wanted != route::automatic && wanted != route::kernel) ||
               (driver_takes(whole_) &&
                price_.unstaged(whole_.chunks.size(), whole_.bytes) <= cheapest(whole_))) {
      add_copies(mover::async, whole_);
    } else if (whole_.chunks.size() == 1 || !(staged_ ? try_runs() : try_merging())) {
      add_cheapest(whole_);
    }
  }

 private:
  void add(mover by, const group& some, std::span<const run> runs = {}) {
    if (!some.chunks.empty()) {
      result_.add({some.dst, some.src, by, some.chunks, runs, some.bytes, some.largest});
    }
  }

  void add_runs(mover by, const coalesced& runs) {
    add(by, {whole_.dst, whole_.src, runs.joined, runs.run_bytes, whole_.largest}, runs.runs);
  }

  // The bytes of a chunk that one driver copy can take.
  std::size_t unbroken(const chunk& one) {
    const auto room = [&](access_mode how, const void* at) {
      return is_staged(how) ? SIZE_MAX : limits_.end_of(address_of(at)) - address_of(at);
    };
    return std::min(room(whole_.dst, one.dst), room(whole_.src, one.src));
  }

  // A promise spares the classifier its questions, so a chunk may still span two registrations.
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

  [[nodiscard]] bool driver_takes(const group& chunks) const {
    return rules_.driver_takes_pageable && chunks.src == access_mode::during_call &&
           chunks.dst == access_mode::device && chunks.largest <= driver_pageable_limit;
  }

  void add_copies(mover by, group chunks) {
    chunks.chunks = split_at_boundaries(chunks.chunks);
    add(by == mover::async && driver_takes(chunks) ? mover::async_pageable : by, chunks);
  }

  [[gnu::hot]] void add_by_one_mover(const group& chunks) {
    const std::size_t count = chunks.chunks.size();
    if (kernel_ && price_.kernel(count, chunks.bytes) < price_.driver(count, chunks.bytes)) {
      add(mover::kernel, chunks);
    } else {
      add_copies(price_.best_driver(count), chunks);
    }
  }

  // Large chunks go by driver copy and the others by kernel, where the split pays for itself.
  [[gnu::hot]] void add_cheapest(const group& chunks) {
    const std::size_t crossover = price_.crossover();
    if (!kernel_ || chunks.largest <= crossover || chunks.chunks.size() == 1) {
      add_by_one_mover(chunks);
      return;
    }
    buffer<chunk>& sorted = result_.new_chunks();
    sorted.append(chunks.chunks);
    const chunk* const first_large = std::partition(
        sorted.begin(), sorted.end(), [&](const chunk& one) { return one.size <= crossover; });
    const auto small_count = static_cast<std::size_t>(first_large - sorted.begin());
    const group small = with_chunks(chunks, sorted.view().first(small_count));
    const group large = with_chunks(chunks, sorted.view().subspan(small_count));
    if (cheapest(small) + cheapest(large) < cheapest(chunks)) {
      // The driver's copies first: they travel while the kernel's table is written.
      add_by_one_mover(large);
      add_by_one_mover(small);
    } else {
      add_by_one_mover(chunks);
    }
  }

  [[nodiscard]] double cheapest(const group& chunks) const {
    const double driver = price_.driver(chunks.chunks.size(), chunks.bytes);
    return kernel_ ? std::min(driver, price_.kernel(chunks.chunks.size(), chunks.bytes)) : driver;
  }

  // Beyond this many driver copies, leaving the chunks as they are is cheaper.
  [[nodiscard]] std::size_t most_transfers() const {
    return kernel_ ? price_.affordable_copies(cheapest(whole_), whole_.bytes) : SIZE_MAX;
  }

  [[gnu::hot]] bool try_runs() {
    // Sorting a chunk costs more than the kernel takes to move it, and less than a driver copy.
    if (!can_coalesce(whole_) || (kernel_ && !in_device_order(whole_))) {
      return false;
    }
    const auto runs = coalesce(whole_, all_, rules_, limits_, most_transfers(), result_);
    if (!runs || runs->runs.empty()) {
      return false;
    }
    const group alone = with_chunks(whole_, runs->alone);
    const std::size_t transfers = runs->runs.size() + alone.chunks.size();
    if (price_.driver(transfers, runs->run_bytes + alone.bytes) >= cheapest(whole_)) {
      return false;
    }
    add_runs(price_.best_driver(runs->runs.size()), *runs);
    add_copies(price_.best_driver(alone.chunks.size()), alone);
    return true;
  }

  // Joins neighbours in the list that touch on both sides.
  [[gnu::hot]] bool try_merging() {
    const auto touch = [](const chunk& a, const chunk& b) {
      return address_of(a.dst) + a.size == address_of(b.dst) &&
             address_of(a.src) + a.size == address_of(b.src);
    };
    const chunk_span chunks = whole_.chunks;
    const std::size_t most = std::min(most_transfers(), chunks.size() - 1);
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
    add_cheapest(with_chunks(whole_, merged.view()));
    return true;
  }

  bool stays_inside(const chunk& one, std::size_t more) {
    if (one.dst != measured_.dst) {
      measured_ = {one.dst, one.src, unbroken(one)};
    }
    return one.size + more <= measured_.size;
  }

  const group& whole_;
  std::span<const group> all_;
  const plan_rules& rules_;
  boundaries& limits_;
  plan& result_;
  prices price_;
  bool kernel_;
  bool staged_;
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

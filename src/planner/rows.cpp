#include "planner/rows.hpp"

#include <algorithm>
#include <tuple>

#include "core/tuning.hpp"
#include "planner/prices.hpp"
#include "planner/row_tables.hpp"
#include "planner/transposes.hpp"

namespace cbx::impl {
namespace {

bool has_long_rows(const pattern& one) {
  const bool staged = is_staged(one.dst_access) || is_staged(one.src_access);
  return one.form.row_size > (staged ? tuning::largest_slot_bytes : tuning::long_row_bytes);
}

bool has_few_rows(const pattern& one) { return one.form.rows <= tuning::few_rows; }
bool lacks_planes(const pattern& one) { return one.plane_rows == 0; }

// Patterns of one kind may share a step.
auto kind_of(const pattern& one) {
  return std::tuple(one.dst_access == access_mode::during_call || one.mixed, one.mixed,
                    one.dst_access, one.src_access, has_long_rows(one));
}

// The leading patterns that give the same answer as the first.
template <class Question>
std::span<const pattern> while_same(std::span<const pattern> patterns, Question ask) {
  const auto first = ask(patterns.front());
  return {patterns.begin(), std::find_if(patterns.begin(), patterns.end(),
                                         [&](const pattern& one) { return ask(one) != first; })};
}

// Whether rows that would take a kernel across the bus cost less as chunks for the driver.
bool suits_copy_engines(step work, const plan_rules& rules, const choice& best) {
  if (best.how == nullptr || best.how->reported != route::kernel || !work.crosses_bus() ||
      work.staged() || rules.stored) {
    return false;
  }
  work.kind = payload::chunks;
  return cheapest(work, rules, driver_routes).cost <
         std::min(best.cost, inline_kernel_cost(work, rules));
}

step row_step(std::span<const pattern> alike, const row_list& all, const plan_rules& rules,
              bool lists_few_rows = true) {
  const pattern& first = alike.front();
  step work{.dst = first.dst_access,
            .src = first.src_access,
            .kind = payload::rows,
            .rows = {alike, all.set}};
  for (const pattern& one : alike) {
    work.count += one.form.rows;
    work.bytes += one.form.rows * one.form.row_size;
    work.largest = std::max<std::size_t>(work.largest, one.form.row_size);
    work.narrow = work.narrow || (is_narrow(one) && transposed(one, *all.set));
  }
  if (all.indices().on_device) {
    work.how = cheapest(work, rules, bit_of(route::kernel)).how;
  } else if (!first.mixed && !has_long_rows(first) && !(lists_few_rows && has_few_rows(first))) {
    const std::uint32_t routes = routes_for(work, rules);
    const choice best = cheapest(work, rules, routes);
    work.how = routes == any_route && suits_copy_engines(work, rules, best) ? nullptr : best.how;
  }
  return work;
}

}  // namespace

void sort_patterns(pattern_set& set, std::size_t layer_size) {
  const auto key = [layer_size](const pattern& one) {
    return std::tuple(layer_size != 0 ? one.owner / layer_size : 0, kind_of(one), has_few_rows(one),
                      lacks_planes(one), one.owner);
  };
  if (!std::ranges::is_sorted(set.patterns, {}, key)) {
    std::ranges::sort(set.patterns, {}, key);
  }
}

step next_row_step(const row_list& rest, const plan_rules& rules) {
  std::span<const pattern> alike = while_same(rest.patterns, kind_of);
  // Patterns with few rows come last, and stay with the others only if there are few of them.
  if (const auto longer = while_same(alike, has_few_rows);
      alike.size() - longer.size() > tuning::most_short_views) {
    alike = longer;
  }
  const step work = row_step(alike, rest, rules);
  // Where no method takes them all, 2-D copies may still take some.
  const auto some =
      work.how == nullptr && !has_few_rows(alike.front()) ? while_same(alike, lacks_planes) : alike;
  return some.size() == alike.size() ? work : row_step(some, rest, rules);
}

step counting_step(const row_list& all, std::size_t layers, std::size_t least_room,
                   const plan_rules& rules) {
  if (all.patterns.empty() || layers > tuning::most_counted_layers ||
      while_same(all.patterns, kind_of).size() != all.patterns.size()) {
    return {};
  }
  step work = row_step(all.patterns, all, rules, false);
  // The kernel must be the last to touch the bytes.
  if (work.how == nullptr || work.how->reported != route::kernel || work.narrow ||
      !work.crosses_bus() || is_staged(work.dst)) {
    return {};
  }
  const std::size_t launches = launch_budget(work, rules, false).launches_for(work.bytes);
  if (layers < launches + tuning::least_launches_spared ||
      !table_cutter(work, work.staged(), least_room).keeps_order()) {
    return {};
  }
  work.layer_size = all.set->items / layers;
  return work;
}

}  // namespace cbx::impl

#include "planner/method.hpp"

#include <limits>

#include "core/error.hpp"

namespace cbx::impl {

bool step::transposes() const { return narrow && how->reported == route::kernel; }

[[gnu::hot]] bool can_use(const method& how, const step& work, const plan_rules& rules) {
  const bool reachable = !is_driver_only(work.dst) && !is_driver_only(work.src);
  if ((how.reported == route::kernel && !(rules.kernel && reachable)) ||
      (how.reported == route::batch && !rules.batch)) {
    return false;
  }
  // A caller who names a route, or a number of blocks for the bus, gets just that.
  if (how.uses_scratch &&
      !(rules.scratch && rules.preferred == route::automatic && rules.kernel_blocks == 0)) {
    return false;
  }
  return how.applies(work, rules);
}

[[gnu::hot]] choice cheapest(const step& work, const plan_rules& rules, std::uint32_t routes) {
  choice best{nullptr, std::numeric_limits<double>::infinity()};
  for (const method* const how : rules.methods) {
    if (how->takes == work.kind && (routes & bit_of(how->reported)) != 0 &&
        can_use(*how, work, rules)) {
      if (const double cost = how->cost(work, rules); best.how == nullptr || cost < best.cost) {
        best = {how, cost};
      }
    }
  }
  return best;
}

[[gnu::hot]] std::uint32_t routes_for(const step& work, const plan_rules& rules) {
  const route wanted = rules.preferred;
  if (wanted != route::automatic && cheapest(work, rules, bit_of(wanted)).how != nullptr) {
    return bit_of(wanted);
  }
  // On the host back end nothing is faster than copying each chunk.
  const bool free_choice = wanted == route::automatic || wanted == route::kernel;
  return free_choice && !rules.synchronous ? any_route : bit_of(route::async);
}

const method* first_usable(const method* how, const step& work, const plan_rules& rules) {
  for (; how != nullptr; how = how->fallback) {
    if (can_use(*how, work, rules)) {
      return how;
    }
  }
  fail(CBX_ERROR_INTERNAL, "no method is left for a step");
}

}  // namespace cbx::impl

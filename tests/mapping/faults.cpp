// Each driver call and each allocation of a mapping's life is made to fail in turn.
#include "faults/trial.hpp"
#include "mapping/rig.hpp"
#include "support/catch.hpp"

using namespace cbx::test;

namespace {

enum class step { map, update, unmap, discard, alloc, free };

// True if the fault struck.
bool survive(step victim, trial next) {
  const buffer host(memory::pageable, 48 * kib);
  const stream in;
  const std::uint64_t before = device_allocations(in);
  const cbx_variable variables[] = {variable(host.at(0), 8, CBX_MAP_TOFROM),
                                    variable(host.at(16), 8, CBX_MAP_TOFROM),
                                    variable(host.at(32), 8, CBX_MAP_TOFROM, CBX_POINTER_DEFERRED),
                                    variable(host.at(kib), 40 * kib, CBX_MAP_TOFROM)};
  const auto run = [&](step which, const std::function<cbx_status()>& call) {
    const cbx_status status = which == victim ? next.attempt(call) : call();
    INFO(next.describe() << ": " << cbx_last_error());
    REQUIRE((status == CBX_OK || which == victim));
    return status == CBX_OK;
  };

  cbx_mapping* handle = nullptr;
  if (run(step::map,
          [&] { return cbx_map(variables, 4, nullptr, in, nullptr, nullptr, &handle); })) {
    run(step::update,
        [&] { return cbx_mapping_update(handle, CBX_MAP_FROM, nullptr, 4, nullptr, in); });
    const bool ended = victim == step::discard
                           ? run(step::discard, [&] { return cbx_mapping_discard(handle, in); })
                           : run(step::unmap, [&] { return cbx_unmap(handle, nullptr, in); });
    if (!ended) {
      REQUIRE_OK(cbx_mapping_discard(handle, in));
    }
  } else {
    CHECK(handle == nullptr);
  }

  void* memory = nullptr;
  run(step::alloc, [&] { return cbx_alloc_async(64, in, &memory); });
  if (!run(step::free, [&] { return cbx_free_async(memory, in); })) {
    // Refused if the fault was in the free itself, which still happens.
    static_cast<void>(cbx_free_async(memory, in));
  }

  INFO(next.describe());
  CHECK(device_allocations(in) == before);
  CHECK(host.mismatch() == all_well);
  return next.struck();
}

}  // namespace

TEST_CASE("a fault at any step leaks no block and spoils no variable") {
  for (const fault kind : fault_kinds()) {
    unsigned struck = 0;
    for (const step victim :
         {step::map, step::update, step::unmap, step::discard, step::alloc, step::free}) {
      CAPTURE(victim);
      for (unsigned position = 0; survive(victim, trial(kind, position)); ++position) {
        ++struck;
      }
    }
    CHECK(struck > 10);
  }
}

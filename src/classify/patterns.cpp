#include "classify/patterns.hpp"

#include "classify/access_resolver.hpp"
#include "classify/checks.hpp"

namespace cbx::impl {
namespace {

// A view may span several kinds of memory. This merges the access mode of its next part into
// `known`, and sets `mixed` if no one mode serves all its parts.
void join(access_mode& known, access_mode next, bool& mixed) {
  // The CPU can copy pinned memory in stream order too.
  if (!on_device(known) && next == access_mode::in_stream) {
    known = next;
  }
  mixed = mixed || known != next;
}

}  // namespace

void classify_patterns(pattern_set& set, const request& asked, access_rules rules,
                       pointer_cache& pointers) {
  // The host back end would call pageable memory pinned, and so accept what a GPU refuses.
  rules.synchronous = false;
  // CBX_ROUTE_COALESCE would stage pinned memory to form runs. Indices on the device need it used
  // in place.
  rules.preferred = route::automatic;
  access_resolver dst(pointers, role::dst, asked, rules, page_trust::none);
  access_resolver src(pointers, role::src, asked, rules, page_trust::none);
  set.capturable = true;
  for (pattern& one : set.patterns) {
    const item owner{set.noun(), one.owner};
    const auto find = [&](access_resolver& resolver, const footprint& range, role which,
                          access_mode& how) {
      for (std::size_t done = 0; done < range.size;) {
        const bool first = done == 0;
        done += resolver.find(range.begin, range.size, done, owner);
        const access_mode part = resolver.current().how;
        how = first ? part : how;
        join(how, part, one.mixed);
        // The driver refuses a 2-D copy that spans two registrations.
        one.plane_rows = first ? one.plane_rows : 0;
        // Under capture, ANY means STREAM.
        set.capturable =
            set.capturable && (asked.when == order::any || can_capture(part, which, asked.when));
      }
      if (asked.check) {
        check_promise(range.begin, range.size, which, asked.promise(which), pointers, owner);
      }
    };
    find(dst, one.dst, role::dst, one.dst_access);
    find(src, one.src, role::src, one.src_access);
    // Neighbouring rows should be near each other in host memory, which is read across the bus.
    if (!on_device(one.src_access) && on_device(one.dst_access)) {
      order_axes(one, set, role::src);
    }
  }
}

}  // namespace cbx::impl

#include "classify/checks.hpp"

#include <algorithm>
#include <tuple>

namespace cbx::impl {

void check_promise(address begin, std::size_t size, role which, space promise, int device,
                   pointer_cache& map, const item& owner) {
  for (address at = begin; promise != space::unknown && at < begin + size;) {
    const region found = map.find(at, page_trust::none);
    const bool kept =
        promise == space::pageable
            ? is_host(found.kind)
            // Memory that a graph has yet to map has no known end, and cannot be asked about.
            : found.kind == promise &&
                  (promise == space::managed || found.end == 0 ||
                   (found.reachable && (is_host(promise) || found.device == device)));
    if (!kept && found.kind == promise) {
      owner.refuse("{} {:#x} was promised to be {} memory, but {}", name_of(which), at,
                   name_of(promise),
                   found.reachable ? formatted("is on device {}, not the stream's", found.device)
                                   : "the stream's device does not reach it at that address");
    }
    if (!kept) {
      owner.refuse("{} {:#x} was promised to be {} memory, but is {}", name_of(which), at,
                   name_of(promise),
                   found.kind == space::unknown ? "not mapped" : name_of(found.kind));
    }
    if (!is_host(found.kind) && found.end != 0 && !found.continues && begin + size > found.end) {
      owner.refuse("{} {:#x} + {} runs {} bytes past its device allocation", name_of(which), begin,
                   size, begin + size - found.end);
    }
    at = found.end != 0 ? found.end : last_address;
  }
}

void overlap_check::add(role which, address begin, std::size_t size, std::size_t owner) {
  ranges_.push_back({begin, begin + size, static_cast<std::uint32_t>(owner), which});
}

void overlap_check::finish(const request& asked) {
  std::sort(ranges_.begin(), ranges_.end(), [](const range& a, const range& b) {
    return std::tie(a.begin, a.owner) < std::tie(b.begin, b.owner);
  });
  // Of the ranges met so far, those that reach furthest.
  range furthest_dst{};
  range furthest_src{};
  for (const range& next : ranges_) {
    const auto clash = [&](const range& other) {
      if (next.begin >= other.end) {
        return;
      }
      // The fault is a destination's: of two, the later one's.
      const bool mine =
          next.which == role::dst && (other.which == role::src || next.owner > other.owner);
      const range& culprit = mine ? next : other;
      const range& victim = mine ? other : next;
      item{noun_, culprit.owner}.refuse(
          "dst {:#x} + {} overlaps the {} of {} {}", culprit.begin, culprit.end - culprit.begin,
          victim.which == role::dst ? "destination" : "source", noun_, victim.owner);
    };
    clash(furthest_dst);
    if (next.which == role::dst) {
      clash(furthest_src);
    } else if (std::max(next.begin, asked.fresh_begin) < std::min(next.end, asked.fresh_end)) {
      item{noun_, next.owner}.refuse("src {:#x} + {} lies inside fresh, whose bytes are given up",
                                     next.begin, next.end - next.begin);
    }
    range& furthest = next.which == role::dst ? furthest_dst : furthest_src;
    furthest = next.end > furthest.end ? next : furthest;
  }
}

void check_chunks(chunk_span chunks, const request& asked, int device, pointer_cache& map) {
  overlap_check overlaps("chunk");
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    const chunk& one = chunks[index];
    if (one.size != 0) {
      const item owner{"chunk", index};
      check_promise(address_of(one.dst), one.size, role::dst, asked.dst_promise, device, map,
                    owner);
      check_promise(address_of(one.src), one.size, role::src, asked.src_promise, device, map,
                    owner);
      overlaps.add(role::dst, address_of(one.dst), one.size, index);
      overlaps.add(role::src, address_of(one.src), one.size, index);
    }
  }
  overlaps.finish(asked);
}

}  // namespace cbx::impl

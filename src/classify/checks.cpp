#include "classify/checks.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

#include "classify/bounds.hpp"

namespace cbx::impl {
namespace {

// Collects ranges, and then sorts them to find overlaps.
class overlap_check {
 public:
  explicit overlap_check(const char* noun) : noun_(noun) {}

  void add(role which, address begin, std::size_t size, std::size_t owner) {
    ranges_.push_back({begin, begin + size, static_cast<std::uint32_t>(owner), which});
  }
  void finish(const request& asked);

 private:
  struct range {
    address begin;
    address end;
    std::uint32_t owner;
    role which;
  };

  const char* noun_;
  std::vector<range> ranges_;
};

void overlap_check::finish(const request& asked) {
  std::sort(ranges_.begin(), ranges_.end(), [](const range& a, const range& b) {
    return std::tie(a.begin, a.owner) < std::tie(b.begin, b.owner);
  });
  // The destination and the source that end highest, of those seen so far.
  range furthest_dst{};
  range furthest_src{};
  for (const range& next : ranges_) {
    const auto clash = [&](const range& other) {
      if (next.begin >= other.end) {
        return;
      }
      // The error names a destination. If both are destinations, it names the later in the list.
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

void add_chunks(overlap_check& overlaps, chunk_span chunks, const item_names& names,
                const request& asked, pointer_cache& pointers) {
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    for (const role which : {role::dst, role::src}) {
      if (const chunk& one = chunks[index]; one.size != 0) {
        const address begin = address_of(which == role::dst ? one.dst : one.src);
        check_promise(begin, one.size, which, asked.promise(which), pointers, names[index]);
        overlaps.add(which, begin, one.size, names[index].index);
      }
    }
  }
}

}  // namespace

void check_promise(address begin, std::size_t size, role which, space promise,
                   pointer_cache& pointers, const item& owner) {
  const int device = pointers.target().device();
  for (address at = begin; promise != space::unknown && at < begin + size;) {
    const region found = pointers.find(at, page_trust::none);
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
    check_bounds(pointers, found, begin, size, name_of(which), owner);
    at = found.end != 0 ? found.end : last_address;
  }
}

void check_chunks(chunk_span chunks, const request& asked, pointer_cache& pointers) {
  const item_names names;
  overlap_check overlaps(names.noun);
  add_chunks(overlaps, chunks, names, asked, pointers);
  overlaps.finish(asked);
}

void check_rows(const pattern_set& set, const request& asked, pointer_cache& pointers) {
  const row_indices& indices = set.indices;
  overlap_check overlaps(set.noun());
  add_chunks(overlaps, set.chunks.view(), set.chunk_names(), asked, pointers);
  // Destinations and sources are listed separately, since only one of the two index lists may be on
  // the host.
  for (const pattern& one : set.patterns) {
    const auto add = [&](role which, const kernels::index_lists& lists) {
      for_rows(one.form, set.axes_of(one), lists, 0, one.form.rows, [&](address dst, address src) {
        overlaps.add(which, which == role::dst ? dst : src, one.form.row_size, one.owner);
      });
    };
    if (indices.lists.dst.size == 0 || indices.dst_on_host) {
      add(role::dst, {indices.lists.dst, {}, 0});
    }
    if (indices.lists.src.size == 0 || indices.src_on_host) {
      add(role::src, {{}, indices.lists.src, 0});
    }
  }
  overlaps.finish(asked);
}

}  // namespace cbx::impl

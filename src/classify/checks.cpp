#include "classify/checks.hpp"

#include <algorithm>
#include <tuple>
#include <utility>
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
  [[nodiscard]] std::size_t size() const { return ranges_.size(); }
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

// The bytes that one side of a pattern touches, in as few ranges as its own strides allow. A dense
// view is one range, however its axes are permuted against those of the other side.
struct side_ranges {
  kernels::shape_record rows{};  // only its `dst` and the strides of that are used
  kernels::index_lists lists{};
  bool may_overlap_itself = false;

  side_ranges(const pattern_set& set, const pattern& one, role which) {
    const bool dst = which == role::dst;
    kernels::shape& form = rows.form;
    lists.dst = dst ? set.indices.lists.dst : set.indices.lists.src;
    form.dst = dst ? one.form.dst : one.form.src;
    form.row_size = one.form.row_size;
    std::vector<kernels::axis> axes;
    for (const kernels::axis& inner : std::span(set.axes_of(one), one.form.inner_axes)) {
      axes.push_back({inner.extent, dst ? inner.dst_stride : inner.src_stride, 0});
    }
    kernels::axis outer{set.indexed ? set.indices.count : one.form.dst_limit,
                        dst ? one.form.dst_stride : one.form.src_stride, 0};
    if (!lists.any()) {
      axes.push_back(std::exchange(outer, {1, 0, 0}));
    }
    for (kernels::axis& each : axes) {
      if (static_cast<std::int64_t>(each.dst_stride) < 0) {
        form.dst += (each.extent - 1) * each.dst_stride;
        each.dst_stride = 0 - each.dst_stride;
      }
    }
    std::ranges::sort(axes, {}, &kernels::axis::dst_stride);
    std::uint64_t span = form.row_size;
    std::vector<kernels::axis> left;
    for (const kernels::axis& each : axes) {
      const bool joins =
          each.extent == 1 || (left.empty() && (dst ? each.dst_stride == form.row_size
                                                    : each.dst_stride <= form.row_size));
      may_overlap_itself = may_overlap_itself || (dst && !joins && each.dst_stride < span);
      form.row_size += joins ? (each.extent - 1) * each.dst_stride : 0;
      span += (each.extent - 1) * each.dst_stride;
      if (!joins) {
        left.push_back(each);
      }
    }
    if (lists.any()) {
      may_overlap_itself = dst;
    } else if (!left.empty()) {
      outer = left.back();
      left.pop_back();
    }
    form.dst_stride = outer.dst_stride;
    form.rows = outer.extent;
    for (const kernels::axis& each : left) {
      rows.inner[form.inner_axes++] = each;
      form.rows *= each.extent;
    }
  }
};

// Whether one side of a pattern lies clear of all that it may not overlap.
bool lies_alone(const pattern_set& set, const pattern& one, role which, const request& asked) {
  const footprint& own = which == role::dst ? one.dst : one.src;
  const auto meets = [&](address begin, std::size_t size) {
    return std::max(begin, own.begin) < std::min(begin + size, own.begin + own.size);
  };
  const auto meets_pattern = [&](const pattern& other) {
    return (&other.dst != &own && meets(other.dst.begin, other.dst.size)) ||
           (which == role::dst && meets(other.src.begin, other.src.size));
  };
  const auto meets_chunk = [&](const chunk& other) {
    return meets(address_of(other.dst), other.size) ||
           (which == role::dst && meets(address_of(other.src), other.size));
  };
  return std::ranges::none_of(set.patterns.view(), meets_pattern) &&
         std::ranges::none_of(set.chunks.view(), meets_chunk) &&
         (which == role::dst || !meets(asked.fresh_begin, asked.fresh_end - asked.fresh_begin));
}

}  // namespace

void check_promise(address begin, std::size_t size, role which, space promise,
                   pointer_cache& pointers, const item& owner) {
  const int device = pointers.target().device();
  for (address at = begin; promise != space::unknown && at < begin + size;) {
    region found = pointers.find(at, page_trust::none);
    found.kind = found.gpu_only && promise == space::pinned ? space::pinned : found.kind;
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
    for (const role which : {role::dst, role::src}) {
      const side_ranges side(set, one, which);
      const kernels::shape& form = side.rows.form;
      const bool on_host = which == role::dst ? indices.dst_on_host : indices.src_on_host;
      if ((side.lists.any() && !on_host) || (form.rows > set.items && !side.may_overlap_itself &&
                                             lies_alone(set, one, which, asked))) {
        continue;
      }
      if (form.rows > indices.count && overlaps.size() + form.rows > tuning::most_checked_rows) {
        item{set.noun(), one.owner}.fail(
            CBX_ERROR_UNSUPPORTED,
            "the {} rows of its {} lie among others, and CBX_FLAG_CHECK compares at most {} such "
            "rows; copy it in parts, or without the check",
            form.rows, name_of(which), tuning::most_checked_rows);
      }
      for_rows(form, side.rows.inner, side.lists, 0, form.rows,
               [&](address at, address /*unused*/) {
                 overlaps.add(which, at, form.row_size, one.owner);
               });
    }
  }
  overlaps.finish(asked);
}

}  // namespace cbx::impl

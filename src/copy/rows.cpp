#include "copy/rows.hpp"

#include <algorithm>
#include <tuple>

#include "classify/checks.hpp"

namespace cbx::impl {
namespace {

// Rows this long are the planner's business: it may prefer driver copies for them.
constexpr std::size_t long_row = mib;
// A block of the kernel takes shapes one after another, so many short ones are faster as a list.
constexpr std::size_t few_rows = 8;
// So many of them go along with longer ones, which spares a launch.
constexpr std::ptrdiff_t most_passengers = 32;

// On an H200 the copy engine takes 1.4 ns for a short row, and starts 6 us sooner than a kernel.
constexpr std::size_t small_plane_rows = 4096;

bool has_long_rows(const pattern& one) {
  const bool staged = is_staged(one.dst_access) || is_staged(one.src_access);
  return one.form.row_size > (staged ? largest_slot : long_row);
}

bool is_short(const pattern& one) { return one.form.rows <= few_rows; }

// Patterns of one group may share a step.
auto group_of(const pattern& one) {
  return std::tuple(one.dst_access == access_mode::during_call || one.mixed, one.mixed,
                    one.dst_access, one.src_access, has_long_rows(one));
}

// Across the bus, the driver finishes one such plane before a kernel would.
bool is_small_plane(std::span<const pattern> alike, const pattern_set& set) {
  const pattern& one = alike.front();
  return alike.size() == 1 && on_device(one.dst_access) != on_device(one.src_access) &&
         one.form.inner_axes == 0 && one.form.rows <= small_plane_rows &&
         planes_of(one, set, largest_pitch);
}

// The first of the patterns is short only if all are.
shape_way way_for(call& self, std::span<const pattern> alike, const pattern_set& set,
                  bool indexed) {
  const pattern& first = alike.front();
  const access_mode dst = first.dst_access;
  const access_mode src = first.src_access;
  const route wanted = self.asked().preferred;
  const bool synchronous = self.access().synchronous;
  if (first.mixed || has_long_rows(first) || is_short(first)) {
    return shape_way::chunks;
  }
  if (!on_device(dst) && !on_device(src)) {
    return src == access_mode::during_call && dst != access_mode::during_call && !synchronous
               ? shape_way::staged
               : shape_way::cpu;
  }
  if (synchronous && wanted == route::automatic) {
    return shape_way::cpu;
  }
  const bool staged = is_staged(dst) || is_staged(src);
  const bool planes = !indexed && !staged && (wanted == route::automatic || wanted == route::async);
  if ((wanted == route::automatic || wanted == route::kernel) && !is_driver_only(dst) &&
      !is_driver_only(src) && !(planes && is_small_plane(alike, set)) && self.can_launch()) {
    return staged ? shape_way::staged_kernel : shape_way::kernel;
  }
  if (planes) {
    return shape_way::planes;
  }
  // As a list, each row would wait in memory until its host function ran.
  return dst == access_mode::in_stream || src == access_mode::in_stream ? shape_way::staged
                                                                        : shape_way::chunks;
}

// Adds a further part of a side to what is known of it.
void join(access_mode& known, access_mode next, bool& mixed) {
  // A host function serves pinned memory too.
  if (!on_device(known) && next == access_mode::in_stream) {
    known = next;
  }
  mixed = mixed || known != next;
}

}  // namespace

void classify_patterns(call& self, pattern_set& set) {
  // The host back end would call pageable memory pinned, and so accept what a GPU refuses.
  access_rules rules = self.access();
  rules.synchronous = false;
  // Pinned memory that is staged only to form runs stays in reach of indices on the device.
  rules.preferred = route::automatic;
  pointer_cache& map = self.scratch().map;
  const request& asked = self.asked();
  access_resolver dst(map, role::dst, asked, rules, self.target().caps(), page_trust::none);
  access_resolver src(map, role::src, asked, rules, self.target().caps(), page_trust::none);
  set.capturable = true;
  for (pattern& one : set.patterns) {
    const item owner{set.noun, one.owner};
    const auto find = [&](access_resolver& finder, const footprint& range, role which,
                          access_mode& how) {
      for (std::size_t done = 0; done < range.size;) {
        const bool first = done == 0;
        done += finder.find(range.begin, range.size, done, owner);
        const access_mode part = finder.current().how;
        how = first ? part : how;
        join(how, part, one.mixed);
        // Under capture, ANY means STREAM.
        set.capturable =
            set.capturable && (asked.when == order::any || can_capture(part, which, asked.when));
      }
      if (asked.check) {
        check_promise(range.begin, range.size, which, asked.promise(which), self.target().device(),
                      map, owner);
      }
    };
    find(dst, one.dst, role::dst, one.dst_access);
    find(src, one.src, role::src, one.src_access);
    if (!on_device(one.src_access) && on_device(one.dst_access)) {
      order_axes(one, set, role::src);
    }
  }
  const auto before = [](const pattern& a, const pattern& b) {
    return std::tuple(group_of(a), is_short(a), a.owner) <
           std::tuple(group_of(b), is_short(b), b.owner);
  };
  if (!std::is_sorted(set.patterns.begin(), set.patterns.end(), before)) {
    std::sort(set.patterns.begin(), set.patterns.end(), before);
  }
}

void check_rows(const call& self, const pattern_set& set, const row_indices& indices) {
  if (!self.asked().check) {
    return;
  }
  overlap_check overlaps(set.noun);
  // Each side that the host can follow, on its own.
  kernels::index_lists of_dst = indices.lists;
  kernels::index_lists of_src = indices.lists;
  of_dst.src = of_src.dst = 0;
  for (const pattern& one : set.patterns) {
    const auto add = [&](role which, const kernels::index_lists& lists) {
      for_rows(one.form, set.axes_of(one), lists, 0, one.form.rows, [&](address dst, address src) {
        overlaps.add(which, which == role::dst ? dst : src, one.form.row_size, one.owner);
      });
    };
    if (indices.lists.dst == 0 || indices.dst_on_host) {
      add(role::dst, of_dst);
    }
    if (indices.lists.src == 0 || indices.src_on_host) {
      add(role::src, of_src);
    }
  }
  overlaps.finish(self.asked());
}

shape_step take_step(call& self, std::span<const pattern>& rest, const pattern_set& set,
                     const row_indices& indices) {
  auto end = std::find_if(
      rest.begin(), rest.end(),
      [group = group_of(rest.front())](const pattern& one) { return group_of(one) != group; });
  if (const auto first_short = std::find_if(rest.begin(), end, is_short);
      first_short != rest.begin() && end - first_short > most_passengers) {
    end = first_short;
  }
  const std::span<const pattern> alike(rest.begin(), end);
  rest = rest.subspan(alike.size());
  return {alike, indices.on_device ? shape_way::kernel
                                   : way_for(self, alike, set, indices.lists.index_size != 0)};
}

void copy_patterns(call& self, std::span<const pattern> patterns, const pattern_set& set,
                   const row_indices& indices, shape_workspace& scratch) {
  std::uint64_t chunks = self.result().chunks;
  std::uint64_t bytes = self.result().bytes;
  for (const pattern& one : patterns) {
    chunks += one.form.rows;
    bytes += one.form.rows * one.form.row_size;
  }
  while (!patterns.empty()) {
    move_patterns(self, take_step(self, patterns, set, indices), set, indices, scratch);
  }
  // Rows that went as chunks have counted themselves.
  self.result().chunks = chunks;
  self.result().bytes = bytes;
}

chunk_span hints_from(const pattern_set& set, buffer<chunk>& storage) {
  storage.clear();
  for (const pattern& one : set.patterns) {
    storage.push({pointer_to(one.dst.begin), pointer_to(one.src.begin), 1});
  }
  return storage.view();
}

request without_fresh(request asked) {
  asked.fresh_begin = asked.fresh_end = 0;
  return asked;
}

}  // namespace cbx::impl

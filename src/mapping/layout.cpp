#include "mapping/layout.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "mapping/ranges.hpp"

namespace cbx::impl {
namespace {

// Far above any memory, and so far below SIZE_MAX that no sum of two wraps.
constexpr std::size_t largest_extent = std::size_t{1} << 56;
constexpr std::size_t largest_default_alignment = 16;

void check_variable(const cbx_variable& one, std::size_t index) {
  const address at = address_of(one.ptr);
  if (one.kind < CBX_MAP_TO || one.kind > CBX_MAP_VALUE) {
    variable_item(index).refuse("kind is {}; choose CBX_MAP_TO, _FROM, _TOFROM, _ALLOC or _VALUE",
                                one.kind);
  }
  if (one.mode > CBX_POINTER_DEFERRED) {
    variable_item(index).refuse("mode is {}; choose CBX_POINTER_HOST, _DEVICE or _DEFERRED",
                                one.mode);
  }
  if ((one.alignment & (one.alignment - 1)) != 0) {
    variable_item(index).refuse("alignment is {}, which is neither 0 nor a power of two",
                                one.alignment);
  }
  if (one.size > largest_extent) {
    variable_item(index).refuse("size is {}, which is more than any memory holds", one.size);
  }
  if (one.size > last_address - at) {
    variable_item(index).refuse("ptr {:#x} + {} wraps around the address space", at, one.size);
  }
  const bool passed_through = one.mode == CBX_POINTER_DEVICE && one.kind != CBX_MAP_VALUE;
  if (at == 0 && one.size != 0 && (one.kind != CBX_MAP_ALLOC || passed_through)) {
    variable_item(index).refuse("ptr is null, and its size is {}", one.size);
  }
  if (one.kind == CBX_MAP_VALUE &&
      std::max<std::size_t>(one.size, one.alignment) > table_entry_size) {
    variable_item(index).refuse(
        "size is {} and alignment {}, but CBX_MAP_VALUE takes at most 8; use CBX_MAP_TO", one.size,
        one.alignment);
  }
  if (passed_through && one.alignment != 0 && at % one.alignment != 0) {
    variable_item(index).refuse(
        "ptr {:#x} is passed through in mode CBX_POINTER_DEVICE, but lacks alignment {}", at,
        one.alignment);
  }
}

std::size_t alignment_of(const cbx_variable& one) {
  return one.alignment != 0
             ? one.alignment
             : std::size_t{1} << std::countr_zero(address_of(one.ptr) | largest_default_alignment);
}

// The sections of the block, in order. For each pointer mode the uploaded variables lie together,
// and so do the downloaded ones, so that each set can be one transfer. The table comes just before
// the first section. `apart` holds the variables that are not copied, or are too large or too
// strictly aligned to be coalesced.
enum section : std::uint8_t {
  to,
  to_and_from,
  from,
  deferred_to,
  deferred_to_and_from,
  deferred_from,
  apart,
  section_count
};

constexpr section sections_by_direction[2][4] = {
    {apart, to, from, to_and_from}, {apart, deferred_to, deferred_from, deferred_to_and_from}};

// Variables that lie inside another on the host share its device copy. This is what they need of
// that copy, taken together.
struct needs {
  unsigned directions;
  // The strictest alignment among them, and how far into the copy it applies.
  std::size_t alignment;
  std::size_t aligned_at;
};

struct section_extent {
  std::size_t size = 0;
  std::size_t alignment = 1;
  std::size_t copies = 0;
};

// Lays each section out from zero, and then the sections one after another.
class block_builder {
 public:
  block_builder(variable_span variables, const layout_rules& rules)
      : variables_(variables), rules_(rules) {}

  layout build() && {
    collect_ranges();
    for (std::span<host_range> left = ranges_; !left.empty();) {
      const host_range& outer = left.front();
      std::size_t count = 1;
      // A variable with a null pointer is scratch space on the device, and shares with no other.
      while (count < left.size() && left[count].begin < outer.end && outer.begin != 0) {
        ++count;
      }
      place(left.first(count));
      left = left.subspan(count);
    }
    join_sections();
    return std::move(result_);
  }

 private:
  void collect_ranges() {
    bool table = rules_.table;
    result_.offsets.assign(variables_.size(), layout::nowhere);
    ranges_.resize(variables_.size());
    auto next = ranges_.begin();
    for (std::uint32_t index = 0; index < variables_.size(); ++index) {
      const cbx_variable& one = variables_[index];
      check_variable(one, index);
      if (one.kind == CBX_MAP_VALUE) {
        result_.offsets[index] = index * table_entry_size;
        table = true;
      } else if (one.mode != CBX_POINTER_DEVICE) {
        *next++ = {address_of(one.ptr), address_of(one.ptr) + one.size, index, section_count};
      }
    }
    ranges_.erase(next, ranges_.end());
    result_.table_size = table ? variables_.size() * table_entry_size : 0;
    sort_outer_first(ranges_);
  }

  void place(std::span<host_range> members) {
    const host_range outer = members.front();
    const cbx_variable& holder = variables_[outer.index];
    if (holder.size == 0) {
      return;
    }
    needs copy{directions_of(holder), alignment_of(holder), 0};
    if (members.size() > 1) [[unlikely]] {
      copy = share(members);
    }
    section where = apart;
    if (holder.size > rules_.max_chunk) {
      // A large variable is aligned as an allocation of its own would be, for the sake of the
      // kernels that stream through it.
      copy.alignment = std::max(copy.alignment, pool_alignment);
    } else if (2 * copy.alignment <=
               rules_.max_gap) {  // padding can come twice: for the section, and within it
      where = sections_by_direction[holder.mode == CBX_POINTER_DEFERRED][copy.directions];
    }
    section_extent& extent = sections_[where];
    const std::size_t offset =
        round_up(extent.size + copy.aligned_at, copy.alignment) - copy.aligned_at;
    extent.size = offset + holder.size;
    extent.alignment = std::max(extent.alignment, copy.alignment);
    if (extent.size > largest_extent) {
      variable_item(outer.index)
          .refuse("size {} makes the block larger than any memory", holder.size);
    }
    for (host_range& member : members) {
      member.section = where;
      result_.offsets[member.index] = offset + (member.begin - outer.begin);
      extent.copies += is_copied(member) ? 1U : 0U;
    }
  }

  void join_sections() {
    std::array<std::size_t, section_count> starts{};
    std::array<std::size_t, section_count> next_copy{};
    std::size_t copies = 0;
    result_.size = result_.table_size;
    for (std::size_t where = 0; where < section_count; ++where) {
      const section_extent& extent = sections_[where];
      starts[where] = round_up(result_.size, extent.alignment);
      next_copy[where] = std::exchange(copies, copies + extent.copies);
      result_.size = starts[where] + extent.size;
      result_.alignment = std::max(result_.alignment, extent.alignment);
    }
    result_.copies.resize(copies);
    for (const host_range& one : ranges_) {
      if (one.section != section_count) {
        result_.offsets[one.index] += starts[one.section];
        if (is_copied(one)) {
          result_.copies[next_copy[one.section]++] = one.index;
        }
      }
    }
  }

  static bool is_copied(const host_range& one) { return one.begin != 0 && one.end != one.begin; }

  [[nodiscard, gnu::noinline]] needs share(std::span<const host_range> members) const {
    const host_range& outer = members.front();
    const host_range* strictest = &outer;
    needs copy{0, 0, 0};
    for (const host_range& member : members) {
      const cbx_variable& one = variables_[member.index];
      if (one.size != 0) {
        check_inside(member, outer);
        copy.directions |= directions_of(one);
        if (alignment_of(one) > copy.alignment) {
          copy = {copy.directions, alignment_of(one), member.begin - outer.begin};
          strictest = &member;
        }
      }
    }
    for (const host_range& member : members) {
      check_alignable(member, *strictest);
    }
    return copy;
  }

  void check_inside(const host_range& inner, const host_range& outer) const {
    const auto [earlier, later] =
        inner.index < outer.index ? std::pair(inner, outer) : std::pair(outer, inner);
    if (inner.end > outer.end) {
      variable_item(later.index)
          .refuse(
              "ptr {:#x} + {} overlaps part of variable {} ({:#x} + {}); map a range that holds "
              "both",
              later.begin, later.end - later.begin, earlier.index, earlier.begin,
              earlier.end - earlier.begin);
    }
    if (variables_[inner.index].mode != variables_[outer.index].mode) {
      variable_item(later.index)
          .refuse("shares its device copy with variable {}, but not its mode", earlier.index);
    }
  }

  void check_alignable(const host_range& member, const host_range& strictest) const {
    const std::size_t alignment = alignment_of(variables_[member.index]);
    if (member.end != member.begin && ((member.begin - strictest.begin) & (alignment - 1)) != 0) {
      variable_item(member.index)
          .refuse(
              "cannot have alignment {} in the device copy that it shares with variable {}, "
              "which has alignment {} and starts {} bytes away",
              alignment, strictest.index, alignment_of(variables_[strictest.index]),
              std::max(member.begin, strictest.begin) - std::min(member.begin, strictest.begin));
    }
  }

  variable_span variables_;
  const layout_rules& rules_;
  std::vector<host_range> ranges_;
  std::array<section_extent, section_count> sections_{};
  layout result_;
};

}  // namespace

layout lay_out(variable_span variables, const layout_rules& rules) {
  return block_builder(variables, rules).build();
}

}  // namespace cbx::impl

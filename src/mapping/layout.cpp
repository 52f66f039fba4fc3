#include "mapping/layout.hpp"

#include <algorithm>
#include <bit>

namespace cbx::impl {
namespace {

// Far above any memory, and so far below SIZE_MAX that no sum of two wraps.
constexpr std::size_t largest_block = std::size_t{1} << 56;
constexpr std::size_t largest_default_alignment = 16;

void check_variable(const cbx_variable& one, const item& name) {
  const address at = address_of(one.ptr);
  if (one.kind < CBX_MAP_TO || one.kind > CBX_MAP_VALUE) {
    name.refuse("kind is {}; choose CBX_MAP_TO, _FROM, _TOFROM, _ALLOC or _VALUE", one.kind);
  }
  if (one.mode > CBX_POINTER_DEFERRED) {
    name.refuse("mode is {}; choose CBX_POINTER_HOST, _DEVICE or _DEFERRED", one.mode);
  }
  if ((one.alignment & (one.alignment - 1)) != 0) {
    name.refuse("alignment is {}, which is neither 0 nor a power of two", one.alignment);
  }
  if (one.size > largest_block) {
    name.refuse("size is {}, which is more than any memory holds", one.size);
  }
  if (one.size > last_address - at) {
    name.refuse("ptr {:#x} + {} wraps around the address space", at, one.size);
  }
  const bool passed_through = one.mode == CBX_POINTER_DEVICE && one.kind != CBX_MAP_VALUE;
  if (at == 0 && one.size != 0 && (one.kind != CBX_MAP_ALLOC || passed_through)) {
    name.refuse("ptr is null, and its size is {}", one.size);
  }
  if (one.kind == CBX_MAP_VALUE &&
      std::max<std::size_t>(one.size, one.alignment) > table_entry_size) {
    name.refuse("size is {} and alignment {}, but CBX_MAP_VALUE takes at most 8; use CBX_MAP_TO",
                one.size, one.alignment);
  }
  if (passed_through && one.alignment != 0 && at % one.alignment != 0) {
    name.refuse("ptr {:#x} is passed through in mode CBX_POINTER_DEVICE, but lacks alignment {}",
                at, one.alignment);
  }
}

std::size_t alignment_of(const cbx_variable& one) {
  return one.alignment != 0
             ? one.alignment
             : std::size_t{1} << std::countr_zero(address_of(one.ptr) | largest_default_alignment);
}

// A variable's host bytes.
struct range {
  address begin;
  address end;
  std::uint32_t index;
};

// One that holds another comes before it.
constexpr auto outer_first = [](const range& a, const range& b) {
  if (a.begin != b.begin) {
    return a.begin < b.begin;
  }
  return a.end != b.end ? a.end > b.end : a.index < b.index;
};

// The parts of the block, in order. For each mode, what is uploaded lies together, and so does what
// is downloaded; the table comes just before the first.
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

// A variable, and all that lie inside it.
struct shared_copy {
  std::span<const range> members;
  // The strictest alignment among them, and how far into the copy it is needed.
  std::size_t alignment;
  std::size_t aligned_at;
  section where;
};

class block_builder {
 public:
  block_builder(variable_span variables, const layout_rules& rules)
      : variables_(variables), rules_(rules) {}

  layout build() && {
    collect_ranges();
    find_shared_copies();
    result_.size = result_.table_size;
    result_.copies.reserve(ranges_.size());
    for (unsigned where = 0; where < section_count; ++where) {
      if ((sections_used_ >> where & 1U) == 0) {
        continue;
      }
      for (const shared_copy& copy : copies_) {
        if (copy.where == where) {
          place(copy);
        }
      }
    }
    return std::move(result_);
  }

 private:
  void collect_ranges() {
    bool table = rules_.table;
    result_.offsets.assign(variables_.size(), layout::nowhere);
    ranges_.reserve(variables_.size());
    for (std::uint32_t index = 0; index < variables_.size(); ++index) {
      const cbx_variable& one = variables_[index];
      check_variable(one, variable_item(index));
      if (one.kind == CBX_MAP_VALUE) {
        result_.offsets[index] = index * table_entry_size;
        table = true;
      } else if (one.mode != CBX_POINTER_DEVICE) {
        ranges_.push_back({address_of(one.ptr), address_of(one.ptr) + one.size, index});
      }
    }
    result_.table_size = table ? variables_.size() * table_entry_size : 0;
    std::sort(ranges_.begin(), ranges_.end(), outer_first);
  }

  void find_shared_copies() {
    copies_.reserve(ranges_.size());
    for (std::span<const range> left = ranges_; !left.empty();) {
      const range& outer = left.front();
      std::size_t count = 1;
      // Scratch space has no host bytes to share.
      while (outer.begin != 0 && count < left.size() && left[count].begin < outer.end) {
        ++count;
      }
      if (outer.end != outer.begin) {
        copies_.push_back(share(left.first(count)));
        sections_used_ |= 1U << copies_.back().where;
      }
      left = left.subspan(count);
    }
  }

  [[nodiscard]] shared_copy share(std::span<const range> members) const {
    const range& outer = members.front();
    const cbx_variable& holder = variables_[outer.index];
    const range* strictest = &outer;
    std::size_t alignment = alignment_of(holder);
    unsigned directions = directions_of(holder);
    for (const range& inner : members.subspan(1)) {
      const cbx_variable& one = variables_[inner.index];
      if (one.size != 0) {
        check_inside(inner, outer);
        directions |= directions_of(one);
        if (alignment_of(one) > alignment) {
          alignment = alignment_of(one);
          strictest = &inner;
        }
      }
    }
    for (const range& member : members) {
      check_alignable(member, *strictest);
    }
    shared_copy copy{members, alignment, strictest->begin - outer.begin, apart};
    if (holder.size > rules_.max_chunk) {
      // As an allocation of its own would be, for the sake of the kernels that stream through it.
      copy.alignment = std::max(alignment, pool_alignment);
    } else if (directions != 0 && alignment <= rules_.max_gap) {
      const section part = directions == CBX_MAP_TO     ? to
                           : directions == CBX_MAP_FROM ? from
                                                        : to_and_from;
      copy.where =
          holder.mode == CBX_POINTER_HOST ? part : static_cast<section>(part + deferred_to);
    }
    return copy;
  }

  void check_inside(const range& inner, const range& outer) const {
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

  void check_alignable(const range& member, const range& strictest) const {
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

  void place(const shared_copy& copy) {
    const range& outer = copy.members.front();
    const std::size_t offset =
        round_up(result_.size + copy.aligned_at, copy.alignment) - copy.aligned_at;
    result_.size = offset + (outer.end - outer.begin);
    result_.alignment = std::max(result_.alignment, copy.alignment);
    if (result_.size > largest_block) {
      variable_item(outer.index)
          .refuse("size {} makes the block larger than any memory", outer.end - outer.begin);
    }
    for (const range& member : copy.members) {
      result_.offsets[member.index] = offset + (member.begin - outer.begin);
      if (has_two_copies(variables_[member.index])) {
        result_.copies.push_back(member.index);
      }
    }
  }

  variable_span variables_;
  const layout_rules& rules_;
  std::vector<range> ranges_;
  std::vector<shared_copy> copies_;
  unsigned sections_used_ = 0;
  layout result_;
};

}  // namespace

layout lay_out(variable_span variables, const layout_rules& rules) {
  return block_builder(variables, rules).build();
}

}  // namespace cbx::impl

#include "classify/access_resolver.hpp"

#include <utility>

#include "classify/bounds.hpp"
#include "classify/vma.hpp"
#include "core/tuning.hpp"

namespace cbx::impl {

[[gnu::hot]] region access_resolver::region_at(address at) {
  for (const region& known : std::span(vmas_).first(vmas_asked_)) {
    if (at >= known.begin && at < known.end) {
      return known;
    }
  }
  const region found = map_.find(at, trust_);
  if (found.kind != space::pageable || !by_vmas_ || vmas_asked_ == vmas_.size() ||
      ++pageable_look_ups_ % tuning::look_ups_before_vma != 0) {
    return found;
  }
  if (const auto stream = std::exchange(must_be_idle_, std::nullopt);
      stream && !map_.target().is_idle(*stream)) {
    by_vmas_ = false;
    return found;
  }
  return vmas_[vmas_asked_++] = vma_at(at);
}

[[gnu::hot]] void access_resolver::look_up(address at, std::size_t size, const item& owner) {
  region found{
      .kind = promise_,
      .reachable = promise_ != space::managed || map_.target().caps().concurrent_managed_access};
  if (promise_ == space::unknown) {
    found = region_at(at);
  }
  if (found.kind == space::unknown) {
    owner.refuse(
        "{} {:#x} is in a reserved range of addresses where nothing is mapped; if a graph "
        "allocates "
        "it, run the graph first or promise CBX_SPACE_DEVICE",
        name_of(which_), at);
  }
  if (found.read_only && which_ == role::dst) {
    owner.refuse("dst {:#x} is in {} memory that is mapped read-only", at, name_of(found.kind));
  }
  const access_mode how = access_of(found.kind, found.reachable, which_, rules_);
  if (rules_.capturing && !can_capture(how, which_, rules_.when)) {
    owner.fail(CBX_ERROR_UNSUPPORTED,
               "{} {:#x} is pageable and the stream is capturing; choose CBX_ORDER_STREAM, to {}",
               name_of(which_), at,
               which_ == role::dst ? "fill it at each replay (CBX_ORDER_AUTO and "
                                     "CBX_ORDER_DURING_CALL would fill it before return)"
                                   : "read it at each replay, or CBX_ORDER_DURING_CALL, to copy it "
                                     "into the graph now");
  }
  staged_pinned_ = staged_pinned_ || (found.kind == space::pinned && is_staged(how));
  found_ = found;
  // Once a list has shown memory that is not pageable, a page's edges are asked about only after an
  // address in that page has proved to be pageable.
  if (found.kind != space::pageable && trust_ == page_trust::all_edges) {
    trust_ = page_trust::edges;
  }
  look_ups_ += found.kind != space::pageable ? 1 : 0;
  window_.how = how;
  window_.paged = promise_ == space::unknown && found.kind == space::pageable && found.end == 0;
  if (window_.paged) {
    note_pageable(at);
  }
  // With a promised space any address will do, except null and a range that wraps. The same goes
  // for pageable memory, whose pages are tested instead.
  const bool everywhere = window_.paged || promise_ != space::unknown;
  window_.begin = everywhere ? 1 : found.end != 0 ? found.begin : at;
  window_.size = everywhere ? last_address - 1 : found.end != 0 ? found.end - found.begin : size;
}

[[gnu::hot]] void access_resolver::start_part(std::size_t chunks) {
  look_ups_ = 0;
  left_at_count_ = chunks;
  if (std::exchange(bulk_checked_, false)) {
    window_.size = 0;
  }
}

[[gnu::hot]] void access_resolver::consider_bulk_check(chunk_span rest, bulk_bounds& bulk) {
  if (look_ups_ < tuning::look_ups_before_bulk_check || bulk_checked_ || window_.paged) {
    return;
  }
  const std::size_t passed = std::exchange(left_at_count_, rest.size()) - rest.size();
  if (passed > 4 * std::exchange(look_ups_, 0) ||
      rest.size() < 8 * tuning::look_ups_before_bulk_check) {
    return;
  }
  bulk_checked_ = true;
  const access_mode how = window_.how;
  const auto is_alike = [&](const region& found) {
    return !is_staged(how) && !found.gpu_only && !(found.read_only && which_ == role::dst) &&
           access_of(found.kind, found.reachable, which_, rules_) == how;
  };
  if (bulk.all_fit(rest, which_, map_.target(), is_alike)) {
    window_.begin = 1;
    window_.size = last_address - 1;
  }
}

[[gnu::hot]] void access_resolver::note_pageable(address at) {
  window_.pages = map_.pageable_pages(trust_);
  if (window_.solid_begin == window_.solid_end) {
    window_.solid_begin = window_.solid_end = at & ~(page_size - 1);
  }
  while (window_.solid_end < last_address - page_size && window_.pages(window_.solid_end)) {
    window_.solid_end += page_size;
  }
  while (window_.solid_begin > page_size && window_.pages(window_.solid_begin - page_size)) {
    window_.solid_begin -= page_size;
  }
}

[[gnu::hot]] std::size_t access_resolver::find(address begin, std::size_t size, std::size_t done,
                                               const item& owner) {
  if (begin == 0) {
    owner.refuse("{} is null, and its size is {}", name_of(which_), size);
  }
  if (size > last_address - begin) {
    owner.refuse("{} {:#x} + {} wraps around the address space", name_of(which_), begin, size);
  }
  const address at = begin + done;
  // A range that starts in pageable memory counts as pageable to its end. `done` is then above zero
  // only because the chunk's other pointer crossed a boundary.
  const bool settled = done != 0 && window_.paged;
  if (!settled && (window_.paged || !window_.holds(at, 1))) {
    look_up(at, size - done, owner);
  }
  const std::size_t wanted = size - done;
  const std::size_t room = window_.size - (at - window_.begin);
  if (wanted <= room) {
    return wanted;
  }
  check_bounds(map_, found_, begin, size, name_of(which_), owner);
  return room;
}

}  // namespace cbx::impl

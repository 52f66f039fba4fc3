#include "engine/classify.hpp"

#include <algorithm>
#include <utility>

namespace cbx::impl {
namespace {

// Lists this short are handed to the driver as they are, for which each answer must be exact.
constexpr std::size_t exact_lists = 3;

// A side is surveyed, this many chunks at a time, once so many have each needed a look-up that the
// rest are likely to.
constexpr std::ptrdiff_t surveyed_at_once = 65536;
constexpr std::size_t look_ups_before_survey = 32;

page_trust trust_for(role which, chunk_span chunks, const request& asked, address_map& map) {
  if (chunks.size() <= exact_lists || asked.check || asked.promise(which) != space::unknown) {
    return page_trust::none;
  }
  // Only here would pinned memory that is taken for pageable be touched at a wrong time.
  if (which == role::dst || asked.when != order::automatic) {
    return page_trust::whole;
  }
  if (has_hidden_registrations()) {
    return page_trust::none;
  }
  constexpr std::size_t samples = 32;
  const std::size_t stride = divide_up(chunks.size(), samples);
  address low = last_address;
  address high = 0;
  for (std::size_t i = 0; i < chunks.size(); i += stride) {
    if (chunks[i].size != 0) {
      low = std::min(low, address_of(chunks[i].src));
      high = std::max(high, address_of(chunks[i].src));
    }
  }
  const bool dense = low <= high && ((high - low) >> address_map::page_shift) < chunks.size() / 2;
  if (dense && stride == 1) {
    map.narrow_edges(low, high);
  }
  return dense ? page_trust::all_edges : page_trust::edges;
}

}  // namespace

void side_finder::look_up(address at, std::size_t size, const item& owner) {
  region found{.kind = promise_,
               .reachable = promise_ != space::managed || caps_.concurrent_managed_access};
  if (promise_ == space::unknown) {
    found = map_.find(at, trust_);
  }
  if (found.kind == space::unknown) {
    owner.refuse("{} {:#x} is in a reserved range of device addresses where nothing is mapped",
                 name_of(which_), at);
  }
  const side how = side_of(found.kind, found.reachable, which_, rules_);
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
  continues_ = found.continues;
  // A list that mixes spaces is no longer judged by the edges of pages alone.
  if (found.kind != space::pageable && trust_ == page_trust::all_edges) {
    trust_ = page_trust::edges;
  }
  look_ups_ += found.end != 0 ? 1 : 0;
  window_.how = how;
  window_.paged = promise_ == space::unknown && found.kind == space::pageable;
  if (window_.paged) {
    note_pageable(at);
  }
  // Everywhere leaves out null and the last byte, so that it holds no null or wrapping range.
  const bool everywhere = window_.paged || promise_ != space::unknown;
  window_.begin = everywhere ? 1 : found.end != 0 ? found.begin : at;
  window_.size = everywhere ? last_address - 1 : found.end != 0 ? found.end - found.begin : size;
}

void side_finder::start_part(std::size_t chunks) {
  look_ups_ = 0;
  left_at_count_ = chunks;
  if (std::exchange(surveyed_, false)) {
    window_.size = 0;
  }
}

void side_finder::consider_survey(chunk_span rest, allocation_survey& survey) {
  if (look_ups_ < look_ups_before_survey || surveyed_ || window_.paged) {
    return;
  }
  const std::size_t passed = std::exchange(left_at_count_, rest.size()) - rest.size();
  if (passed > 4 * std::exchange(look_ups_, 0) || rest.size() < 8 * look_ups_before_survey) {
    return;
  }
  surveyed_ = true;
  const side how = window_.how;
  const auto is_alike = [&](const region& found) {
    return !is_staged(how) && side_of(found.kind, found.reachable, which_, rules_) == how;
  };
  if (survey.all_fit(rest, which_, map_.target(), is_alike)) {
    window_.begin = 1;
    window_.size = last_address - 1;
  }
}

void side_finder::note_pageable(address at) {
  constexpr address page = address_map::page_size;
  window_.pages = map_.pageable_pages(trust_);
  if (window_.solid_begin == window_.solid_end) {
    window_.solid_begin = window_.solid_end = at & ~(page - 1);
  }
  while (window_.solid_end < last_address - page && window_.pages(window_.solid_end)) {
    window_.solid_end += page;
  }
  while (window_.solid_begin > page && window_.pages(window_.solid_begin - page)) {
    window_.solid_begin -= page;
  }
}

std::size_t side_finder::find(address begin, std::size_t size, std::size_t done,
                              const item& owner) {
  if (begin == 0) {
    owner.refuse("{} is null, and its size is {}", name_of(which_), size);
  }
  if (size > last_address - begin) {
    owner.refuse("{} {:#x} + {} wraps around the address space", name_of(which_), begin, size);
  }
  const address at = begin + done;
  // The other side was split, and this one is pageable to its end.
  const bool settled = done != 0 && window_.paged;
  if (!settled && (window_.paged || !window_.holds(at, 1))) {
    look_up(at, size - done, owner);
  }
  const std::size_t wanted = size - done;
  const std::size_t room = window_.size - (at - window_.begin);
  if (wanted <= room) {
    return wanted;
  }
  if (on_device(window_.how) &&
      (!continues_ || map_.find(at + room, page_trust::none).kind == space::unknown)) {
    owner.refuse("{} {:#x} + {} runs {} bytes past its device allocation", name_of(which_), begin,
                 size, wanted - room);
  }
  return room;
}

void classifier::add(side dst, side src, chunk_span chunks, std::size_t bytes, std::size_t largest,
                     bool borrowed) {
  std::size_t index = 0;
  while (index < count_ && (groups_[index].dst != dst || groups_[index].src != src)) {
    ++index;
  }
  group& into = groups_[index];
  buffer<chunk>& copy = copies_[index];
  if (index == count_) {
    ++count_;
    into = {dst, src, {chunks.data(), 0}, 0, 0};
    copy.clear();
  }
  if (borrowed && copy.empty() && into.chunks.data() + into.chunks.size() == chunks.data()) {
    into.chunks = {into.chunks.data(), into.chunks.size() + chunks.size()};
  } else {
    if (copy.empty()) {
      copy.append(into.chunks);
    }
    copy.append(chunks);
    into.chunks = copy.view();
  }
  into.bytes += bytes;
  into.largest = std::max(into.largest, largest);
}

void classifier::add_slowly(const chunk& whole, std::size_t index, side_finder& dst,
                            side_finder& src) {
  const item owner{"chunk", index};
  const auto add_part = [&](const chunk& part, side to, side from) {
    const bool all = part.size == whole.size;
    add(to, from, {all ? &whole : &part, 1}, part.size, part.size, all);
  };
  chunk pending{whole.dst, whole.src, 0};
  side to = side::device;
  side from = side::device;
  for (std::size_t done = 0; done < whole.size;) {
    const std::size_t dst_size = dst.find(address_of(whole.dst), whole.size, done, owner);
    const std::size_t size =
        std::min(dst_size, src.find(address_of(whole.src), whole.size, done, owner));
    // Parts that are reached alike stay one chunk: the planner cuts driver copies where it must.
    if (done != 0 && (to != dst.current().how || from != src.current().how)) {
      add_part(pending, to, from);
      pending = part_of(whole, done, 0);
    }
    to = dst.current().how;
    from = src.current().how;
    pending.size += size;
    done += size;
  }
  if (pending.size != 0) {
    add_part(pending, to, from);
  }
}

std::span<const group> classifier::classify(chunk_span chunks, const request& asked,
                                            const access_rules& rules, const capabilities& caps,
                                            address_map& map) {
  count_ = 0;
  map.start_list(chunks.size());
  side_finder dst(map, role::dst, asked, rules, caps, trust_for(role::dst, chunks, asked, map));
  side_finder src(map, role::src, asked, rules, caps, trust_for(role::src, chunks, asked, map));
  const chunk* const end = chunks.data() + chunks.size();
  const chunk* stop = chunks.data();
  for (const chunk* at = stop; at != end;) {
    if (at == stop) {
      stop += std::min(surveyed_at_once, end - at);
      dst.start_part(static_cast<std::size_t>(stop - at));
      src.start_part(static_cast<std::size_t>(stop - at));
    }
    add_slowly(*at, static_cast<std::size_t>(at - chunks.data()), dst, src);
    ++at;
    dst.consider_survey({at, stop}, survey_);
    src.consider_survey({at, stop}, survey_);
    const stretch alike = scan(at, stop, dst.current(), src.current());
    if (alike.end != at) {
      add(dst.current().how, src.current().how, {at, alike.end}, alike.bytes, alike.largest, true);
      at = alike.end;
    }
  }
  proved_pageable_ = src.trust() == page_trust::none && asked.src_promise == space::unknown &&
                     !src.staged_pinned_memory();
  return {groups_.data(), count_};
}

std::size_t classifier::memory() const {
  std::size_t total = survey_.memory();
  for (const auto& copy : copies_) {
    total += copy.capacity() * sizeof(chunk);
  }
  return total;
}

}  // namespace cbx::impl

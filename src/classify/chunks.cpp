#include "classify/chunks.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/tuning.hpp"

namespace cbx::impl {
namespace {

// Held by a thread that has many pointer queries to make, since concurrent queries are slower.
constinit std::mutex turn_to_ask;

// About how many pages hold the start of a chunk, judging by a sample.
[[gnu::hot]] std::size_t pages_of(chunk_span chunks, role which) {
  constexpr std::size_t samples = 32;
  const std::size_t stride = divide_up(chunks.size(), samples);
  address low = last_address;
  address high = 0;
  for (std::size_t i = 0; i < chunks.size(); i += stride) {
    if (chunks[i].size != 0) {
      const address at = address_of(which == role::dst ? chunks[i].dst : chunks[i].src);
      low = std::min(low, at);
      high = std::max(high, at);
    }
  }
  return low <= high ? std::min(chunks.size(), (high - low) >> page_shift) : chunks.size();
}

[[gnu::hot]] page_trust trust_for(role which, chunk_span chunks, const request& asked,
                                  const capabilities& caps) {
  // On the host back end, device memory shares pages with the heap.
  if (chunks.size() <= tuning::exact_list_chunks || asked.check || caps.synchronous ||
      asked.promise(which) != space::unknown) {
    return page_trust::none;
  }
  // Taking pinned memory for pageable changes when it is touched only for a source under
  // CBX_ORDER_AUTO. Everywhere else one answer may stand for a whole page.
  if (which == role::dst || asked.when != order::automatic) {
    return page_trust::whole;
  }
  if (has_hidden_registrations()) {
    return page_trust::none;
  }
  return pages_of(chunks, which) < chunks.size() / 2 ? page_trust::all_edges : page_trust::edges;
}

}  // namespace

[[gnu::hot]] void classifier::add(access_mode dst, access_mode src, chunk_span chunks,
                                  std::size_t bytes, std::size_t largest, bool borrowed) {
  std::size_t index = 0;
  while (index < count_ && (groups_[index].dst != dst || groups_[index].src != src)) {
    ++index;
  }
  group& into = groups_[index];
  buffer<chunk>& copy = copies_[index];
  if (index == count_) {
    most_used_ = std::max(most_used_, ++count_);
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

[[gnu::hot]] void classifier::add_slowly(const chunk& whole, const item& owner,
                                         access_resolver& dst, access_resolver& src) {
  const auto add_part = [&](const chunk& part, access_mode to, access_mode from) {
    const bool all = part.size == whole.size;
    add(to, from, {all ? &whole : &part, 1}, part.size, part.size, all);
  };
  chunk pending{whole.dst, whole.src, 0};
  access_mode to = access_mode::device;
  access_mode from = access_mode::device;
  for (std::size_t done = 0; done < whole.size;) {
    const std::size_t dst_size = dst.find(address_of(whole.dst), whole.size, done, owner);
    const std::size_t size =
        std::min(dst_size, src.find(address_of(whole.src), whole.size, done, owner));
    // Parts with the same access modes stay one chunk. The planner cuts driver copies where it
    // must.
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

[[gnu::hot]] std::span<const group> classifier::classify(
    chunk_span chunks, const item_names& names, const request& asked, const access_rules& rules,
    pointer_cache& map, std::optional<cbx_stream> stream, const worker_team& workers) {
  const capabilities& caps = map.target().caps();
  count_ = 0;
  map.start_list(chunks.size());
  access_resolver dst(map, role::dst, asked, rules, trust_for(role::dst, chunks, asked, caps));
  access_resolver src(map, role::src, asked, rules, trust_for(role::src, chunks, asked, caps));
  // Virtual memory areas are not used where the GPU reaches pageable memory, since managed memory
  // may then lie in an ordinary one.
  if (chunks.size() >= tuning::vma_list_pages && !caps.pageable_access) {
    for (const auto& [resolver, which] : {std::pair(&dst, role::dst), std::pair(&src, role::src)}) {
      const bool any_time = resolver->trust() == page_trust::whole;
      if ((any_time || (resolver->trust() != page_trust::none && stream)) &&
          pages_of(chunks, which) >= tuning::vma_list_pages) {
        resolver->trust_vmas(any_time ? std::nullopt : stream);
      }
    }
  }
  std::unique_lock turn(turn_to_ask, std::defer_lock);
  const chunk* const end = chunks.data() + chunks.size();
  const chunk* stop = chunks.data();
  for (const chunk* at = stop; at != end;) {
    if (at == stop) {
      // A very long list lets others have a turn.
      turn = std::unique_lock(turn_to_ask, std::defer_lock);
      stop += std::min(tuning::scan_part_chunks, end - at);
      dst.start_part(static_cast<std::size_t>(stop - at));
      src.start_part(static_cast<std::size_t>(stop - at));
      // The memory that the first part used usually holds the rest too, so the workers scan all
      // later parts against it.
      if (const auto part =
              static_cast<std::size_t>((at - chunks.data()) / tuning::scan_part_chunks);
          part != 0) {
        if (part == 1) {
          ahead_.scan({at, end}, dst.current(), src.current(), workers);
        }
        if (const stretch known = ahead_.of_part(part - 1); known.end != at) {
          add(ahead_.dst(), ahead_.src(), {at, known.end}, known.bytes, known.largest, true);
          at = known.end;
          continue;
        }
      }
    }
    if (!turn && map.questions() >= tuning::questions_before_turns) {
      turn.lock();
    }
    add_slowly(*at, names[static_cast<std::size_t>(at - chunks.data())], dst, src);
    ++at;
    dst.consider_bulk_check({at, stop}, bulk_);
    src.consider_bulk_check({at, stop}, bulk_);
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
  std::size_t total = bulk_.memory();
  for (const auto& copy : std::span(copies_).first(most_used_)) {
    total += copy.capacity() * sizeof(chunk);
  }
  return total;
}

}  // namespace cbx::impl

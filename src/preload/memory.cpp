#include "preload/memory.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "preload/driver.hpp"

namespace cbx::impl::preload {
namespace {

// The driver leaves some answers untouched, and writes others as fewer than eight bytes.
template <std::size_t Count>
bool attributes_at(address at, std::array<CUpointer_attribute, Count> asked,
                   std::array<std::uint64_t, Count>& answers) {
  std::array<void*, Count> slots{};
  for (std::size_t i = 0; i < Count; ++i) {
    slots[i] = &answers[i];
  }
  return driver() != nullptr &&
         driver()->pointer_get_attributes(Count, asked.data(), slots.data(), at) == CUDA_SUCCESS;
}

bool is_pointer(const side& of) {
  return of.base != 0 && (of.said == host || of.said == device || of.said == unified);
}

}  // namespace

space space_at(const side& of) {
  std::array<std::uint64_t, 2> answers{};
  if (!is_pointer(of) ||
      !attributes_at(of.base,
                     std::array{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED},
                     answers)) {
    return space::unknown;
  }
  const auto [type, managed] = answers;
  return managed != 0                 ? space::managed
         : type == 0                  ? space::pageable
         : type == CU_MEMORYTYPE_HOST ? space::pinned
                                      : space::device;
}

pageable_side find_pageable_side(const box& copy, bool ask_src, bool ask_dst) {
  // Each question costs 0.1 to 0.2 microseconds, and one about the host's side settles the matter.
  // Programs make many copies in one direction, so that side is guessed from the last copy.
  static constinit std::atomic<bool> last_was_download = false;
  const bool guess = last_was_download.load(std::memory_order_relaxed);
  for (const bool download : {guess, !guess}) {
    const space found =
        (download ? ask_dst : ask_src) ? space_at(download ? copy.dst : copy.src) : space::device;
    if (found != space::device) {
      if (download != guess) {
        last_was_download.store(download, std::memory_order_relaxed);
      }
      const pageable_side asked = download ? pageable_side::dst : pageable_side::src;
      return found == space::pageable ? asked : pageable_side::neither;
    }
  }
  return pageable_side::neither;
}

region plain_memory::ask(address at) const {
  std::array<std::uint64_t, 11> answers{};
  if (!attributes_at(
          at,
          std::array{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, CU_POINTER_ATTRIBUTE_CONTEXT,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                     CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                     CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
                     CU_POINTER_ATTRIBUTE_MAPPING_SIZE},
          answers)) {
    return {.kind = space::unknown};
  }
  const auto [type, managed, synchronous, owner, ordinal, on_device, access, begin, size, mapping,
              mapping_size] = answers;
  // A reserved address with nothing mapped has a range, and no type.
  if (type == 0) {
    return {.kind = size == 0 ? space::pageable : space::unknown};
  }
  // Pools and virtual memory have no context. Those of the host may be closed to the CPU.
  const bool pinned = type == CU_MEMORYTYPE_HOST;
  const bool ours = pinned ? owner != 0
                           : static_cast<CUdevice>(ordinal) == ordinal_ &&
                                 (owner == 0 || owner == address_of(context_));
  region found{.begin = std::max(begin, mapping),
               .end = std::min(begin + size, mapping + mapping_size),
               .kind = pinned ? space::pinned : space::device,
               .continues = mapping + mapping_size < begin + size};
  const bool plain = ours && managed == 0 && synchronous == 0 && on_device == at &&
                     access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE && at >= found.begin &&
                     at < found.end;
  return plain ? found : region{.kind = space::unknown};
}

const region& plain_memory::region_of(address at, region& last) {
  if (at < last.begin || at >= last.end) {
    const auto known = by_end_.upper_bound(at);
    last = known != by_end_.end() && known->second.begin <= at ? known->second : ask(at);
    if (last.end != 0) {
      by_end_.try_emplace(last.end, last);
    }
  }
  return last;
}

space plain_memory::space_of(const box& copy, const side& of) {
  const address end = of.base + copy.reach(of);
  if (!copy.ordinary || !is_pointer(of) || end <= of.base) {
    return space::unknown;
  }
  region& last = &of == &copy.dst ? last_dst_ : last_src_;
  const space kind = region_of(of.base, last).kind;
  bool whole = true;
  if (kind == space::pageable) {
    whole = (end - 1) >> page_shift == of.base >> page_shift || ask(end - 1).kind == kind;
  }
  // One allocation may consist of many mappings.
  while (whole && kind != space::pageable && last.end < end) {
    whole = last.continues && region_of(last.end, last).kind == kind;
  }
  return whole && (of.said == unified || (of.said == host) == is_host(kind)) ? kind
                                                                             : space::unknown;
}

}  // namespace cbx::impl::preload

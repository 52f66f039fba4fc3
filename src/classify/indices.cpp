#include "classify/indices.hpp"

#include <cstring>

#include "classify/bounds.hpp"
#include "describe/request.hpp"

namespace cbx::impl {
namespace {

// Looks up an array, and refuses it if it is misaligned or runs past its device allocation.
region region_of(pointer_cache& pointers, const void* pointer, std::size_t size,
                 std::size_t alignment, const char* name) {
  const address at = address_of(pointer);
  if (at % alignment != 0 || size > last_address - at) {
    refuse("{} {:#x} {}", name, at,
           at % alignment != 0 ? formatted("is not aligned to {} bytes", alignment)
                               : "wraps around the address space");
  }
  region found = pointers.find(at, page_trust::none);
  check_bounds(pointers, found, at, size, name);
  // Memory that a graph allocates has no range until the graph runs, and is on the stream's device.
  found.reachable = found.reachable || (found.kind == space::device && found.end == 0);
  return found;
}

void need_reachable(const region& found, const void* pointer, std::size_t size, const char* name) {
  if (!found.reachable) {
    fail(CBX_ERROR_UNSUPPORTED,
         "{} {} is {} memory that this device's kernels do not reach; use device or pinned memory",
         name, pointer, found.kind == space::unknown ? "unmapped" : name_of(found.kind));
  }
  if (const std::size_t room = found.end - address_of(pointer);
      found.kind == space::pinned && size > room) {
    refuse("{} {} + {} runs {} bytes past its pinned allocation", name, pointer, size, size - room);
  }
}

template <class Index>
std::uint64_t largest_index(address list, std::size_t count) {
  // As unsigned, so that a negative index is the largest.
  std::make_unsigned_t<Index> largest = 0;
  for (const Index index : std::span(reinterpret_cast<const Index*>(pointer_to(list)), count)) {
    largest = std::max(largest, static_cast<std::make_unsigned_t<Index>>(index));
  }
  return static_cast<std::uint64_t>(std::int64_t{static_cast<Index>(largest)});
}

// Refuses an index that is out of range for a tensor. The list is in host memory, with no gaps.
void check_range(const kernels::index_list& list, std::size_t count, role which,
                 const pattern_set& tensors) {
  const std::uint64_t largest = list.size == 0   ? count - 1
                                : list.size == 4 ? largest_index<std::int32_t>(list.origin, count)
                                                 : largest_index<std::int64_t>(list.origin, count);
  for (const pattern& one : tensors.patterns) {
    const std::uint64_t limit = which == role::dst ? one.form.dst_limit : one.form.src_limit;
    for (std::size_t i = 0; largest >= limit && i < count; ++i) {
      if (const std::uint64_t index = list.at(i); index >= limit) {
        item{tensors.noun(), one.owner}.refuse("{} index {} is {}, out of range for its {} blocks",
                                               name_of(which), i, static_cast<std::int64_t>(index),
                                               limit);
      }
    }
  }
}

std::size_t checked_index_size(std::size_t size, const char* field) {
  if (size != 4 && size != 8) {
    refuse("indices: {} is {}; it must be 4 or 8", field, size);
  }
  return size;
}

kernels::index_list list_at(const void* first, std::ptrdiff_t stride, std::size_t size,
                            const char* name) {
  // With at most 2^28 indices, a list then spans less than the address space.
  constexpr std::ptrdiff_t widest = std::ptrdiff_t{1} << 34;
  if (stride % static_cast<std::ptrdiff_t>(size) != 0 || stride < -widest || stride > widest) {
    refuse("{}_stride is {}; it must be a multiple of {}, and at most 2^34", name, stride, size);
  }
  return {address_of(first), stride != 0 ? static_cast<std::uint64_t>(stride) : size,
          first != nullptr ? size : 0};
}

// Whether a list is in host memory. One that is not must be in the reach of kernels.
bool is_on_host(const kernels::index_list& list, std::size_t count, const char* name,
                pointer_cache& pointers) {
  const address last = list.address_at(count - 1);
  const bool backwards = list.stride > INT64_MAX;
  const void* const lowest = pointer_to(backwards ? last : list.origin);
  const std::size_t size = (backwards ? list.origin - last : last - list.origin) + list.size;
  const region found = region_of(pointers, lowest, size, list.size, name);
  if (!is_host(found.kind)) {
    need_reachable(found, lowest, size, name);
  }
  return is_host(found.kind);
}

kernels::index_list copy_without_gaps(const kernels::index_list& list, std::size_t count,
                                      std::byte* place) {
  for (std::size_t i = 0; i < count; ++i) {
    const std::byte* const index = pointer_to(list.address_at(i));
    list.size == 4 ? std::memcpy(place + 4 * i, index, 4) : std::memcpy(place + 8 * i, index, 8);
  }
  return {address_of(place), list.size, list.size};
}

}  // namespace

void resolve_indices(const cbx_indices& indices, bool keep, pattern_set& tensors,
                     pointer_cache& pointers) {
  const std::size_t count = indices.count;
  const std::size_t dst_size = checked_index_size(indices.index_size, "index_size");
  const std::size_t src_size = checked_index_size(
      indices.src_index_size != 0 ? indices.src_index_size : dst_size, "src_index_size");
  check_list(&indices, count, "indices");
  row_indices& result = tensors.indices;
  result = {{list_at(indices.dst, indices.dst_stride, dst_size, "indices: dst"),
             list_at(indices.src, indices.src_stride, src_size, "indices: src"), 0},
            count};
  if (count == 0) {
    tensors.patterns.clear();
    return;
  }
  const auto resolve = [&](kernels::index_list& list, role which, const char* name) {
    if (list.size != 0 && !is_on_host(list, count, name, pointers)) {
      result.on_device = true;
      return false;
    }
    if (list.size != 0 && (keep || list.stride != list.size)) {
      // The buffer stays empty, so this is the same room for both lists.
      const std::size_t dst_room = round_up(count * dst_size, sizeof(std::uint64_t));
      std::byte* const room = tensors.index_copies.room(dst_room + count * src_size);
      list = copy_without_gaps(list, count, which == role::dst ? room : room + dst_room);
    }
    check_range(list, count, which, tensors);
    return list.size != 0;
  };
  result.dst_on_host = resolve(result.lists.dst, role::dst, "indices: dst");
  result.src_on_host = resolve(result.lists.src, role::src, "indices: src");
  for (pattern& one : tensors.patterns) {
    one.form.rows = count;
    for (const kernels::axis& inner : std::span(tensors.axes_of(one), one.form.inner_axes)) {
      if (__builtin_mul_overflow(one.form.rows, inner.extent, &one.form.rows)) {
        item{tensors.noun(), one.owner}.refuse("the size of {} of its blocks overflows", count);
      }
    }
  }
}

std::span<const cbx_event> checked_events(const cbx_indices& indices, const pattern_set& tensors) {
  check_list(indices.events, indices.event_count, "indices: events");
  const std::span events(indices.events, indices.event_count);
  if (!events.empty() && tensors.items % events.size() != 0) {
    refuse("indices: {} events do not divide {} tensor pairs into equal groups", events.size(),
           tensors.items);
  }
  if (const auto null = std::ranges::find(events, nullptr); null != events.end()) {
    refuse("indices: event {} is null", null - events.begin());
  }
  return events;
}

void need_reachable_tensors(const pattern_set& tensors) {
  for (const pattern& one : tensors.patterns) {
    for (const auto& [how, which] :
         {std::pair(one.dst_access, role::dst), std::pair(one.src_access, role::src)}) {
      if (one.mixed || is_staged(how) || is_driver_only(how)) {
        const item owner{tensors.noun(), one.owner};
        owner.fail(CBX_ERROR_UNSUPPORTED,
                   "{} is pageable, or otherwise out of the GPU's reach, and indices on the device "
                   "need tensors that it reaches",
                   one.mixed ? "a part" : name_of(which));
      }
    }
  }
}

space need_reachable(const void* pointer, std::size_t size, std::size_t alignment, const char* name,
                     pointer_cache& pointers) {
  const region found = region_of(pointers, pointer, size, alignment, name);
  need_reachable(found, pointer, size, name);
  return found.kind;
}

}  // namespace cbx::impl

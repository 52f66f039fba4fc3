#include "classify/indices.hpp"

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
std::uint64_t largest_index(const void* list, std::size_t count) {
  // As unsigned, so that a negative index is the largest.
  std::make_unsigned_t<Index> largest = 0;
  for (const Index index : std::span(static_cast<const Index*>(list), count)) {
    largest = std::max(largest, static_cast<std::make_unsigned_t<Index>>(index));
  }
  return static_cast<std::uint64_t>(std::int64_t{static_cast<Index>(largest)});
}

// Refuses an index that is out of range for a tensor. `list` is in host memory, or null for the
// indices 0, 1, 2 and so on.
void check_range(const void* list, const cbx_indices& indices, role which,
                 const pattern_set& tensors) {
  const std::uint64_t largest = list == nullptr ? indices.count - 1
                                : indices.index_size == 4
                                    ? largest_index<std::int32_t>(list, indices.count)
                                    : largest_index<std::int64_t>(list, indices.count);
  for (const pattern& one : tensors.patterns) {
    const std::uint64_t limit = which == role::dst ? one.form.dst_limit : one.form.src_limit;
    for (std::size_t i = 0; largest >= limit && i < indices.count; ++i) {
      const std::uint64_t index =
          list != nullptr ? kernels::index_at(address_of(list), indices.index_size, i) : i;
      if (index >= limit) {
        item{tensors.noun, one.owner}.refuse("{} index {} is {}, out of range for its {} blocks",
                                             name_of(which), i, static_cast<std::int64_t>(index),
                                             limit);
      }
    }
  }
}

}  // namespace

row_indices resolve_indices(const cbx_indices& indices, pattern_set& tensors,
                            pointer_cache& pointers) {
  if (indices.index_size != 4 && indices.index_size != 8) {
    refuse("indices: index_size is {}; it must be 4 or 8", indices.index_size);
  }
  check_list(&indices, indices.count, "indices");
  row_indices result{
      {address_of(indices.dst), address_of(indices.src), 0, 0, 0, indices.index_size}};
  if (indices.count == 0) {
    tensors.patterns.clear();
    return result;
  }
  const std::size_t size = indices.count * indices.index_size;
  const auto resolve = [&](const void* list, role which, const char* name) {
    const region found =
        list != nullptr ? region_of(pointers, list, size, indices.index_size, name) : region{};
    if (is_host(found.kind)) {
      check_range(list, indices, which, tensors);
      return list != nullptr;
    }
    need_reachable(found, list, size, name);
    result.on_device = true;
    return false;
  };
  result.dst_on_host = resolve(indices.dst, role::dst, "indices: dst");
  result.src_on_host = resolve(indices.src, role::src, "indices: src");
  for (pattern& one : tensors.patterns) {
    one.form.rows = indices.count;
  }
  return result;
}

void need_reachable_tensors(const pattern_set& tensors) {
  for (const pattern& one : tensors.patterns) {
    for (const auto& [how, which] :
         {std::pair(one.dst_access, role::dst), std::pair(one.src_access, role::src)}) {
      if (one.mixed || is_staged(how) || is_driver_only(how)) {
        const item owner{tensors.noun, one.owner};
        owner.fail(CBX_ERROR_UNSUPPORTED,
                   "{} is pageable, or otherwise out of the GPU's reach, and indices on the device "
                   "need tensors that it reaches",
                   one.mixed ? "a part" : name_of(which));
      }
    }
  }
}

void need_reachable(const void* pointer, std::size_t size, std::size_t alignment, const char* name,
                    pointer_cache& pointers) {
  need_reachable(region_of(pointers, pointer, size, alignment, name), pointer, size, name);
}

}  // namespace cbx::impl

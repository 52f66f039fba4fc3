#include "classify/indices.hpp"

namespace cbx::impl {
namespace {

// Refuses memory that is misaligned or too short.
region region_of(call& self, const void* pointer, std::size_t size, std::size_t alignment,
                 const char* name) {
  const address at = address_of(pointer);
  if (at % alignment != 0 || size > last_address - at) {
    refuse("{} {:#x} {}", name, at,
           at % alignment != 0 ? formatted("is not aligned to {} bytes", alignment)
                               : "wraps around the address space");
  }
  region found = self.scratch().map.find(at, page_trust::none);
  for (region part = found; !is_host(found.kind) && part.end != 0 && at + size > part.end;) {
    const address end = part.end;
    part = part.continues ? self.scratch().map.find(end, page_trust::none) : region{};
    if (part.end == 0) {
      refuse("{} {:#x} + {} runs {} bytes past its device allocation", name, at, size,
             at + size - end);
    }
  }
  // What a graph has yet to map is its own device's.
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

void need_kernel(call& self, const char* what) {
  if (self.asked().when == order::during_call) {
    fail(CBX_ERROR_UNSUPPORTED,
         "{} on the device can only be read in stream order, not with CBX_ORDER_DURING_CALL", what);
  }
  if (!self.can_launch()) {
    fail(CBX_ERROR_UNSUPPORTED, "{} on the device cannot be read with kernels off: {}", what,
         self.asked().kernel ? self.target().load(copy_kernels)
                             : "CBX_FLAG_NO_KERNEL or CBX_KERNEL=off is set");
  }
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

template <class Index>
std::uint64_t largest_index(const void* list, std::size_t count) {
  // As unsigned, so that a negative index is the largest.
  std::make_unsigned_t<Index> largest = 0;
  for (const Index index : std::span(static_cast<const Index*>(list), count)) {
    largest = std::max(largest, static_cast<std::make_unsigned_t<Index>>(index));
  }
  return static_cast<std::uint64_t>(std::int64_t{static_cast<Index>(largest)});
}

// `list` is null, or in host memory.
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

row_indices resolve_indices(call& self, const cbx_indices& indices, pattern_set& tensors) {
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
        list != nullptr ? region_of(self, list, size, indices.index_size, name) : region{};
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
  if (result.on_device) {
    need_kernel(self, "indices");
    need_reachable_tensors(tensors);
    if (indices.status != nullptr) {
      constexpr std::size_t word = sizeof *indices.status;
      need_reachable(region_of(self, indices.status, word, word, "indices: status"), indices.status,
                     word, "indices: status");
      result.lists.status = address_of(indices.status);
    }
  }
  for (pattern& one : tensors.patterns) {
    one.form.rows = indices.count;
  }
  return result;
}

void copy_device_list(call& self, const chunk* chunks, const std::uint64_t* count,
                      std::size_t capacity) {
  check_list(chunks, capacity, "chunks");
  need_kernel(self, "a list");
  const space dst = self.asked().dst_promise;
  const space src = self.asked().src_promise;
  if (dst == space::pageable || src == space::pageable) {
    fail(CBX_ERROR_UNSUPPORTED,
         "a list on the device cannot name pageable memory, which kernels do not reach");
  }
  if (capacity == 0) {
    return;
  }
  const auto need = [&](const void* pointer, std::size_t size, const char* name) {
    need_reachable(region_of(self, pointer, size, alignof(chunk), name), pointer, size, name);
  };
  need(chunks, capacity * sizeof(chunk), "chunks");
  if (count != nullptr) {
    need(count, sizeof *count, "count");
  }
  const auto side_for = [](space promise) {
    return promise == space::pinned ? access_mode::pinned : access_mode::device;
  };
  self.launch(kernels::device_list_arguments{address_of(chunks), address_of(count), capacity,
                                             src == space::pinned ? 1U : 0U},
              self.blocks_for(side_for(dst), side_for(src)));
}

}  // namespace cbx::impl

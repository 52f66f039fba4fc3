#include "memory/slabs.hpp"

#include <algorithm>
#include <bit>

namespace cbx::impl {
namespace {

// Sets what is free in a node of `span` bytes, and in the nodes that contain it.
void set_free(slab_set::slab& in, std::size_t node, std::size_t span, std::size_t free) {
  for (; node != 0; node /= 2, span *= 2) {
    in.free[node] = static_cast<std::uint32_t>(free);
    const std::size_t buddy = in.free[node ^ 1];
    free = free == span && buddy == span ? 2 * span : std::max(free, buddy);
  }
}

}  // namespace

void slab_set::add(std::list<slab>& added) noexcept {
  slab& one = added.front();
  for (std::size_t node = 1; node < one.free.size(); ++node) {
    one.free[node] = static_cast<std::uint32_t>(one.memory.size / std::bit_floor(node));
  }
  total_ += one.memory.size;
  slabs_.splice(slabs_.end(), added);
}

pinned_block slab_set::remove_unused() noexcept {
  const auto found =
      std::ranges::find_if(slabs_, [](const slab& one) { return one.free[1] == one.memory.size; });
  if (found == slabs_.end()) {
    return {};
  }
  const pinned_block memory = found->memory;
  total_ -= memory.size;
  slabs_.erase(found);
  return memory;
}

pinned_block slab_set::take(std::size_t size) noexcept {
  const auto found =
      std::ranges::find_if(slabs_, [&](const slab& one) { return one.free[1] >= size; });
  if (found == slabs_.end()) {
    return {};
  }
  std::size_t node = 1;
  for (std::size_t span = found->memory.size; span > size; span /= 2) {
    node = 2 * node + (found->free[2 * node] >= size ? 0 : 1);
  }
  set_free(*found, node, size, 0);
  used_ += size;
  const std::size_t offset = node * size - found->memory.size;
  return {found->memory.host + offset, found->memory.device + offset, size};
}

void slab_set::give(const pinned_block& block) noexcept {
  for (slab& one : slabs_) {
    if (const address offset = block.device - one.memory.device; offset < one.memory.size) {
      set_free(one, (one.memory.size + offset) / block.size, block.size, block.size);
      used_ -= block.size;
      return;
    }
  }
}

}  // namespace cbx::impl

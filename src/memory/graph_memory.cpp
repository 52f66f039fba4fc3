#include "memory/graph_memory.hpp"

#include <algorithm>
#include <bit>

#include "core/counters.hpp"
#include "cpu/topology.hpp"

namespace cbx::impl {

void graph_cache::lend(std::size_t size, std::list<pinned_block>& blocks) {
  size = std::bit_ceil(std::max(size, 4 * kib));
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(free_.begin(), free_.end(),
                                    [&](const pinned_block& block) { return block.size == size; });
    if (found != free_.end()) {
      blocks.splice(blocks.end(), free_, found);
      return;
    }
  }
  std::list<pinned_block> added(1);
  const node_preference near(context_.caps().numa_node);
  added.front() = context_.allocate_pinned(size);
  blocks.splice(blocks.end(), added);
  held_ += size;
  count(&cbx_counters::graph_bytes, size);
}

void graph_cache::take_back(std::list<pinned_block>& blocks) noexcept {
  const std::scoped_lock lock(mutex_);
  free_.splice(free_.end(), blocks);
}

void graph_cache::trim() {
  std::list<pinned_block> going;
  {
    const std::scoped_lock lock(mutex_);
    going.swap(free_);
  }
  try {
    while (!going.empty()) {
      // Forgotten first: a free that reports an error may still have happened.
      const pinned_block block = going.front();
      going.pop_front();
      held_ -= block.size;
      count(&cbx_counters::graph_bytes, 0 - block.size);
      context_.release(block.host, space::pinned);
    }
  } catch (...) {
    take_back(going);
    throw;
  }
}

void graph_cache::abandon() noexcept { count(&cbx_counters::graph_bytes, 0 - held_.exchange(0)); }

graph_share& graph_share::attach(graph_cache& cache, context& target, cbx_stream stream) {
  auto* const share = new graph_share(cache);
  target.give_to_graph(
      stream, [](void* gone) { delete static_cast<graph_share*>(gone); }, share);
  return *share;
}

pinned_block graph_share::take(std::size_t size) {
  cache_.lend(size, blocks_);
  return {blocks_.back().host, blocks_.back().device, size};
}

host_task& graph_share::keep(host_task_pool::pointer task) {
  return *tasks_.emplace_back(std::move(task));
}

}  // namespace cbx::impl

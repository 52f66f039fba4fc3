// What a captured copy needs at each replay. The graph owns it; when the graph goes it returns to a
// cache, since the driver forbids freeing from there and freeing waits for running kernels.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/backend.hpp"
#include "cpu/host_tasks.hpp"

namespace cbx::impl {

class graph_cache {
 public:
  explicit graph_cache(context& owner) : context_(owner) {}

  // Moves a block of at least `size` to the back of `blocks`.
  void lend(std::size_t size, std::list<pinned_block>& blocks);
  void take_back(std::list<pinned_block>& blocks) noexcept;

  void trim();
  // Forgets everything, after the context has taken it with it.
  void abandon() noexcept;

 private:
  context& context_;
  std::mutex mutex_;
  std::list<pinned_block> free_;  // a list, so that taking back cannot fail
  std::atomic<std::size_t> held_{0};
};

// One call's share of a graph.
class graph_share {
 public:
  // The share lives as long as the graph that `stream` is capturing.
  static graph_share& attach(graph_cache& cache, context& target, cbx_stream stream);

  graph_share(const graph_share&) = delete;
  graph_share& operator=(const graph_share&) = delete;
  ~graph_share() { cache_.take_back(blocks_); }

  // Each wave has its own, since two executables of one graph may run at once.
  pinned_block take(std::size_t size);
  host_task& keep(host_task_pool::pointer task);
  // Its destructor must not call the back end.
  void keep(std::shared_ptr<void> object) { objects_.push_back(std::move(object)); }

 private:
  explicit graph_share(graph_cache& cache) : cache_(cache) {}

  graph_cache& cache_;
  std::list<pinned_block> blocks_;

  std::vector<host_task_pool::pointer> tasks_;
  std::vector<std::shared_ptr<void>> objects_;
};

}  // namespace cbx::impl

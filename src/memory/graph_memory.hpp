// The pinned memory and host tasks that a captured copy needs at each replay of its graph.
//
// The graph owns them, through a CUDA user object. When the graph is destroyed they go back to a
// cache instead of being freed: a user object's destructor may not call CUDA, and freeing pinned
// memory waits for running kernels.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "backend/backend.hpp"
#include "cpu/host_tasks.hpp"

namespace cbx::impl {

// A context's pinned blocks that no graph is using.
class graph_cache {
 public:
  explicit graph_cache(context& owner) : context_(owner) {}

  // Moves a block of at least `size` to the back of `blocks`.
  void lend(std::size_t size, std::list<pinned_block>& blocks);
  void take_back(std::list<pinned_block>& blocks) noexcept;

  void trim();
  // Stops counting the blocks, after the context was destroyed or reset and so freed them.
  void abandon() noexcept;

 private:
  context& context_;
  std::mutex mutex_;
  std::list<pinned_block> free_;  // a list, so that taking back cannot fail
  std::atomic<std::size_t> held_{0};
};

// What a graph keeps for one captured call.
class graph_share {
 public:
  // The share lives as long as the graph that `stream` is capturing.
  static graph_share& attach(graph_cache& cache, context& target, cbx_stream stream);

  graph_share(const graph_share&) = delete;
  graph_share& operator=(const graph_share&) = delete;
  ~graph_share() { cache_.take_back(blocks_); }

  // Returns new pinned memory. Memory is never reused within a call, since two executables of one
  // graph may run at once.
  pinned_block take(std::size_t size);
  host_task& keep(host_task_pool::pointer task);
  // Keeps an object alive as long as the graph. Its destructor must not call the back end.
  void keep(std::shared_ptr<void> object) { objects_.push_back(std::move(object)); }

 private:
  explicit graph_share(graph_cache& cache) : cache_(cache) {}

  graph_cache& cache_;
  std::list<pinned_block> blocks_;

  std::vector<host_task_pool::pointer> tasks_;
  std::vector<std::shared_ptr<void>> objects_;
};

}  // namespace cbx::impl

// The pools and caches that cbx keeps for each context. They are never destroyed.
#pragma once

#include "cpu/host_tasks.hpp"
#include "cpu/thread_pool.hpp"
#include "memory/graph_memory.hpp"
#include "memory/scratch.hpp"
#include "memory/staging.hpp"
#include "memory/table_store.hpp"

namespace cbx::impl {

struct context_state {
  explicit context_state(context& target)
      : owner(target),
        workers(thread_pool::near(target.caps().numa_node)),
        staging(target),
        scratch(target),
        graphs(target),
        tables(target) {}

  static context_state& of(context& target);

  context& owner;
  thread_pool& workers;
  staging_pool staging;
  scratch_pool scratch;
  graph_cache graphs;
  table_store tables;
  host_task_pool tasks;
  context_state* next = nullptr;
  std::atomic<bool> gone{false};  // the context was destroyed or reset
};

// Logs, at the info level, how many workers serve a context's device, where and why. cbx-info shows
// this line, and knows it by its first word.
void log_workers(const context& target);

// Frees what every context has cached and is not using.
void trim_contexts();

}  // namespace cbx::impl

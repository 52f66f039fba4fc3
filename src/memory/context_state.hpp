// The pools and caches that cbx keeps for each context. They are never destroyed.
#pragma once

#include "cpu/host_tasks.hpp"
#include "cpu/task_thread.hpp"
#include "memory/graph_memory.hpp"
#include "memory/scratch.hpp"
#include "memory/staging.hpp"
#include "memory/table_store.hpp"

namespace cbx::impl {

struct context_state {
  explicit context_state(context& target)
      : owner(target),
        workers(thread_pool::near(target.caps().numa_node)),
        allocator(target, workers),
        events(target),
        staging(target, allocator, events),
        scratch(target, allocator),
        graphs(target),
        tables(target, events),
        runner(target, workers) {}

  static context_state& of(context& target);

  // Makes what copies need, so that they need not wait for it. See allocator_thread.hpp.
  void warm_up(std::size_t staging_limit);

  context& owner;
  thread_pool& workers;
  allocator_thread allocator;
  event_pool events;
  staging_pool staging;
  scratch_pool scratch;
  graph_cache graphs;
  table_store tables;
  host_task_pool tasks;
  task_thread runner;
  context_state* next = nullptr;
  std::atomic<bool> gone{false};  // the context was destroyed or reset
};

// Logs, at the info level, how many workers serve a context's device, where and why. cbx-info shows
// this line, and knows it by its first word.
void log_workers(const context& target);

// Frees what every context has cached and is not using.
void trim_contexts();

}  // namespace cbx::impl

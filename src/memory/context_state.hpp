// What the engine keeps for each context. Never destroyed.
#pragma once

#include "cpu/host_tasks.hpp"
#include "cpu/thread_pool.hpp"
#include "execute/recording.hpp"
#include "memory/graph_memory.hpp"
#include "memory/staging.hpp"

namespace cbx::impl {

struct context_state {
  explicit context_state(context& target)
      : owner(target),
        workers(thread_pool::near(target.caps().numa_node)),
        staging(target),
        graphs(target),
        recordings(target) {}

  static context_state& of(context& target);

  context& owner;
  thread_pool& workers;
  staging_pool staging;
  graph_cache graphs;
  recording_store recordings;
  host_task_pool tasks;
  context_state* next = nullptr;
  std::atomic<bool> gone{false};  // the context was destroyed or reset
};

// Gives every context's cached memory back.
void trim_contexts();

}  // namespace cbx::impl

#include "memory/context_state.hpp"

#include <mutex>

#include "core/log.hpp"
#include "core/settings.hpp"

namespace cbx::impl {
namespace {

constinit std::mutex adding;
constinit std::atomic<context_state*> states{nullptr};

bool still_exists(context_state& state) {
  if (!state.gone && !active_backend().is_alive(state.owner) && !state.gone.exchange(true)) {
    state.staging.abandon();
    state.scratch.abandon();
    state.graphs.abandon();
    state.runner.abandon();
    state.tasks.abandon();
  }
  return !state.gone;
}

}  // namespace

[[gnu::hot]] context_state& context_state::of(context& target) {
  if (void* const known = target.attachment.load(std::memory_order_acquire)) [[likely]] {
    return *static_cast<context_state*>(known);
  }
  const std::scoped_lock lock(adding);
  if (target.attachment == nullptr) {
    log_workers(target);
    // A new context often means that an old one was reset.
    for (context_state* state = states; state != nullptr; state = state->next) {
      still_exists(*state);
    }
    auto* const added = new context_state(target);
    added->next = states;
    states = added;
    target.attachment = added;
  }
  return *static_cast<context_state*>(target.attachment.load());
}

void context_state::warm_up(std::size_t staging_limit) {
  owner.warm_up();
  runner.prepare();
  tables.stream();
  events.stock(tuning::warm_events);
  staging.warm_up(staging_limit);
  allocator.enable(true);
}

void log_workers(const context& target) {
  const int setting = current_config(target.device()).threads;
  if (is_logged(CBX_LOG_INFO)) {
    log(CBX_LOG_INFO, "workers for device {}: {}", target.device(),
        thread_pool::near(target.caps().numa_node).describe(setting));
  }
}

void trim_contexts() {
  for (context_state* state = states; state != nullptr; state = state->next) {
    state->tasks.trim();
    if (still_exists(*state)) {
      const binding bound(state->owner);
      state->allocator.enable(false);
      // Uploads of tables hold staging, and this waits for them.
      state->tables.trim();
      state->staging.trim();
      state->scratch.trim();
      state->graphs.trim();
      state->events.trim();
      bound->trim_pool();
    }
  }
}

}  // namespace cbx::impl

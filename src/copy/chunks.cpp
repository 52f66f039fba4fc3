#include "copy/chunks.hpp"

#include "classify/checks.hpp"
#include "core/log.hpp"
#include "execute/execute.hpp"
#include "planner/explain.hpp"

namespace cbx::impl {

[[gnu::hot]] plan_rules rules_of(const call& self) {
  const request& asked = self.asked();
  return {.preferred = asked.preferred,
          .batch = self.can_batch(),
          .kernel = asked.kernel,
          .inline_arguments = self.target().caps().inline_arguments,
          .synchronous = self.access().synchronous,
          .max_chunk = self.settings().coalesce_max_chunk,
          .max_gap = self.settings().coalesce_max_gap,
          .fresh_begin = asked.fresh_begin,
          .fresh_end = asked.fresh_end,
          .cost = self.settings().cost};
}

[[gnu::hot]] std::span<const step> plan_chunks(call& self, chunk_span chunks) {
  workspace& scratch = self.scratch();
  const capabilities& caps = self.target().caps();
  const bool at_once = !self.capturing() && self.recorder() == nullptr;
  const auto groups =
      scratch.chunk_classifier.classify(chunks, self.asked(), self.access(), caps, scratch.map,
                                        at_once ? std::optional(self.stream()) : std::nullopt,
                                        {self.workers(), self.settings().threads});
  if (self.asked().check) {
    check_chunks(chunks, self.asked(), self.target().device(), scratch.map);
  }
  plan_rules rules = rules_of(self);
  rules.driver_takes_pageable = caps.driver_reads_pageable_at_once && at_once &&
                                scratch.chunk_classifier.sources_proved_pageable();
  make_plan(groups, rules, scratch.map, scratch.steps);
  // Loading code can wait for running kernels, so it is left until a plan needs it.
  const auto steps = scratch.steps.steps();
  if (std::any_of(steps.begin(), steps.end(),
                  [](const step& one) { return one.by == mover::kernel; }) &&
      !self.can_launch()) {
    rules.kernel = false;
    make_plan(groups, rules, scratch.map, scratch.steps);
  }
  self.result().chunks += chunks.size();
  for (const group& one : groups) {
    self.result().bytes += one.bytes;
  }
  return scratch.steps.steps();
}

[[gnu::hot]] void copy_chunks(call& self, chunk_span chunks) {
  const auto steps = plan_chunks(self, chunks);
  if (is_logged(CBX_LOG_DEBUG)) [[unlikely]] {
    for (const step& one : steps) {
      const std::string line = describe({&one, 1});
      log(CBX_LOG_DEBUG, "{}", std::string_view(line).substr(0, line.size() - 1));
    }
  }
  for (const step& one : steps) {
    execute(self, one);
  }
}

[[gnu::hot]] bool try_lone_copy(const chunk& only, cbx_stream stream, outcome& result) {
  const address dst = address_of(only.dst);
  const address src = address_of(only.src);
  if (only.size == 0 || src == 0 || only.size > last_address - src) {
    return false;
  }
  const binding bound(stream, {&only, 1});
  const config settings = current_config(bound->device());
  if (settings.check || settings.preferred_route != route::automatic ||
      settings.log_level >= CBX_LOG_DEBUG) {
    return false;
  }
  const region to = bound->region_at(dst);
  if (to.end == 0 || only.size > to.end - dst) {
    return false;
  }
  const region from = bound->region_at(src);
  if (from.end != 0 && only.size <= from.end - src && !(is_host(to.kind) && is_host(from.kind))) {
    bound->copy(only, stream);
  } else if (from.kind != space::pageable || to.kind != space::device || !to.reachable ||
             only.size > driver_pageable_limit || !bound->caps().driver_reads_pageable_at_once ||
             bound->is_capturing(stream) || !bound->try_copy(only, stream)) {
    return false;
  }
  result.queued = true;
  result.chunks = result.report.transfers = 1;
  result.bytes = only.size;
  result.report.routes = bit_of(route::async);
  return true;
}

void warm_up(cbx_stream stream) {
  outcome unused;
  call self(stream, {}, {}, unused);
  static_cast<void>(self.target().load(copy_kernels));
  if (!self.capturing() && !self.access().synchronous) {
    self.take_staging(1, when_full::reuse_at_once);
  }
}

}  // namespace cbx::impl

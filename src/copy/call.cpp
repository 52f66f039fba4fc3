#include "copy/call.hpp"

#include "execute/methods.hpp"

namespace cbx::impl {

[[gnu::hot]] call::call(const caller& from, chunk_span hints, planned_for use)
    : bound_(from.stream, hints),
      settings_(current_config(bound_->device())),
      asked_(from.asked.under(settings_)),
      use_(use),
      stream_captures_(bound_->is_capturing(from.stream)),
      access_{asked_.when, asked_.preferred, bound_->caps().synchronous,
              stream_captures_ && use == planned_for::this_stream},
      rules_{
          .methods = methods::table,
          .preferred = asked_.preferred,
          .batch = use == planned_for::any_stream
                       ? bound_->caps().batch
                       : !access_.capturing && bound_->takes_batches(from.stream),
          .stored = use == planned_for::any_stream,
          .kernel = asked_.kernel,
          .inline_arguments = bound_->caps().inline_arguments,
          .synchronous = access_.synchronous,
          .driver_reads_pageable = bound_->caps().driver_reads_pageable_at_once && is_immediate(),
          .max_chunk = settings_.coalesce_max_chunk,
          .max_gap = settings_.coalesce_max_gap,
          .fresh_begin = asked_.fresh_begin,
          .fresh_end = asked_.fresh_end,
          .cost = settings_.cost,
          .multiprocessors = bound_->caps().multiprocessors,
          .kernel_blocks = settings_.kernel_blocks,
          .scratch = !access_.synchronous && !access_.capturing && settings_.scratch_limit != 0,
          .capturing = access_.capturing},
      queue_({context_state::of(*bound_), settings_, rules_, workspace_->for_methods,
              workspace_->pointers},
             from.stream, access_, from.result),
      sink_(from.sink) {
  // A plan that is made during a capture may name memory that the graph allocates.
  pointers().reset(*bound_, stream_captures_, use == planned_for::any_stream);
}

[[gnu::hot]] bool call::load_kernels() {
  rules_.kernel = rules_.kernel && target().load(copy_kernels).empty();
  return rules_.kernel;
}

void warm_up(cbx_stream stream) {
  outcome unused;
  call self({stream, {}, unused}, {});
  static_cast<void>(self.target().load(copy_kernels));
  if (self.is_immediate() && !self.access().synchronous) {
    const queue_resources& resources = self.out().resources();
    resources.state.warm_up(resources.settings.staging_limit);
  }
}

}  // namespace cbx::impl

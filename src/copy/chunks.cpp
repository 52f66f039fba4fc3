#include "copy/chunks.hpp"

#include "classify/checks.hpp"
#include "execute/methods.hpp"

namespace cbx::impl {
namespace {

// The step of the short cut, if the chunk may take it.
[[gnu::hot]] std::optional<step> lone_step(const chunk& only, context& target, cbx_stream stream) {
  const address dst = address_of(only.dst);
  const address src = address_of(only.src);
  const region to = target.region_at(dst);
  if (to.end == 0 || to.read_only || only.size > to.end - dst) {
    return std::nullopt;
  }
  const region from = target.region_at(src);
  step work = step_of({access_of(to.kind, to.reachable, role::dst, {}),
                       access_of(from.kind, from.reachable, role::src, {}),
                       {&only, 1},
                       only.size,
                       only.size});
  if (from.end != 0 && only.size <= from.end - src && !work.host_to_host()) {
    work.how = &methods::driver_copies;
  } else if (from.kind == space::pageable && to.kind == space::device && to.reachable &&
             only.size <= tuning::driver_pageable_bytes &&
             target.caps().driver_reads_pageable_at_once && !target.is_capturing(stream)) {
    work.how = &methods::driver_pageable;
  }
  return work.how != nullptr ? std::optional(work) : std::nullopt;
}

}  // namespace

[[gnu::hot]] std::span<const step> plan_chunks(call& self, chunk_span chunks,
                                               const item_names& names) {
  workspace& buffers = self.buffers();
  const auto groups = buffers.chunk_classifier.classify(
      chunks, names, self.asked(), self.access(), buffers.pointers,
      self.is_immediate() ? std::optional(self.out().stream()) : std::nullopt,
      self.out().workers());
  self.rules().sources_are_pageable = buffers.chunk_classifier.sources_proved_pageable();
  make_plan(groups, self.rules(), buffers.pointers, buffers.steps);
  const auto by_kernel = [](const step& one) { return one.how->reported == route::kernel; };
  if (std::ranges::any_of(buffers.steps.steps(), by_kernel) && !self.load_kernels()) {
    make_plan(groups, self.rules(), buffers.pointers, buffers.steps);
  }
  return buffers.steps.steps();
}

void submit_chunks(call& self, chunk_span chunks) {
  for (const step& work : plan_chunks(self, chunks)) {
    self.submit(work);
  }
}

[[gnu::hot]] void copy_chunks(call& self, chunk_span chunks) {
  const auto steps = plan_chunks(self, chunks);
  if (self.asked().check) {
    check_chunks(chunks, self.asked(), self.pointers());
  }
  self.result().chunks += chunks.size();
  self.result().bytes += self.buffers().chunk_classifier.bytes();
  for (const step& work : steps) {
    self.submit(work);
  }
}

[[gnu::hot]] bool try_lone_copy(const chunk& only, const caller& from) {
  const address src = address_of(only.src);
  if (from.asked != request{} || only.size == 0 || src == 0 || only.size > last_address - src) {
    return false;
  }
  const binding bound(from.stream, {&only, 1});
  const config settings = current_config(bound->device());
  if (settings.check || settings.preferred_route != route::automatic) {
    return false;
  }
  const std::optional<step> work = lone_step(only, *bound, from.stream);
  if (!work) {
    return false;
  }
  if (from.sink) {
    (*from.sink)(*work);
    return true;
  }
  outcome& result = from.result;
  result.begin(*work);
  if (!work->staged()) {
    bound->copy(only, from.stream);
  } else if (!bound->try_copy(only, from.stream)) {
    return false;
  }
  result.note_queued();
  result.chunks = result.report.transfers = 1;
  result.bytes = only.size;
  return true;
}

}  // namespace cbx::impl

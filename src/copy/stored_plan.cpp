#include "copy/stored_plan.hpp"

#include <algorithm>

#include "classify/indices.hpp"
#include "copy/chunks.hpp"
#include "copy/rows.hpp"
#include "core/log.hpp"
#include "planner/runs.hpp"

namespace cbx::impl {
namespace {

// A hint that leads a default stream to this context's device. Device 0 needs none.
chunk hint_for(context& target, chunk_span hints) {
  const int device = target.device();
  for (const chunk& hint : device != 0 ? hints : chunk_span{}) {
    for (const void* pointer : {static_cast<const void*>(hint.dst), hint.src}) {
      if (hint.size != 0 && target.region_at(address_of(pointer)).device == device) {
        return {nullptr, pointer, 1};
      }
    }
  }
  return {};
}

// Under capture, CBX_ORDER_ANY means CBX_ORDER_STREAM.
access_mode at_launch(access_mode how, const call& self) {
  const bool late = self.access().capturing && self.asked().when == order::any;
  return how == access_mode::during_call && late ? access_mode::in_stream : how;
}

}  // namespace

stored_plan::stored_plan(const caller& from, chunk_span hints, pattern_set rows,
                         function_ref<void(call&, pattern_set&)> copy)
    : rows_(std::move(rows)) {
  call self(from, hints, planned_for::any_stream);
  context_ = &self.target();
  asked_ = self.asked();
  hint_ = hint_for(*context_, hints);
  table_store& tables = self.out().resources().state.tables;
  tables.collect();
  recorded_ = std::make_shared<recording>(tables);
  recorder launches(self.out().resources(), *recorded_);
  const auto store = [&](const step& work) {
    work.how != nullptr&& work.how->launch != nullptr ? launches.execute(work) : keep(work);
  };
  self.send_steps_to(store);
  copy(self, rows_);
  chunks_ = std::exchange(from.result.chunks, 0);
  bytes_ = std::exchange(from.result.bytes, 0);
  // Only a plan that has yet to get its indices has anything left to check.
  asked_.check = asked_.check && steps_.empty();
  // No step refers to these.
  rows_.chunks = {};
  rows_.chunk_owners = {};
}

void stored_plan::keep(const step& work) {
  kept_step& kept = steps_.emplace_back(kept_step{
      work, {work.chunks.begin(), work.chunks.end()}, {work.runs.begin(), work.runs.end()}});
  kept.work.chunks = kept.chunks;
  kept.work.runs = kept.runs;
  // Packing in the order of host addresses finds each page once.
  if (work.kind == payload::chunks && work.staged() && work.how->reported == route::kernel) {
    std::ranges::sort(kept.chunks, {}, [upload = is_staged(work.src)](const chunk& one) {
      return device_address(one, !upload);
    });
  }
  capturable_ =
      capturable_ && (asked_.when == order::any || (can_capture(work.dst, role::dst, asked_.when) &&
                                                    can_capture(work.src, role::src, asked_.when)));
}

void stored_plan::check_launch(const cbx_indices* indices) const {
  if (indices == nullptr) {
    if (rows_.indexed && !fixed_) {
      refuse("the plan is indexed, and indices is null; launch it with cbx_plan_launch_indexed");
    }
  } else if (!rows_.indexed) {
    refuse("the plan is not indexed, so indices must be null; launch it with cbx_plan_launch");
  } else if (fixed_ && (indices->dst != nullptr || indices->src != nullptr || indices->count != 0 ||
                        indices->status != nullptr)) {
    refuse("the plan's indices are fixed, so a launch can give only events");
  }
}

void stored_plan::launch_indexed(call& self, const cbx_indices& indices) const {
  // Each launch has its own number of rows, and its own groups.
  const thread_loan<row_workspace> buffers;
  pattern_set& tensors = buffers->set;
  tensors.clear(rows_.items, true);
  tensors.patterns.append(rows_.patterns.view());
  tensors.axes.append(rows_.axes.view());
  tensors.indices = rows_.indices;
  for (pattern& one : tensors.patterns) {
    one.dst_access = at_launch(one.dst_access, self);
    one.src_access = at_launch(one.src_access, self);
  }
  if (!fixed_) {
    set_indices(self, tensors, indices);
  }
  copy_indexed(self, tensors, checked_events(indices, tensors));
}

void stored_plan::launch(const cbx_indices* indices, cbx_stream stream, outcome& result,
                         std::optional<step_sink> sink) const {
  check_launch(indices);
  call self({stream, asked_, result, sink}, {&hint_, 1});
  if (&self.target() != context_) {
    refuse(
        "the stream is not of the context that the plan was made in, on device {}, or that was "
        "reset since",
        context_->device());
  }
  if (self.access().capturing && !(capturable_ && rows_.capturable)) {
    fail(CBX_ERROR_UNSUPPORTED,
         "the stream is capturing, and the plan touches pageable memory during the call; make it "
         "with CBX_ORDER_STREAM, to touch it at each replay, or for a source with "
         "CBX_ORDER_DURING_CALL, to copy it into the graph now");
  }
  if (indices != nullptr && (!fixed_ || indices->event_count != 0)) {
    launch_indexed(self, *indices);
    return;
  }
  result.chunks = chunks_;
  result.bytes = bytes_;
  if (!sink) {
    recorded_->replay(self.out());
  } else {
    for (const recording::recorded_step& recorded : recorded_->steps()) {
      (*sink)(recorded.totals);
    }
  }
  // A plan keeps the options that it was made with, even if the settings have changed since.
  plan_rules& rules = self.rules();
  rules.preferred = asked_.preferred;
  rules.kernel = asked_.kernel;
  for (const kept_step& kept : steps_) {
    step work = kept.work;
    if (work.how == nullptr) {
      submit_rows(self, work);
      continue;
    }
    work.dst = at_launch(work.dst, self);
    work.src = at_launch(work.src, self);

    if (work.host_to_host() && !is_for_cpu(work, rules)) {
      // It was planned for the CPU, and a graph does without that.
      work.how = nullptr;
      work.kind == payload::rows ? submit_rows(self, work) : submit_chunks(self, work.chunks);
      continue;
    }
    work.how = first_usable(work.how, work, rules);
    self.submit(work);
  }
}

void stored_plan::destroy(std::unique_ptr<stored_plan> plan) noexcept {
  context& owner = *plan->context_;
  plan.reset();
  try {
    if (active_backend().is_alive(owner)) {
      const binding bound(owner);
      context_state::of(owner).tables.collect();
    }
  } catch (const std::exception& failure) {
    // The plan is gone, and an error would invite the caller to destroy it again.
    log(CBX_LOG_INFO, "a destroyed plan's memory is left for later: {}", failure.what());
  }
}

}  // namespace cbx::impl

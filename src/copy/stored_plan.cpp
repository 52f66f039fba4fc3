#include "copy/stored_plan.hpp"

#include <algorithm>

#include "classify/indices.hpp"
#include "copy/chunks.hpp"
#include "copy/rows.hpp"
#include "core/log.hpp"
#include "execute/execute.hpp"
#include "planner/runs.hpp"

namespace cbx::impl {
namespace {

// Under capture, ANY means STREAM.
bool is_capturable(const step& work, order when) {
  return when == order::any ||
         (can_capture(work.dst, role::dst, when) && can_capture(work.src, role::src, when));
}

// A hint that leads a default stream to the call's device. Device 0 needs none.
chunk hint_for(call& self, chunk_span hints) {
  const int device = self.target().device();
  for (const chunk& hint : device != 0 ? hints : chunk_span{}) {
    for (const void* pointer : {static_cast<const void*>(hint.dst), hint.src}) {
      if (hint.size != 0 && self.target().region_at(address_of(pointer)).device == device) {
        return {nullptr, pointer, 1};
      }
    }
  }
  return {};
}

// Packing in address order finds each page once.
void sort_by_host(std::vector<chunk>& chunks, bool upload) {
  std::sort(chunks.begin(), chunks.end(), [upload](const chunk& a, const chunk& b) {
    return device_address(a, !upload) < device_address(b, !upload);
  });
}

// Whether a list of the rows is about as small as the patterns themselves.
bool is_brief(std::span<const pattern> patterns) {
  std::size_t rows = 0;
  for (const pattern& one : patterns) {
    rows += one.form.rows;
  }
  return rows <= 8192 + 8 * patterns.size();
}

}  // namespace

stored_plan::stored_plan(call& self, chunk_span hints)
    : context_(self.target()),
      asked_(self.asked()),
      hint_(hint_for(self, hints)),
      recorded_(std::make_shared<recording>(context_state::of(context_).recordings)) {
  context_state::of(context_).recordings.collect();
  self.record(*recorded_);
}

void stored_plan::take_chunks(call& self, chunk_span chunks) {
  for (const step& work : plan_chunks(self, chunks)) {
    if (work.by == mover::kernel && !is_staged(work.dst) && !is_staged(work.src)) {
      execute(self, work);
    } else {
      steps_.push_back(
          {work, {work.chunks.begin(), work.chunks.end()}, {work.runs.begin(), work.runs.end()}});
      if (work.by == mover::kernel) {
        sort_by_host(steps_.back().chunks, is_staged(work.src));
      }
      capturable_ = capturable_ && is_capturable(work, asked_.when);
    }
  }
  chunks_ = self.result().chunks;
  bytes_ = self.result().bytes;
}

void stored_plan::take_views(call& self, pattern_set views) {
  classify_patterns(self, views);
  check_rows(self, views, {});
  asked_.check = false;
  const thread_loan<shape_workspace> scratch;
  buffer<pattern> kept;
  for (std::span<const pattern> rest = views.patterns.view(); !rest.empty();) {
    const shape_step work = take_step(self, rest, views, {});
    if (work.way == shape_way::kernel) {
      copy_patterns(self, work.patterns, views, {}, *scratch);
    } else if (work.way == shape_way::chunks && is_brief(work.patterns)) {
      std::vector<chunk> rows;
      for (const pattern& one : work.patterns) {
        for_rows(one.form, views.axes_of(one), {}, 0, one.form.rows, [&](address dst, address src) {
          rows.push_back({pointer_to(dst), pointer_to(src), one.form.row_size});
        });
      }
      take_chunks(self, rows);
    } else {
      kept.append(work.patterns);
    }
  }
  chunks_ = self.result().chunks;
  bytes_ = self.result().bytes;
  patterns_ = std::move(views);
  patterns_.patterns = std::move(kept);
}

void stored_plan::take_tensors(call& self, pattern_set tensors) {
  classify_patterns(self, tensors);
  patterns_ = std::move(tensors);
  indexed_ = true;
}

access_mode stored_plan::at_launch(access_mode how, const call& self) const {
  return how == access_mode::during_call && self.capturing() && asked_.when == order::any
             ? access_mode::in_stream
             : how;
}

void stored_plan::launch(const cbx_indices* indices, cbx_stream stream, outcome& result) const {
  if (indexed_ != (indices != nullptr)) {
    refuse("the plan is {}; launch it with {}", indexed_ ? "indexed" : "not indexed",
           indexed_ ? "cbx_plan_launch_indexed" : "cbx_plan_launch");
  }
  call self(stream, asked_, {&hint_, 1}, result);
  if (&self.target() != &context_) {
    refuse(
        "the stream is not of the context that the plan was made in, on device {}, or that was "
        "reset since",
        context_.device());
  }
  if (self.capturing() && !(capturable_ && patterns_.capturable)) {
    fail(CBX_ERROR_UNSUPPORTED,
         "the stream is capturing, and the plan touches pageable memory during the call; make it "
         "with CBX_ORDER_STREAM, to touch it at each replay, or for a source with "
         "CBX_ORDER_DURING_CALL, to copy it into the graph now");
  }
  result.chunks = chunks_;
  result.bytes = bytes_;
  const auto run_steps = [&] {
    recorded_->replay(self);
    for (const kept_step& kept : steps_) {
      execute(self, {at_launch(kept.work.dst, self), at_launch(kept.work.src, self), kept.work.by,
                     kept.chunks, kept.runs, kept.work.bytes, kept.work.largest});
    }
  };
  if (patterns_.patterns.empty() && !indexed_) {
    run_steps();
    return;
  }
  // Each launch has its own rows and sides.
  const thread_loan<shape_workspace> scratch;
  pattern_set& mine = scratch->set;
  mine.noun = patterns_.noun;
  mine.patterns.clear();
  mine.patterns.append(patterns_.patterns.view());
  for (pattern& one : mine.patterns) {
    one.dst_access = at_launch(one.dst_access, self);
    one.src_access = at_launch(one.src_access, self);
  }
  const row_indices rows = indexed_ ? resolve_indices(self, *indices, mine) : row_indices{};
  if (indexed_) {
    check_rows(self, mine, rows);
  }
  run_steps();
  copy_patterns(self, mine.patterns.view(), patterns_, rows, *scratch);
}

void stored_plan::destroy(std::unique_ptr<stored_plan> plan) noexcept {
  context& owner = plan->context_;
  plan.reset();
  try {
    if (active_backend().is_alive(owner)) {
      const binding bound(owner);
      context_state::of(owner).recordings.collect();
    }
  } catch (const std::exception& failure) {
    // The plan is gone, and an error would invite the caller to destroy it again.
    log(CBX_LOG_INFO, "a destroyed plan's memory is left for later: {}", failure.what());
  }
}

}  // namespace cbx::impl

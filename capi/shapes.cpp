// Strided and indexed copies, lists on the device, and plans.
#include "classify/indices.hpp"
#include "copy/chunks.hpp"
#include "copy/rows.hpp"
#include "copy/stored_plan.hpp"
#include "reporting.hpp"

using namespace cbx::impl;

namespace {

void read_views(const cbx_view* dsts, const cbx_view* srcs, size_t count, pattern_set& out) {
  check_list(dsts, count, "dsts");
  check_list(srcs, count, "srcs");
  describe_views(dsts, srcs, count, out);
}

void read_tensors(const cbx_tensor_pair* tensors, size_t count, pattern_set& out) {
  check_list(tensors, count, "tensors");
  describe_tensors(tensors, count, out);
}

// `indices` is null for views.
void copy_described(shape_workspace& scratch, const cbx_indices* indices, const request& asked,
                    cbx_stream stream, outcome& result) {
  call self(stream, without_fresh(asked), hints_from(scratch.set, scratch.chunks), result);
  classify_patterns(self, scratch.set);
  const row_indices rows =
      indices != nullptr ? resolve_indices(self, *indices, scratch.set) : row_indices{};
  check_rows(self, scratch.set, rows);
  copy_patterns(self, scratch.set.patterns.view(), scratch.set, rows, scratch);
}

chunk hint_from(const cbx_chunk* device_list) { return {nullptr, device_list, 1}; }

// `make(const request&, outcome&)` returns the plan.
template <class Make>
cbx_status create_plan(const char* function, const cbx_options* options, cbx_plan** plan,
                       Make make) {
  if (plan != nullptr) {
    *plan = nullptr;
  }
  return reported_call(function, options, [&](const request& asked, outcome& result) {
    required(plan, "plan");
    *plan = reinterpret_cast<cbx_plan*>(make(asked, result).release());
    result.chunks = result.bytes = 0;
  });
}

// `fill(stored_plan&, call&)` completes it.
template <class Fill>
std::unique_ptr<stored_plan> make_stored(cbx_stream stream, const request& asked, chunk_span hints,
                                         outcome& result, Fill fill) {
  call self(stream, asked, hints, result);
  auto plan = std::make_unique<stored_plan>(self, hints);
  fill(*plan, self);
  return plan;
}

cbx_status launch_plan(const char* function, const cbx_plan* plan, bool indexed,
                       const cbx_indices* indices, cbx_report* report, cbx_stream stream) {
  cbx_report* usable = nullptr;
  return counted_call(function, usable, [&](outcome& result) {
    if (report != nullptr) {
      checked_struct_size(report, "report");
      usable = report;
    }
    const cbx_indices known = indexed ? read_input(indices, "indices") : cbx_indices{};
    required(reinterpret_cast<const stored_plan*>(plan), "plan")
        .launch(indexed ? &known : nullptr, stream, result);
  });
}

}  // namespace

cbx_status cbx_copy_strided(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                            const cbx_options* options, cbx_stream stream) {
  return reported_call(__func__, options, [&](const request& asked, outcome& result) {
    const thread_loan<shape_workspace> scratch;
    read_views(dsts, srcs, count, scratch->set);
    if (const auto only = as_one_chunk(scratch->set);
        only && asked == request{} && try_lone_copy(*only, stream, result)) {
      return;
    }
    copy_described(*scratch, nullptr, asked, stream, result);
  });
}

cbx_status cbx_copy_indexed(const cbx_tensor_pair* tensors, size_t tensor_count,
                            const cbx_indices* indices, const cbx_options* options,
                            cbx_stream stream) {
  return reported_call(__func__, options, [&](const request& asked, outcome& result) {
    const cbx_indices known = read_input(indices, "indices");
    const thread_loan<shape_workspace> scratch;
    read_tensors(tensors, tensor_count, scratch->set);
    copy_described(*scratch, &known, asked, stream, result);
  });
}

cbx_status cbx_copy_device_list(const cbx_chunk* chunks, const uint64_t* count, size_t capacity,
                                const cbx_options* options, cbx_stream stream) {
  return reported_call(__func__, options, [&](const request& asked, outcome& result) {
    const chunk hint = hint_from(chunks);
    call self(stream, asked, {&hint, 1}, result);
    copy_device_list(self, chunks, count, capacity);
  });
}

cbx_status cbx_plan_create(const cbx_chunk* chunks, size_t count, const cbx_options* options,
                           cbx_stream stream, cbx_plan** plan) {
  return create_plan(__func__, options, plan, [&](const request& asked, outcome& result) {
    check_list(chunks, count, "chunks");
    return make_stored(stream, asked, {chunks, count}, result, [&](stored_plan& made, call& self) {
      made.take_chunks(self, {chunks, count});
    });
  });
}

cbx_status cbx_plan_create_strided(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                   const cbx_options* options, cbx_stream stream, cbx_plan** plan) {
  return create_plan(__func__, options, plan, [&](const request& asked, outcome& result) {
    pattern_set views;
    read_views(dsts, srcs, count, views);
    buffer<chunk> hints;
    return make_stored(
        stream, without_fresh(asked), hints_from(views, hints), result,
        [&](stored_plan& made, call& self) { made.take_views(self, std::move(views)); });
  });
}

cbx_status cbx_plan_create_indexed(const cbx_tensor_pair* tensors, size_t tensor_count,
                                   const cbx_options* options, cbx_stream stream, cbx_plan** plan) {
  return create_plan(__func__, options, plan, [&](const request& asked, outcome& result) {
    pattern_set pairs;
    read_tensors(tensors, tensor_count, pairs);
    buffer<chunk> hints;
    return make_stored(
        stream, without_fresh(asked), hints_from(pairs, hints), result,
        [&](stored_plan& made, call& self) { made.take_tensors(self, std::move(pairs)); });
  });
}

cbx_status cbx_plan_create_device_list(const cbx_chunk* chunks, const uint64_t* count,
                                       size_t capacity, const cbx_options* options,
                                       cbx_stream stream, cbx_plan** plan) {
  return create_plan(__func__, options, plan, [&](const request& asked, outcome& result) {
    const chunk hint = hint_from(chunks);
    return make_stored(stream, asked, {&hint, 1}, result, [&](stored_plan& /*made*/, call& self) {
      copy_device_list(self, chunks, count, capacity);
    });
  });
}

cbx_status cbx_plan_launch(const cbx_plan* plan, cbx_report* report, cbx_stream stream) {
  return launch_plan(__func__, plan, false, nullptr, report, stream);
}

cbx_status cbx_plan_launch_indexed(const cbx_plan* plan, const cbx_indices* indices,
                                   cbx_report* report, cbx_stream stream) {
  return launch_plan(__func__, plan, true, indices, report, stream);
}

cbx_status cbx_plan_destroy(cbx_plan* plan) {
  return guarded(__func__, [&] {
    if (plan != nullptr) {
      refuse_if_forked();
      stored_plan::destroy(std::unique_ptr<stored_plan>(reinterpret_cast<stored_plan*>(plan)));
    }
  });
}

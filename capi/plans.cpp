// Making, launching and explaining plans.
#include "copy/chunks.hpp"
#include "copy/device_list.hpp"
#include "copy/rows.hpp"
#include "copy/stored_plan.hpp"
#include "reporting.hpp"

using namespace cbx::impl;

namespace {

// `make(const caller&)` returns the plan.
template <class Make>
cbx_status create_plan(const char* function, const cbx_options* options, cbx_stream stream,
                       cbx_plan** plan, Make make) {
  if (plan != nullptr) {
    *plan = nullptr;
  }
  return reported_call(function, options, stream, [&](const caller& from) {
    required(plan, "plan");
    *plan = reinterpret_cast<cbx_plan*>(make(from).release());
  });
}

std::unique_ptr<stored_plan> plan_rows(const caller& from, row_workspace& rows,
                                       function_ref<void(call&, pattern_set&)> copy) {
  const chunk_span hints = rows.device_hints();
  return std::make_unique<stored_plan>(caller{from.stream, from.asked.without_fresh(), from.result},
                                       hints, std::move(rows.set), copy);
}

// `fixed` may be null.
std::unique_ptr<stored_plan> plan_tensors(const caller& from, row_workspace& pairs,
                                          const cbx_indices* fixed) {
  const cbx_indices known = fixed != nullptr ? read_input(fixed, "indices") : cbx_indices{};
  if (known.event_count != 0) {
    refuse("indices: a plan keeps no events; give them to cbx_plan_launch_indexed");
  }
  auto made = plan_rows(from, pairs, [&](call& self, pattern_set& tensors) {
    classify_rows(self, tensors);
    if (fixed != nullptr) {
      set_indices(self, tensors, known);
      copy_indexed(self, tensors, {});
    }
  });
  if (fixed != nullptr) {
    made->fix_indices();
  }
  return made;
}

const stored_plan& plan_of(const cbx_plan* plan) {
  return required(reinterpret_cast<const stored_plan*>(plan), "plan");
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
    plan_of(plan).launch(indexed ? &known : nullptr, stream, result);
  });
}

}  // namespace

cbx_status cbx_plan_create(const cbx_chunk* chunks, size_t count, const cbx_options* options,
                           cbx_stream stream, cbx_plan** plan) {
  return create_plan(__func__, options, stream, plan, [&](const caller& from) {
    check_list(chunks, count, "chunks");
    const chunk_span list(chunks, count);
    return std::make_unique<stored_plan>(
        from, list, pattern_set{},
        [&](call& self, pattern_set& /*rows*/) { copy_chunks(self, list); });
  });
}

cbx_status cbx_plan_create_strided(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                   const cbx_options* options, cbx_stream stream, cbx_plan** plan) {
  return create_plan(__func__, options, stream, plan, [&](const caller& from) {
    row_workspace views;
    describe_views(dsts, srcs, count, views.set);
    return plan_rows(from, views, [](call& self, pattern_set& set) { copy_views(self, set); });
  });
}

cbx_status cbx_plan_create_indexed(const cbx_tensor_pair* tensors, size_t tensor_count,
                                   const cbx_options* options, cbx_stream stream, cbx_plan** plan) {
  return create_plan(__func__, options, stream, plan, [&](const caller& from) {
    row_workspace pairs;
    describe_tensors(tensors, tensor_count, pairs.set);
    return plan_tensors(from, pairs, nullptr);
  });
}

cbx_status cbx_plan_create_indexed_views(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                         const cbx_indices* indices, const cbx_options* options,
                                         cbx_stream stream, cbx_plan** plan) {
  return create_plan(__func__, options, stream, plan, [&](const caller& from) {
    row_workspace pairs;
    describe_tensors(dsts, srcs, count, pairs.set);
    return plan_tensors(from, pairs, indices);
  });
}

cbx_status cbx_plan_create_device_list(const cbx_chunk* chunks, const uint64_t* count,
                                       size_t capacity, const cbx_options* options,
                                       cbx_stream stream, cbx_plan** plan) {
  return create_plan(__func__, options, stream, plan, [&](const caller& from) {
    const chunk hint = hint_from(chunks);
    return std::make_unique<stored_plan>(from, chunk_span(&hint, 1), pattern_set{},
                                         [&](call& self, pattern_set& /*rows*/) {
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

cbx_status cbx_plan_explain(const cbx_plan* plan, const cbx_indices* indices, cbx_stream stream,
                            char* text, size_t capacity, size_t* length) {
  return explained_call(
      __func__, nullptr, stream, {text, capacity, length}, [&](const caller& from) {
        const bool indexed = indices != nullptr;
        const cbx_indices known = indexed ? read_input(indices, "indices") : cbx_indices{};
        plan_of(plan).launch(indexed ? &known : nullptr, stream, from.result, from.sink);
      });
}

cbx_status cbx_plan_destroy(cbx_plan* plan) {
  return guarded(__func__, [&] {
    if (plan != nullptr) {
      refuse_if_forked();
      stored_plan::destroy(std::unique_ptr<stored_plan>(reinterpret_cast<stored_plan*>(plan)));
    }
  });
}

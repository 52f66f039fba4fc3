// Copying and explaining: lists of chunks, views, indexed tensors and lists on the device.
#include "classify/indices.hpp"
#include "copy/chunks.hpp"
#include "copy/device_list.hpp"
#include "copy/rows.hpp"
#include "memory/block_cache.hpp"
#include "reporting.hpp"

using namespace cbx::impl;

namespace {

// Each of these three returns the body that a copy and its explanation share.
auto list_call(const cbx_chunk* chunks, size_t count) {
  return [=](const caller& from) {
    check_list(chunks, count, "chunks");
    if (count != 1 || !try_lone_copy(*chunks, from)) {
      call self(from, {chunks, count});
      copy_chunks(self, {chunks, count});
    }
  };
}

template <class... Lists>
auto views_call(Lists... lists) {
  return [=](const caller& from) {
    const thread_loan<row_workspace> buffers;
    describe_views(lists..., buffers->set);
    if (const auto only = as_one_chunk(buffers->set); !only || !try_lone_copy(*only, from)) {
      call self({from.stream, from.asked.without_fresh(), from.result, from.sink},
                buffers->device_hints());
      copy_views(self, buffers->set);
    }
  };
}

// `tensors` are the arguments of either form of `describe_tensors`.
template <class... Tensors>
auto indexed_call(const cbx_indices* indices, Tensors... tensors) {
  return [=](const caller& from) {
    const cbx_indices known = read_input(indices, "indices");
    const thread_loan<row_workspace> buffers;
    describe_tensors(tensors..., buffers->set);
    call self({from.stream, from.asked.without_fresh(), from.result, from.sink},
              buffers->device_hints());
    classify_rows(self, buffers->set);
    set_indices(self, buffers->set, known);
    copy_indexed(self, buffers->set, checked_events(known, buffers->set));
  };
}

[[gnu::hot]] cbx_status copy_list(const char* function, const cbx_chunk* chunks, size_t count,
                                  const cbx_options* options, cbx_stream stream) {
  return reported_call(function, options, stream, list_call(chunks, count));
}

}  // namespace

[[gnu::hot]] cbx_status cbx_copy_bytes(void* dst, const void* src, size_t size, cbx_stream stream) {
  const cbx_chunk only{dst, src, size};
  return copy_list(__func__, &only, 1, nullptr, stream);
}

[[gnu::hot]] cbx_status cbx_copy_bytes_ex(const cbx_chunk* chunks, size_t count,
                                          const cbx_options* options, cbx_stream stream) {
  return copy_list(__func__, chunks, count, options, stream);
}

cbx_status cbx_copy_explain(const cbx_chunk* chunks, size_t count, const cbx_options* options,
                            cbx_stream stream, char* text, size_t capacity, size_t* length) {
  return explained_call(__func__, options, stream, {text, capacity, length},
                        list_call(chunks, count));
}

cbx_status cbx_copy_strided(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                            const cbx_options* options, cbx_stream stream) {
  return reported_call(__func__, options, stream, views_call(dsts, srcs, count));
}

cbx_status cbx_copy_strided_explain(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                    const cbx_options* options, cbx_stream stream, char* text,
                                    size_t capacity, size_t* length) {
  return explained_call(__func__, options, stream, {text, capacity, length},
                        views_call(dsts, srcs, count));
}

cbx_status cbx_copy_mixed(const cbx_chunk* chunks, size_t count, const cbx_view* dsts,
                          const cbx_view* srcs, size_t view_count, const cbx_options* options,
                          cbx_stream stream) {
  return reported_call(__func__, options, stream,
                       views_call(chunks, count, dsts, srcs, view_count));
}

cbx_status cbx_copy_indexed(const cbx_tensor_pair* tensors, size_t tensor_count,
                            const cbx_indices* indices, const cbx_options* options,
                            cbx_stream stream) {
  return reported_call(__func__, options, stream, indexed_call(indices, tensors, tensor_count));
}

cbx_status cbx_copy_indexed_explain(const cbx_tensor_pair* tensors, size_t tensor_count,
                                    const cbx_indices* indices, const cbx_options* options,
                                    cbx_stream stream, char* text, size_t capacity,
                                    size_t* length) {
  return explained_call(__func__, options, stream, {text, capacity, length},
                        indexed_call(indices, tensors, tensor_count));
}

cbx_status cbx_copy_indexed_views(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                  const cbx_indices* indices, const cbx_options* options,
                                  cbx_stream stream) {
  return reported_call(__func__, options, stream, indexed_call(indices, dsts, srcs, count));
}

cbx_status cbx_copy_indexed_views_explain(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                          const cbx_indices* indices, const cbx_options* options,
                                          cbx_stream stream, char* text, size_t capacity,
                                          size_t* length) {
  return explained_call(__func__, options, stream, {text, capacity, length},
                        indexed_call(indices, dsts, srcs, count));
}

cbx_status cbx_copy_device_list(const cbx_chunk* chunks, const uint64_t* count, size_t capacity,
                                const cbx_options* options, cbx_stream stream) {
  return reported_call(__func__, options, stream, [&](const caller& from) {
    const chunk hint = hint_from(chunks);
    call self(from, {&hint, 1});
    copy_device_list(self, chunks, count, capacity);
  });
}

cbx_status cbx_warm_up(cbx_stream stream) {
  const profiler_range range(__func__);
  return guarded(__func__, [&] { warm_up(stream); });
}

cbx_status cbx_trim(void) {
  return guarded(__func__, [] {
    refuse_if_forked();
    trim_block_cache();
    trim_contexts();
    workspace_loan::trim();
    thread_loan<row_workspace>::trim();
  });
}

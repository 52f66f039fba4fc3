// Copying chunks.
#include "copy/chunks.hpp"
#include "execute/row_movers.hpp"
#include "memory/block_cache.hpp"
#include "planner/explain.hpp"
#include "reporting.hpp"

using namespace cbx::impl;

namespace {

[[gnu::hot]] cbx_status copy_list(const char* function, const cbx_chunk* chunks, size_t count,
                                  const cbx_options* options, cbx_stream stream) {
  return reported_call(function, options, [&](const request& asked, outcome& result) {
    check_list(chunks, count, "chunks");
    if (count == 1 && asked == request{} && try_lone_copy(*chunks, stream, result)) {
      return;
    }
    call self(stream, asked, {chunks, count}, result);
    copy_chunks(self, {chunks, count});
  });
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
  return guarded(__func__, [&] {
    if (text == nullptr && capacity != 0) {
      refuse("text is null, and its capacity is {}", capacity);
    }
    write_text(text, capacity, "");
    cbx_report* unused = nullptr;
    const request asked = read_options(options, unused);
    check_list(chunks, count, "chunks");
    outcome result;
    call self(stream, asked, {chunks, count}, result);
    const std::string words = describe(plan_chunks(self, {chunks, count}));
    write_text(text, capacity, words);
    if (length != nullptr) {
      *length = words.size();
    }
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
    thread_loan<shape_workspace>::trim();
  });
}

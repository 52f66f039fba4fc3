#include "reporting.hpp"

#include <algorithm>
#include <cstring>

#include "core/counters.hpp"

namespace cbx::impl {

[[gnu::hot]] request read_options(const cbx_options* options, cbx_report*& report) {
  if (options == nullptr) {
    return {};
  }
  cbx_options known{};
  std::memcpy(&known, options, std::min(sizeof known, checked_struct_size(options, "options")));
  if (known.report != nullptr) {
    checked_struct_size(known.report, "options: report");
    report = known.report;
  }
  return make_request(read_input(options, "options"));
}

cbx_status translate_failure(const char* function, outcome& result) noexcept {
  try {
    throw;
  } catch (const error& failure) {
    result.report.failed_chunk = failure.item();
  } catch (...) {
    result.report.failed_chunk = no_item;
  }
  if (!result.queued) {
    return translate_exception(function, nothing_queued);
  }
  translate_exception(function, "; part of the work was queued");
  return CBX_ERROR_PARTIAL;
}

void finish_call(const outcome& result, cbx_status status, cbx_report* report) noexcept {
  count_call(result.report, status != CBX_OK, result.chunks, result.bytes);
  if (report != nullptr) {
    guarded("writing the report", [&] { write_output(report, result.report, "report"); });
  }
}

cbx_status explained_call(const char* function, const cbx_options* options, cbx_stream stream,
                          const text_buffer& out, function_ref<void(const caller&)> body) noexcept {
  return guarded(function, [&] {
    if (out.text == nullptr && out.capacity != 0) {
      refuse("text is null, and its capacity is {}", out.capacity);
    }
    write_text(out.text, out.capacity, "");
    cbx_report* unused = nullptr;
    outcome result;
    std::string lines;
    const auto add_line = [&](const step& work) { lines += describe(work) + '\n'; };
    body({stream, read_options(options, unused), result, add_line});
    if (lines.empty()) {
      lines = "nothing to move\n";
    }
    write_text(out.text, out.capacity, lines);
    if (out.length != nullptr) {
      *out.length = lines.size();
    }
  });
}

}  // namespace cbx::impl

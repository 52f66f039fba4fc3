// Wraps every entry point that takes cbx_options. It reads the options, runs the call, updates the
// counters and writes the caller's report, whether the call succeeds or fails.
#pragma once

#include "boundary.hpp"
#include "copy/call.hpp"

namespace cbx::impl {

// Reads the options, and sets `report` as soon as it is known to be usable. Null means defaults.
request read_options(const cbx_options* options, cbx_report*& report);

// Turns the exception being handled into a status. That is CBX_ERROR_PARTIAL if work was queued.
cbx_status translate_failure(const char* function, outcome& result) noexcept;

// Counts the call, and writes its report unless that is null.
void finish_call(const outcome& result, cbx_status status, cbx_report* report) noexcept;

// Runs `body(outcome&)`, which queues work. `report` is read afterwards, so `body` may set it.
template <class Body>
cbx_status counted_call(const char* function, cbx_report*& report, Body&& body) noexcept {
  const profiler_range range(function);
  outcome result;
  cbx_status status = CBX_OK;
  try {
    body(result);
  } catch (...) {
    status = translate_failure(function, result);
  }
  finish_call(result, status, report);
  return status;
}

// The same for `body(const caller&)`.
template <class Body>
cbx_status reported_call(const char* function, const cbx_options* options, cbx_stream stream,
                         Body&& body) noexcept {
  cbx_report* report = nullptr;
  return counted_call(function, report, [&](outcome& result) {
    body(caller{stream, read_options(options, report), result});
  });
}

// The caller's buffer for the text of an explain call.
struct text_buffer {
  char* text;
  std::size_t capacity;
  std::size_t* length;
};

// Runs the same `body` as the copy does, but writes a line for each step instead of queueing it.
cbx_status explained_call(const char* function, const cbx_options* options, cbx_stream stream,
                          const text_buffer& out, function_ref<void(const caller&)> body) noexcept;

}  // namespace cbx::impl

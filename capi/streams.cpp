// Streams and events.
#include "backend/backend.hpp"
#include "boundary.hpp"

using namespace cbx::impl;

namespace {

cbx_event checked(cbx_event event) {
  if (event == nullptr) {
    refuse("event is null");
  }
  return event;
}

// Querying or synchronising a capturing stream would make the driver invalidate the capture.
void refuse_under_capture(context& target, cbx_stream stream) {
  if (target.is_capturing(stream)) {
    fail(CBX_ERROR_UNSUPPORTED,
         "the stream is capturing, so it has no work to wait for or ask about");
  }
}

}  // namespace

cbx_status cbx_stream_create(cbx_stream* stream) {
  return guarded(__func__, [&] {
    required(stream, "stream") = nullptr;
    *stream = binding(default_stream)->create_stream();
  });
}

cbx_status cbx_stream_query(cbx_stream stream) {
  return guarded(__func__, [&]() -> cbx_status {
    const binding bound(stream);
    refuse_under_capture(*bound, stream);
    return bound->stream_done(stream) ? CBX_OK : CBX_ERROR_NOT_READY;
  });
}

cbx_status cbx_stream_sync(cbx_stream stream) {
  return guarded(__func__, [&] {
    const binding bound(stream);
    refuse_under_capture(*bound, stream);
    bound->sync_stream(stream);
  });
}

cbx_status cbx_stream_destroy(cbx_stream stream) {
  return guarded(__func__, [&] {
    // CUDA's handles for the legacy and the per-thread stream.
    if (address_of(stream) <= 2) {
      refuse("a default stream cannot be destroyed");
    }
    binding(stream)->destroy_stream(stream);
  });
}

cbx_status cbx_stream_wait_event(cbx_stream stream, cbx_event event) {
  return guarded(__func__, [&] { binding(stream)->wait_event(stream, checked(event)); });
}

cbx_status cbx_event_create(cbx_event* event) {
  return guarded(__func__, [&] {
    required(event, "event") = nullptr;
    *event = binding(default_stream)->create_event();
  });
}

cbx_status cbx_event_record(cbx_event event, cbx_stream stream) {
  return guarded(__func__, [&] { binding(stream)->record_event(checked(event), stream); });
}

cbx_status cbx_event_query(cbx_event event) {
  return guarded(__func__, [&]() -> cbx_status {
    return binding(active_backend().any_context())->event_done(checked(event))
               ? CBX_OK
               : CBX_ERROR_NOT_READY;
  });
}

cbx_status cbx_event_sync(cbx_event event) {
  return guarded(__func__,
                 [&] { binding(active_backend().any_context())->sync_event(checked(event)); });
}

cbx_status cbx_event_destroy(cbx_event event) {
  return guarded(__func__,
                 [&] { binding(active_backend().any_context())->destroy_event(checked(event)); });
}

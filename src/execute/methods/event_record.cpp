// One of the caller's events is recorded. It follows every step before it, since each step leaves
// the stream behind all of its work. With a relay it follows only its own layer.
#include "execute/event_relay.hpp"
#include "execute/methods.hpp"
#include "execute/stream_queue.hpp"

namespace cbx::impl::methods {
namespace {

void record_event(stream_queue& out, const step& work) {
  if (work.relay != nullptr) {
    work.relay->record(work.count, work.event);
  } else {
    out.target().record_event(work.event, out.stream());
  }
  out.result().queued = true;
}

}  // namespace

constinit const method event_record{.summary = "is recorded",
                                    .reported = route::automatic,
                                    .takes = payload::event,
                                    .applies = [](const step&, const plan_rules&) { return true; },
                                    .cost = [](const step&, const plan_rules&) { return 0.0; },
                                    .run = record_event};

}  // namespace cbx::impl::methods

#include "copy/rows.hpp"

#include "classify/checks.hpp"
#include "classify/indices.hpp"
#include "classify/patterns.hpp"
#include "copy/chunks.hpp"
#include "copy/device_list.hpp"
#include "execute/event_relay.hpp"
#include "planner/rows.hpp"

namespace cbx::impl {
namespace {

void copy_patterns(call& self, const pattern_set& set, std::span<const pattern> patterns) {
  for (row_list rest{patterns, &set}; !rest.patterns.empty();) {
    step work = next_row_step(rest, self.rules());
    if (work.how != nullptr && work.how->reported == route::kernel && !self.load_kernels()) {
      work = next_row_step(rest, self.rules());
    }
    rest.patterns = rest.patterns.subspan(work.rows.patterns.size());
    self.result().chunks += work.count;
    self.result().bytes += work.bytes;
    submit_rows(self, work);
  }
}

void submit_event(call& self, std::span<const cbx_event> events, std::size_t layer,
                  event_relay* relay = nullptr) {
  step after{.dst = {},
             .src = {},
             .kind = payload::event,
             .count = layer,
             .event = events[layer],
             .relay = relay};
  after.how = cheapest(after, self.rules()).how;
  self.submit(after);
}

// False, with nothing submitted, unless a kernel that counts its progress takes all the layers.
bool copy_counting(call& self, const pattern_set& tensors, std::span<const cbx_event> events) {
  if (!self.rules().scratch || !self.target().caps().stream_flags) {
    return false;
  }
  step work = counting_step({tensors.patterns.view(), &tensors}, events.size(),
                            self.out().least_wave_size(), self.rules());
  if (work.how == nullptr || !self.load_kernels()) {
    return false;
  }
  const std::size_t last = events.size() - 1;
  const auto submit = [&] {
    self.submit(work);
    for (std::size_t layer = 0; layer < last; ++layer) {
      submit_event(self, events, layer, work.relay);
    }
  };
  if (!self.executes()) {
    submit();
  } else if (event_relay relay(self.out()); relay) {
    work.relay = &relay;
    relay.run(events.size(), submit);
  } else {
    // As with any fallback, the log shows the step that was planned, and the route stays.
    self.result().begin(work);
    self.rules().preferred = route::kernel;
    return false;
  }
  self.result().chunks += work.count;
  self.result().bytes += work.bytes;
  submit_event(self, events, last);
  return true;
}

bool is_filled_during_call(const pattern& one) {
  return one.dst_access == access_mode::during_call && !one.mixed;
}

}  // namespace

chunk_span row_workspace::device_hints() {
  // The patterns' go in the spare room after the chunks, which spares copying a long list of those.
  chunk* next = set.chunks.room(set.patterns.size());
  for (const pattern& one : set.patterns) {
    *next++ = {pointer_to(one.dst.begin), pointer_to(one.src.begin), 1};
  }
  return {set.chunks.begin(), next};
}

void classify_rows(call& self, pattern_set& set) {
  classify_patterns(set, self.asked(), self.access(), self.pointers());
}

void copy_views(call& self, pattern_set& views) {
  // Everything is checked before anything is submitted.
  std::span<const step> contiguous;
  if (!views.chunks.empty()) {
    contiguous = plan_chunks(self, views.chunks.view(), views.chunk_names());
    self.result().chunks += views.chunks.size();
    self.result().bytes += self.buffers().chunk_classifier.bytes();
  }
  classify_rows(self, views);
  sort_patterns(views);
  if (self.asked().check) {
    check_rows(views, self.asked(), self.pointers());
  }
  for (const step& work : contiguous) {
    self.submit(work);
  }
  copy_patterns(self, views, views.patterns.view());
}

void set_indices(call& self, pattern_set& tensors, const cbx_indices& indices) {
  resolve_indices(indices, self.use() == planned_for::any_stream, tensors, self.pointers());
  if (tensors.indices.on_device) {
    need_kernel(self, "indices");
    need_reachable_tensors(tensors);
    if (indices.status != nullptr) {
      constexpr std::size_t size = sizeof *indices.status;
      need_reachable(indices.status, size, size, "indices: status", self.pointers());
      tensors.indices.lists.status = address_of(indices.status);
    }
  }
  if (self.asked().check) {
    check_rows(tensors, self.asked(), self.pointers());
  }
}

void copy_indexed(call& self, pattern_set& tensors, std::span<const cbx_event> events) {
  // Nothing can wait for an event before the call returns. So if all bytes have arrived by then,
  // the layers need not be kept apart.
  if (events.size() <= 1 || std::ranges::all_of(tensors.patterns, is_filled_during_call)) {
    sort_patterns(tensors);
    copy_patterns(self, tensors, tensors.patterns.view());
    for (std::size_t layer = 0; layer < events.size(); ++layer) {
      submit_event(self, events, layer);
    }
    return;
  }
  const std::size_t layer_size = tensors.items / events.size();
  sort_patterns(tensors, layer_size);
  if (copy_counting(self, tensors, events)) {
    return;
  }
  self.rules().kernel_surcharge = tuning::kernel_surcharge_with_events;
  std::span<const pattern> rest = tensors.patterns.view();
  for (std::size_t layer = 0; layer < events.size(); ++layer) {
    const auto end = std::ranges::find_if(
        rest, [&](const pattern& one) { return one.owner >= (layer + 1) * layer_size; });
    copy_patterns(self, tensors, {rest.begin(), end});
    rest = {end, rest.end()};
    submit_event(self, events, layer);
  }
}

void submit_rows(call& self, const step& work) {
  const std::size_t most = tuning::listed_rows + tuning::few_rows * work.rows.patterns.size();
  if (work.how != nullptr || (self.use() == planned_for::any_stream && work.count > most)) {
    self.submit(work);
    return;
  }
  buffer<chunk>& listed = self.buffers().listed_rows;
  const auto flush = [&] {
    submit_chunks(self, listed.view());
    listed.clear();
  };
  listed.clear();
  for (const pattern& one : work.rows.patterns) {
    for_rows(one.form, work.rows.set->axes_of(one), work.rows.indices().lists, 0, one.form.rows,
             [&](address dst, address src) {
               if (listed.size() == most) {
                 flush();
               }
               listed.push({pointer_to(dst), pointer_to(src), one.form.row_size});
             });
  }
  flush();
}

}  // namespace cbx::impl

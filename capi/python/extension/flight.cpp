#include "flight.hpp"

#include <algorithm>
#include <utility>

namespace cbx::python {

flight::queue* flight::queue_of(const place& where) {
  const auto found = std::ranges::find(queues_, where, &queue::where);
  return found != queues_.end() ? &*found : nullptr;
}

void flight::hold(const place& where, std::shared_ptr<event> end, nb::object arrays) {
  queue* own = queue_of(where);
  if (own == nullptr) {
    own = &queues_.emplace_back(queue{where, {}});
  }
  own->entries.push_back({std::move(end), std::move(arrays)});
  if (std::exchange(watcher_, watcher::needed) == watcher::resting) {
    try {
      call_python(wake_);
    } catch (const std::exception&) {
      watcher_ = watcher::resting;
      throw;
    }
  }
}

// Returns whether to go on. It never waits for another collector, since a finalizer that it sets
// off may call cbx. Instead it looks the queue up again whenever it has let go of the GIL.
bool flight::collect_first(const place& where) {
  queue* own = queue_of(where);
  if (own == nullptr) {
    return false;
  }
  const std::shared_ptr<event> end = own->entries.front().end;
  if (!end->has_passed()) {
    return false;
  }
  own = queue_of(where);
  if (own != nullptr && own->entries.front().end == end) {
    nb::object arrays = std::move(own->entries.front().arrays);
    own->entries.pop_front();
    queues_.remove_if([](const queue& each) { return each.entries.empty(); });
    drop(arrays);
  }
  return true;
}

void flight::collect() {
  std::vector<place> places;
  for (const queue& each : queues_) {
    places.push_back(each.where);
  }
  for (const place& where : places) {
    while (collect_first(where)) {
    }
  }
}

// The watcher asks after each look. Waking it costs the caller a system call, so it rests only when
// nothing was added since the look before.
bool flight::may_rest() {
  watcher_ = watcher_ == watcher::needed || !queues_.empty() ? watcher::looking : watcher::resting;
  return watcher_ == watcher::resting;
}

void flight::retry() {
  for (nb::callable& release : std::exchange(postponed_, {})) {
    if (!nb::cast<bool>(call_python(release))) {
      postponed_.push_back(std::move(release));
    }
  }
}

}  // namespace cbx::python

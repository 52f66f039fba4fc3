// Work in flight: keeps arrays until their stream has passed it. _flight.py has the watcher.
#pragma once

#include <list>
#include <memory>

#include "marks.hpp"

namespace cbx::python {

// The GIL guards it. Any thread may add or collect whenever another has let go of that.
class flight {
 public:
  // `wake()` is called when something is held and the watcher rests.
  explicit flight(nb::callable wake) : wake_(std::move(wake)) {}

  void hold(const place& where, std::shared_ptr<event> end, nb::object arrays);
  void collect();
  bool may_rest();

  // Takes a release that failed in a finalizer. `retry` calls each until it returns True.
  void postpone(nb::callable release) { postponed_.push_back(std::move(release)); }
  void retry();

 private:
  enum class watcher : std::uint8_t { resting, looking, needed };

  struct entry {
    std::shared_ptr<event> end;
    nb::object arrays;
  };

  struct queue {
    place where;
    std::list<entry> entries;
  };

  queue* queue_of(const place& where);
  bool collect_first(const place& where);

  nb::callable wake_;
  watcher watcher_ = watcher::resting;
  std::list<queue> queues_;
  std::list<nb::callable> postponed_;
};

}  // namespace cbx::python

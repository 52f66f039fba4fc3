// Places in streams: events, and the order that they impose.
#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "support.hpp"

namespace cbx::python {

// A stream. The handle of a default stream does not say whose it is, so the rest does.
struct place {
  place(address handle, int device);
  explicit place(nb::handle python_place);  // a Place of _streams.py

  bool operator==(const place& other) const;
  bool is_default() const;
  nb::tuple to_python() const { return nb::make_tuple(stream, device); }

  address stream;
  int device;
  std::thread::id thread;  // only of the per-thread stream
};

bool on_host_back_end();

int current_device();

// A context manager that makes the device current, or a null object if it is that already.
nb::object switch_to(int device);

// A default stream's handle, and a new event, belong to the current device.
template <class Step>
void on_device(int device, Step step) {
  const nb::object scope = switch_to(device);
  if (!scope) {
    return step();
  }
  const auto leave = [&] {
    call_python(scope.attr("__exit__"), nb::none(), nb::none(), nb::none());
  };
  call_python(scope.attr("__enter__"));
  try {
    step();
  } catch (const std::exception&) {
    leave();
    throw;
  }
  leave();
}

// This, and the methods of `event`, need the stream's device to be current.
bool is_capturing(address stream);

// A point in a stream. Destroying it lets go of the GIL.
class event {
 public:
  // The end of the work so far, or null if there is nothing to wait for: the stream is idle or
  // capturing.
  static std::shared_ptr<event> after(const place& stream);

  explicit event(cbx_event handle) : handle_(handle) {}
  event(const event&) = delete;
  event& operator=(const event&) = delete;
  ~event() { without_gil(cbx_event_destroy, handle_); }

  bool has_passed() const;
  void synchronize() const { call(cbx_event_sync, handle_); }
  // Makes later work in the stream wait for it. The caller does not wait.
  void hold_back(const place& stream) const {
    call(cbx_stream_wait_event, pointer(stream.stream), handle_);
  }

 private:
  cbx_event handle_;
};

// Makes later work in `then` wait for `first`, unless `then` is capturing: a capture cannot depend
// on work outside it. These two switch devices themselves.
void order(const event& first, const place& then);
void order(const place& first, const place& then);

// The last copy in each stream that some arrays, or a thread, took part in. The events belong to
// the flight, which destroys them once they have passed.
class marks {
 public:
  struct mark {
    place where;
    std::weak_ptr<event> end;
  };

  void add(const place& where, const std::shared_ptr<event>& end);

  // Those whose events are still there. A copy, since other threads may add while the GIL is free.
  std::vector<mark> pending() const;

  bool have_passed() const;
  void synchronize() const;
  void order_before(const place& then) const;

 private:
  std::vector<mark> marks_;
};

}  // namespace cbx::python

// Work in flight: keeps arrays until their stream has passed it. _flight.py has the watcher.
#include <list>
#include <map>
#include <utility>

#include "operands.hpp"

namespace cbx::python {
namespace {

// Leaves `event` null where there is nothing to wait for: the stream is idle or capturing.
cbx_status mark_stream(cbx_stream stream, cbx_event* event) {
  const cbx_status state = cbx_stream_query(stream);
  if (state != CBX_ERROR_NOT_READY) {
    return state == CBX_ERROR_UNSUPPORTED ? CBX_OK : state;
  }
  if (cbx_event_create(event) == CBX_OK) {
    if (cbx_event_record(*event, stream) == CBX_OK) {
      return CBX_OK;
    }
    cbx_event_destroy(*event);
  }
  // The stream is of a context that the thread cannot make events in.
  *event = nullptr;
  return cbx_stream_sync(stream);
}

cbx_event mark(address stream) {
  cbx_event event = nullptr;
  call(mark_stream, pointer(stream), &event);
  return event;
}

// A context that has failed runs nothing more. Its error is for the program's next call.
cbx_status destroy_if_passed(cbx_event event) {
  const cbx_status state = cbx_event_query(event);
  if (state != CBX_OK && state != CBX_ERROR_DRIVER) {
    return state;
  }
  cbx_event_destroy(event);
  return CBX_OK;
}

// Only the library's own errors have a status. Any other, such as a Ctrl-C, can follow the work.
bool may_have_queued(const nb::python_error& error) {
  const nb::str partial("partial");
  return nb::getattr(error.value(), "status", partial).equal(partial);
}

// False if the library cannot say, or runs on the host back end.
bool is_current_gpu(int device) {
  const gil_released released;
  std::int32_t current = on_host;
  std::uint32_t access = CBX_ACCESS_NONE;
  return cbx_device_current(&current) == CBX_OK && current == device &&
         cbx_can_use_space(CBX_EXECUTOR_HOST, CBX_SPACE_DEVICE, device, &access) == CBX_OK &&
         access == CBX_ACCESS_NONE;
}

// The GIL guards it. Others may add while the collector has let go of that, but never remove.
class flight {
 public:
  // `wake()` is called when something is held and the watcher rests.
  explicit flight(nb::callable wake) : wake_(std::move(wake)) {}

  // What `submit` of _submit.py comes to when the arrays have one current stream, on the current
  // device: `work(argument, stream)`, then `hold`. Otherwise does nothing, and gives None. After
  // other work has emptied the caches, the same steps in Python take 40 microseconds.
  nb::object try_at_home(nb::handle arrays, nb::handle work, nb::handle argument) {
    static PyObject* const current_handle = PyUnicode_InternFromString("current_handle");
    const operands::home* const home = nb::cast<const operands&>(arrays).lone_home();
    if (home == nullptr || !is_current_gpu(home->second)) {
      return nb::none();
    }
    const nb::object stream = call_python(nb::getattr(home->first, current_handle), home->second);
    const auto hold_arrays = [&] {
      hold(nb::cast<address>(stream), home->second, nb::make_tuple(arrays), nb::none());
    };
    nb::object report;
    try {
      report = call_python(work, argument, stream);
    } catch (const nb::python_error& error) {
      if (may_have_queued(error)) {
        hold_arrays();
      }
      throw;
    }
    hold_arrays();
    return report;
  }

  void hold(address stream, int device, const nb::tuple& groups, nb::object keeps) {
    cbx_event event = mark(stream);
    collect();
    if (event == nullptr) {
      return;
    }
    // Last, since the collector destroys the event.
    const auto queue = [&] {
      queues_[{stream, device}].push_back({event, groups, std::move(keeps)});
      if (std::exchange(watcher_, watcher::needed) == watcher::resting) {
        wake();
      }
    };
    try {
      for (const nb::handle group : groups) {
        if (!nb::cast<operands&>(group).hold_storages(event)) {
          without_gil(cbx_event_destroy, event);
          return;
        }
      }
    } catch (...) {
      queue();
      throw;
    }
    queue();
  }

  // It never waits for another collector, since a finalizer that it sets off may call cbx.
  void collect() {
    if (std::exchange(collecting_, true)) {
      return;
    }
    std::list<entry> passed;
    for (auto each = queues_.begin(); each != queues_.end();) {
      std::list<entry>& queue = each->second;
      while (!queue.empty() && without_gil(destroy_if_passed, queue.front().event) == CBX_OK) {
        passed.splice(passed.end(), queue, queue.begin());
      }
      each = queue.empty() ? queues_.erase(each) : std::next(each);
    }
    collecting_ = false;
    // Only now, since finalizers may take long.
    for (entry& one : passed) {
      drop(one.groups);
      drop(one.keeps);
    }
  }

  // The watcher asks after each look. Waking it costs the caller a system call, so it rests only
  // when nothing was added since the look before.
  bool may_rest() {
    watcher_ =
        watcher_ == watcher::needed || !queues_.empty() ? watcher::looking : watcher::resting;
    return watcher_ == watcher::resting;
  }

 private:
  enum class watcher : std::uint8_t { resting, looking, needed };

  struct entry {
    cbx_event event;
    nb::object groups;
    nb::object keeps;
  };

  void wake() {
    try {
      call_python(wake_);
    } catch (...) {
      watcher_ = watcher::resting;
      throw;
    }
  }

  nb::callable wake_;
  watcher watcher_ = watcher::resting;
  std::map<std::pair<address, int>, std::list<entry>> queues_;
  bool collecting_ = false;
};

}  // namespace

void bind_flight(nb::module_& module) {
  module.def("stream_mark", [](address stream) { return address_of(mark(stream)); });
  nb::class_<flight>(module, "Flight")
      .def(nb::init<nb::callable>())
      .def("try_at_home", &flight::try_at_home)
      .def("hold", &flight::hold, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("collect", &flight::collect)
      .def("may_rest", &flight::may_rest);
}

}  // namespace cbx::python

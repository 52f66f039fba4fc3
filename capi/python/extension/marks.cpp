#include "marks.hpp"

#include <algorithm>
#include <iterator>

namespace cbx::python {
namespace {

// CUDA's handles. Zero also means the legacy stream.
constexpr address legacy_stream = 1;
constexpr address per_thread_stream = 2;

cbx_status mark_stream(cbx_stream stream, cbx_event* made) {
  const cbx_status state = cbx_stream_query(stream);
  if (state != CBX_ERROR_NOT_READY) {
    return state == CBX_ERROR_UNSUPPORTED ? CBX_OK : state;
  }
  if (cbx_event_create(made) == CBX_OK) {
    if (cbx_event_record(*made, stream) == CBX_OK) {
      return CBX_OK;
    }
    cbx_event_destroy(*made);
  }
  // The stream is of a context that the thread cannot make events in.
  *made = nullptr;
  return cbx_stream_sync(stream);
}

}  // namespace

place::place(address handle, int device)
    : stream(handle),
      device(device),
      thread(handle == per_thread_stream ? std::this_thread::get_id() : std::thread::id()) {}

place::place(nb::handle python_place)
    : place(nb::cast<address>(python_place[0]), nb::cast<int>(python_place[1])) {}

bool place::operator==(const place& other) const {
  return std::max(stream, legacy_stream) == std::max(other.stream, legacy_stream) &&
         device == other.device && thread == other.thread;
}

bool place::is_default() const { return stream <= per_thread_stream; }

// Unlike the capabilities, this starts no context and loads nothing.
bool on_host_back_end() {
  static int known = -1;  // not a guarded static: the question lets go of the GIL
  if (known < 0) {
    std::uint32_t access = CBX_ACCESS_NONE;
    call(cbx_can_use_space, CBX_EXECUTOR_HOST, std::uint32_t{CBX_SPACE_DEVICE}, 0, &access);
    known = access != CBX_ACCESS_NONE ? 1 : 0;
  }
  return known != 0;
}

// It keeps the GIL, since it reads only the thread's own state.
int current_device() {
  std::int32_t current = 0;
  check(cbx_device_current(&current));
  return current;
}

nb::object switch_to(int device) {
  return current_device() == device
             ? nb::object()
             : call_python(import_module("cbx._devices").attr("on_device"), device);
}

bool is_capturing(address stream) {
  return without_gil(cbx_stream_query, pointer(stream)) == CBX_ERROR_UNSUPPORTED;
}

std::shared_ptr<event> event::after(const place& stream) {
  cbx_event made = nullptr;
  call(mark_stream, pointer(stream.stream), &made);
  return made != nullptr ? std::make_shared<event>(made) : nullptr;
}

// A context that has failed runs nothing more. Its error is for the program's next call.
bool event::has_passed() const {
  const cbx_status state = without_gil(cbx_event_query, handle_);
  return state == CBX_OK || state == CBX_ERROR_DRIVER;
}

void order(const event& first, const place& then) {
  on_device(then.device, [&] {
    if (!is_capturing(then.stream)) {
      first.hold_back(then);
    }
  });
}

void order(const place& first, const place& then) {
  if (first == then) {
    return;
  }
  std::shared_ptr<event> end;
  on_device(first.device, [&] { end = event::after(first); });
  if (end) {
    order(*end, then);
  }
}

void marks::add(const place& where, const std::shared_ptr<event>& end) {
  std::erase_if(marks_, [&](const mark& old) { return old.end.expired() || old.where == where; });
  marks_.push_back({where, end});
}

std::vector<marks::mark> marks::pending() const {
  std::vector<mark> found;
  std::ranges::copy_if(marks_, std::back_inserter(found),
                       [](const mark& each) { return !each.end.expired(); });
  return found;
}

bool marks::have_passed() const {
  return std::ranges::all_of(pending(), [](const mark& each) {
    const auto end = each.end.lock();
    return !end || end->has_passed();
  });
}

void marks::synchronize() const {
  for (const mark& each : pending()) {
    if (const auto end = each.end.lock()) {
      end->synchronize();
    }
  }
}

void marks::order_before(const place& then) const {
  for (const mark& each : pending()) {
    if (const auto end = each.end.lock(); end && each.where != then) {
      order(*end, then);
    }
  }
}

}  // namespace cbx::python

// Chooses the stream for some arrays, and queues work on them there, in order with every other
// stream that may use them. All calls that queue work come through `submit`.
#include <algorithm>
#include <optional>

#include "flight.hpp"
#include "operands.hpp"

namespace cbx::python {
namespace {

using groups = std::vector<operands*>;

// The copies that this thread made without naming a stream, which `cbx.synchronize()` waits for.
thread_local marks unnamed_copies;

groups groups_of(const nb::tuple& given) {
  groups all;
  for (const nb::handle group : given) {
    all.push_back(&nb::cast<operands&>(group));
    all.back()->check_reachable();
    all.back()->verify();
  }
  return all;
}

std::vector<operands::home> homes_of(const groups& all) {
  std::vector<operands::home> homes;
  for (const operands* group : all) {
    homes.insert(homes.end(), group->homes().begin(), group->homes().end());
  }
  return homes;
}

place current_place(nb::handle framework, int device) {
  return {nb::cast<address>(call_python(attribute<"current_handle">(framework), device)), device};
}

// The Framework of torch or CuPy, or None if the program has not imported it.
template <literal Name>
nb::handle loaded_framework() {
  static std::pair<nb::handle, nb::handle> known;  // A Framework is never freed, nor its module.
  PyObject* const module = PyDict_GetItem(PyImport_GetModuleDict(), interned<Name>().ptr());
  if (module == nullptr) {
    return nb::none();
  }
  if (!known.first.is(module)) {
    const nb::object found = call_python(from_readers("loaded_framework"), interned<Name>());
    if (found.is_none()) {
      return nb::none();
    }
    known = {module, found};
  }
  return known.second;
}

struct choice {
  place where;
  nb::handle framework = nb::none();  // whose current stream it is
};

// docs/python.md gives these rules under "Which stream".
choice choose(const groups& all, nb::handle stream) {
  const std::vector<operands::home> homes = homes_of(all);
  const auto first = std::ranges::find_if(homes, [](auto each) { return each.device != on_host; });
  int device = first != homes.end() ? first->device : on_host;
  if (!stream.is_none()) {
    return {place(call_python(from_readers("place_of"), stream, device))};
  }
  for (const auto& [framework, own_device] : homes) {
    if (!framework.is_none() && own_device != on_host) {
      return {current_place(framework, own_device), framework};
    }
  }
  for (const auto& [framework, own_device] : homes) {
    if (!framework.is_none() && nb::cast<bool>(call_method<"is_started">(framework))) {
      device = device != on_host ? device : nb::cast<int>(call_method<"current_device">(framework));
      return {current_place(framework, device), framework};
    }
  }
  return {{0, device != on_host ? device : current_device()}};
}

// The other streams that may have work on the arrays, before the copy or after it.
//
// A framework's current stream counts wherever the framework may use one of the arrays. If the
// program has made it other than the default, it counts in any case, since a view of another
// framework's array cannot be detected. To join default streams on the same suspicion would keep a
// copy in a side stream from overlapping compute, merely because both frameworks are imported.
std::vector<place> other_places(const groups& all, const choice& chosen) {
  const place& here = chosen.where;
  std::vector<place> others;
  const auto is_new = [&](const place& other) {
    return other != here && std::ranges::find(others, other) == others.end();
  };
  std::vector<int> devices{here.device};
  for (const auto& [framework, device] : homes_of(all)) {
    if (device != on_host && std::ranges::find(devices, device) == devices.end()) {
      devices.push_back(device);
    }
  }
  const int current = current_device();
  for (const nb::handle framework : {loaded_framework<"torch">(), loaded_framework<"cupy">()}) {
    const bool is_chosen = framework.is(chosen.framework);
    if (framework.is_none() ||
        (!is_chosen && !nb::cast<bool>(call_method<"is_started">(framework)))) {
      continue;
    }
    const auto has_pinned_memory = [&] {
      return std::ranges::any_of(
          all, [&](operands* group) { return group->has_pinned_memory_for(framework); });
    };
    for (const int device : std::span(devices).subspan(is_chosen ? 1 : 0)) {
      const auto may_use = [&](operands* group) {
        return group->may_be_used_by(framework, device);
      };
      if (const place other = current_place(framework, device);
          is_new(other) &&
          (!other.is_default() || std::ranges::any_of(all, may_use) || has_pinned_memory())) {
        others.push_back(other);
      }
    }
    // Pinned memory belongs to no device. A device that has no context yet must not be given one.
    if (std::ranges::find(devices, current) == devices.end() && has_pinned_memory() &&
        nb::cast<bool>(call_python(from_readers("has_current_context")))) {
      if (const place other = current_place(framework, current); is_new(other)) {
        others.push_back(other);
      }
    }
  }
  for (const operands* group : all) {
    for (const usage* shared : group->usages()) {
      if (!shared->home.is_none() && is_new(place(shared->home))) {
        others.emplace_back(shared->home);
      }
    }
  }
  return others;
}

// Only the library's own errors have a status. Any other, such as a Ctrl-C, can follow the work.
bool may_have_queued(const nb::python_error& error) {
  const nb::str partial("partial");
  return nb::getattr(error.value(), "status", partial).equal(partial);
}

class submission {
 public:
  // `home`, unless None, is the Place to use if `stream` is None.
  submission(flight& held, const nb::tuple& arrays, nb::handle stream, nb::handle home)
      : held_(held),
        arrays_(arrays),
        groups_(groups_of(arrays)),
        named_(!stream.is_none()),
        chosen_(named_ || home.is_none() ? choose(groups_, stream) : choice{place(home)}) {}

  // With `finishes`, a copy that has no device memory in it is finished on return.
  nb::object run(nb::handle work, nb::handle argument, bool finishes) {
    const auto homes = homes_of(groups_);
    finishes = finishes && !homes.empty() &&
               std::ranges::all_of(homes, [](auto each) { return each.device == on_host; });
    if (!named_ && !on_host_back_end()) {
      others_ = other_places(groups_, chosen_);
    }
    nb::object result;
    on_device(here_.device, [&] {
      if (finishes && capturing()) {
        throw failure(CBX_ERROR_UNSUPPORTED,
                      "a copy with no device memory in it is finished on return, so it cannot be "
                      "captured",
                      no_item);
      }
      await_earlier_work();
      try {
        result = call_python(work, argument, here_.stream);
      } catch (const nb::python_error& error) {
        if (may_have_queued(error)) {
          announce();
        }
        throw;
      }
      if (finishes) {
        call(cbx_stream_sync, pointer(here_.stream));
      } else {
        announce();
      }
    });
    return result;
  }

 private:
  // Most calls have no need to ask.
  bool capturing() {
    if (!capturing_) {
      capturing_ = is_capturing(here_.stream);
    }
    return *capturing_;
  }

  // A capture cannot depend on work outside it, so there all this is the caller's task.
  void await_earlier_work() {
    if (!others_.empty() && capturing()) {
      others_.clear();
    }
    for (const place& other : others_) {
      order(other, here_);
    }
    for (operands* group : groups_) {
      if (group->has_producers() && !capturing()) {
        group->await_producers(here_);
      }
      for (const usage* shared : named_ ? std::vector<usage*>() : group->usages()) {
        shared->copies.order_before(here_);
      }
    }
    for (operands* group : groups_) {
      group->await_system_memory(here_.stream);
    }
  }

  // Tells all who must wait for the work, and holds the arrays for it.
  void announce() {
    if (const std::shared_ptr<event> end = event::after(here_)) {
      for (operands* group : groups_) {
        group->note_copy(here_, end);
      }
      if (!named_) {
        unnamed_copies.add(here_, end);
      }
      held_.hold(here_, end, arrays_);
      for (const place& other : others_) {
        order(*end, other);
      }
    }
  }

  flight& held_;
  const nb::tuple& arrays_;
  groups groups_;
  bool named_;
  choice chosen_;
  const place& here_ = chosen_.where;
  std::vector<place> others_;
  std::optional<bool> capturing_;
};

nb::object submit(flight& held, const nb::tuple& arrays, nb::handle stream, nb::handle work,
                  nb::handle argument, bool finishes, nb::handle home) {
  held.retry();
  nb::object result = submission(held, arrays, stream, home).run(work, argument, finishes);
  held.collect();
  return result;
}

}  // namespace

bool are_default_streams_current(int device) {
  const nb::handle cupy = loaded_framework<"cupy">();
  const place legacy(0, device);
  return current_place(loaded_framework<"torch">(), device) == legacy &&
         (cupy.is_none() || !nb::cast<bool>(call_method<"is_started">(cupy)) ||
          current_place(cupy, device) == legacy);
}

void bind_submit(nb::module_& module) {
  using namespace nb::literals;
  module.def("on_host_back_end", on_host_back_end);
  module.def("order_places",
             [](nb::handle first, nb::handle then) { order(place(first), place(then)); });
  module.def("await_unnamed_copies", [] { unnamed_copies.synchronize(); });
  module.def(
      "choose_place",
      [](const nb::tuple& arrays, nb::handle stream) {
        const auto [where, framework] = choose(groups_of(arrays), stream);
        return nb::make_tuple(where.stream, where.device, framework);
      },
      nb::arg(), nb::arg().none());
  nb::class_<flight>(module, "Flight")
      .def(nb::init<nb::callable>())
      .def("submit", submit, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
           "finishes"_a = true, "home"_a = nb::none())
      .def("collect", &flight::collect)
      .def("may_rest", &flight::may_rest)
      .def("postpone", &flight::postpone)
      .def("retry", &flight::retry);
}

}  // namespace cbx::python

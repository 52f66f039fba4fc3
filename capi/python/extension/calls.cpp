// The library's calls that take no list of arrays, each as thinly as it can be bound.
#include <type_traits>
#include <vector>

#include "support.hpp"

namespace cbx::python {
namespace {

template <class T>
using in_python = std::conditional_t<std::is_pointer_v<T>, address, T>;

template <class T>
T from_python(in_python<T> value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<T>(value);
  } else {
    return value;
  }
}

// Binds a function that has no output.
template <class... Parameters>
void bind_plain(nb::module_& module, const char* name, cbx_status (*function)(Parameters...)) {
  module.def(name, [function](in_python<Parameters>... arguments) {
    call(function, from_python<Parameters>(arguments)...);
  });
}

// Calls a function whose last parameter is its output.
template <class Output, class Function, class... Arguments>
Output fetch(Function function, Arguments... arguments) {
  Output output{};
  if constexpr (std::is_class_v<Output>) {
    output = sized<Output>();
  }
  call(function, arguments..., &output);
  return output;
}

bool is_done(cbx_status status) {
  if (status != CBX_ERROR_NOT_READY) {
    check(status);
  }
  return status == CBX_OK;
}

void bind_streams(nb::module_& module) {
  module.def("stream_create", [] { return address_of(fetch<cbx_stream>(cbx_stream_create)); });
  module.def("stream_done", [](address stream) {
    return is_done(without_gil(cbx_stream_query, pointer(stream)));
  });
  module.def("stream_device",
             [](address stream) { return fetch<int32_t>(cbx_stream_device, pointer(stream)); });
  bind_plain(module, "stream_sync", cbx_stream_sync);
  bind_plain(module, "stream_destroy", cbx_stream_destroy);
  bind_plain(module, "stream_wait_event", cbx_stream_wait_event);
  module.def("event_create", [] { return address_of(fetch<cbx_event>(cbx_event_create)); });
  module.def("event_done",
             [](address event) { return is_done(without_gil(cbx_event_query, pointer(event))); });
  bind_plain(module, "event_record", cbx_event_record);
  bind_plain(module, "event_sync", cbx_event_sync);
  bind_plain(module, "event_destroy", cbx_event_destroy);
  bind_plain(module, "warm_up", cbx_warm_up);
}

void bind_memory(nb::module_& module) {
  module.def("alloc", [](size_t size, uint32_t space) {
    return address_of(fetch<void*>(cbx_alloc, size, space));
  });
  module.def("pointer_space", [](address at) {
    uint32_t space = 0;
    const auto device = fetch<int32_t>(cbx_pointer_space, pointer(at), &space);
    return nb::make_tuple(space, device);
  });
  module.def("can_use", [](int32_t executor, address at) {
    return fetch<uint32_t>(cbx_can_use, executor, pointer(at));
  });
  module.def("can_use_space", [](int32_t executor, uint32_t space, int32_t device) {
    return fetch<uint32_t>(cbx_can_use_space, executor, space, device);
  });
  bind_plain(module, "free", cbx_free);
  bind_plain(module, "host_register", cbx_host_register);
  bind_plain(module, "host_unregister", cbx_host_unregister);
  bind_plain(module, "trim", cbx_trim);
}

// Structs go to Python as tuples of their fields, in the header's order.
void bind_information(nb::module_& module) {
  module.def("version", cbx_version);
  module.def("device_count", [] { return fetch<int32_t>(cbx_device_count); });
  module.def("device_current", [] { return fetch<int32_t>(cbx_device_current); });
  module.def("device_capabilities", [](int32_t device) {
    const auto is = fetch<cbx_capabilities>(cbx_device_capabilities, device);
    return nb::make_tuple(is.backend, is.driver_version, is.routes, is.compute_capability,
                          is.multiprocessors, is.numa_node, is.memory_bytes, nb::str(is.name),
                          nb::str(is.why_no_batch), nb::str(is.why_no_kernel));
  });
  module.def("counters_get", [] {
    const auto is = fetch<cbx_counters>(cbx_counters_get);
    return nb::make_tuple(is.calls, is.failed_calls, is.chunks, is.bytes, is.transfers,
                          is.batch_calls, is.kernel_launches, is.runs, is.coalesced_chunks,
                          is.staged_bytes, is.staging_waits, is.staging_bytes, is.graph_bytes,
                          is.scratch_bytes);
  });
  module.def("setting_name", cbx_setting_name);
  module.def("setting_get", [](const char* name) {
    const auto is = fetch<cbx_setting>(cbx_setting_get, name);
    return nb::make_tuple(is.origin, is.per_device != 0, is.name, is.default_value, is.help,
                          nb::str(is.value));
  });
  module.def("setting_set",
             [](const char* name, const char* value) { call(cbx_setting_set, name, value); });
  module.def("setting_reset", [](const char* name) { call(cbx_setting_set, name, nullptr); });
}

// Takes (address, size, alignment, kind, mode) for each variable.
nb::tuple map_variables(const nb::list& packed, bool with_table, const nb::tuple& options,
                        address stream) {
  std::vector<cbx_variable> variables;
  for (const nb::handle fields : packed) {
    variables.push_back({pointer(nb::cast<address>(fields[0])), nb::cast<size_t>(fields[1]),
                         nb::cast<uint32_t>(fields[2]), nb::cast<uint16_t>(fields[3]),
                         nb::cast<uint16_t>(fields[4])});
  }
  request asked(options);
  std::vector<void*> places(variables.size());
  void* table = nullptr;
  cbx_mapping* made = nullptr;
  const nb::object report = asked.finish(
      without_gil(cbx_map, variables.data(), variables.size(), asked.options(), pointer(stream),
                  places.data(), with_table ? &table : nullptr, &made));
  nb::list addresses;
  for (void* place : places) {
    addresses.append(address_of(place));
  }
  return nb::make_tuple(address_of(made), addresses, address_of(table), report);
}

void bind_mapping(nb::module_& module) {
  module.def("map", map_variables);
  module.def("mapping_update", [](address mapping, uint32_t direction, const nb::list& chosen,
                                  const nb::tuple& options, address stream) {
    std::vector<size_t> indices;
    for (const nb::handle index : chosen) {
      indices.push_back(nb::cast<size_t>(index));
    }
    request asked(options);
    return asked.finish(without_gil(cbx_mapping_update, pointer<cbx_mapping>(mapping), direction,
                                    indices.data(), indices.size(), asked.options(),
                                    pointer(stream)));
  });
  module.def("unmap", [](address mapping, const nb::tuple& options, address stream) {
    request asked(options);
    return asked.finish(
        without_gil(cbx_unmap, pointer<cbx_mapping>(mapping), asked.options(), pointer(stream)));
  });
  bind_plain(module, "mapping_discard", cbx_mapping_discard);
}

template <class Payload>
nb::bytes payload_of(const Payload& payload) {
  return nb::bytes(&payload, sizeof payload);
}

// None if there is no result and `timeout_us` is zero.
nb::object take_result(address ring, int64_t timeout_us) {
  cbx_ring_result result{};
  std::vector<char> data(CBX_RING_SHORT);
  for (;;) {
    const cbx_status status =
        timeout_us == 0
            ? without_gil(cbx_ring_poll, pointer<cbx_ring>(ring), &result, data.data(), data.size())
            : without_gil(cbx_ring_wait, pointer<cbx_ring>(ring), &result, data.data(), data.size(),
                          timeout_us);
    if (status == CBX_ERROR_INVALID_ARGUMENT && result.size > data.size()) {
      data.resize(result.size);
    } else if (is_done(status)) {
      return nb::make_tuple(result.ticket, result.outcome, nb::bytes(data.data(), result.size));
    } else {
      return nb::none();
    }
  }
}

void bind_ring(nb::module_& module) {
  module.def("ring_create", [](uint32_t capacity, uint32_t max_size, uint32_t buffer_size,
                               uint32_t threads, int64_t idle_us) {
    auto options = sized<cbx_ring_options>();
    options.capacity = capacity;
    options.max_size = max_size;
    options.buffer_size = buffer_size;
    options.threads = threads;
    options.idle_us = idle_us;
    return address_of(fetch<cbx_ring*>(cbx_ring_create, &options));
  });
  module.def("ring_push", [](address ring, uint32_t opcode, const nb::bytes& payload,
                             uint32_t flags, uint32_t threads, uint32_t room, int64_t timeout_us) {
    const cbx_ring_command command{payload.data(), payload.size(), opcode, flags, threads, room};
    return fetch<uint64_t>(cbx_ring_push, pointer<cbx_ring>(ring), &command, size_t{1}, timeout_us);
  });
  module.def("ring_copy_payload", [](address dst, address src, size_t size) {
    return payload_of(cbx_chunk{pointer(dst), pointer(src), size});
  });
  module.def("ring_fill_payload", [](address dst, uint64_t pattern, size_t size) {
    return payload_of(cbx_ring_fill{pointer(dst), pattern, size});
  });
  module.def("ring_take", take_result);
  module.def("ring_get_info", [](address ring) {
    const auto is = fetch<cbx_ring_info>(cbx_ring_get_info, pointer<cbx_ring>(ring));
    return nb::make_tuple(is.state, is.capacity, is.max_size, is.buffer_size, is.threads,
                          is.idle_us, is.pushed, is.completed, is.results_owed, is.silent_failures,
                          is.launches);
  });
  bind_plain(module, "ring_drain", cbx_ring_drain);
  bind_plain(module, "ring_pause", cbx_ring_pause);
  bind_plain(module, "ring_resume", cbx_ring_resume);
  bind_plain(module, "ring_stop", cbx_ring_stop);
  bind_plain(module, "ring_destroy", cbx_ring_destroy);
}

void set_error(const failure& cause) {
  try {
    const nb::object item = cause.item == no_item ? nb::none() : nb::cast(cause.item);
    const nb::object error = call_python(import_module("cbx._errors").attr("error_for"),
                                         cause.status, cause.what(), item);
    PyErr_SetObject(error.type().ptr(), error.ptr());
  } catch (nb::python_error& other) {
    // A Ctrl-C that came during the call is raised by the first Python code after it.
    other.restore();
  }
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const failure& cause) {
    set_error(cause);
  }
}

}  // namespace
}  // namespace cbx::python

NB_MODULE(_core, module) {
  using namespace cbx::python;
  // Memory that copies may still be using is leaked on purpose at exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.def("never_free", [](nb::handle object) { object.inc_ref(); });
  module.attr("header_version") = CBX_VERSION;
  bind_operands(module);
  bind_copies(module);
  bind_reports(module);
  bind_submit(module);
  bind_nest(module);
  bind_few_pinned(module);
  bind_streams(module);
  bind_memory(module);
  bind_information(module);
  bind_mapping(module);
  bind_ring(module);
}

#include "operands.hpp"

#include <algorithm>

namespace cbx::python {
namespace {

// Calls the type's descriptor itself where it can, since the search for it takes as long again.
bool requires_grad(nb::handle descriptor, nb::handle tensor) {
  PyTypeObject* const kind = Py_TYPE(descriptor.ptr());
  const auto get = reinterpret_cast<descrgetfunc>(PyType_GetSlot(kind, Py_tp_descr_get));
  const nb::object value = get != nullptr && PyType_GetSlot(kind, Py_tp_descr_set) != nullptr
                               ? checked(get(descriptor.ptr(), tensor.ptr(), tensor.type().ptr()))
                               : nb::getattr(tensor, "requires_grad");
  return value.is(nb::handle(Py_True));
}

// Raises an error that says why, if the tensor's memory does not simply hold its values.
void inspect(nb::handle framework, nb::handle tensor) {
  call_python(framework.attr("inspect"), tensor);
}

// The kind of a tensor shows in its dispatch keys, so each set of them is inspected once.
void inspect_by_keys(nb::handle framework, nb::handle tensor) {
  static auto& ordinary = *new std::vector<std::uint64_t>;
  const std::uint64_t keys = torch_records::keys_of(tensor);
  if (std::ranges::find(ordinary, keys) == ordinary.end()) {
    inspect(framework, tensor);
    ordinary.push_back(keys);
  }
}

// Asked only once a tensor is on a GPU, when the allocator can no longer be changed.
bool has_caching_allocator(nb::handle framework) {
  static std::pair<nb::handle, bool> known;  // a Framework is never freed
  if (!known.first.is(framework)) {
    known = {framework, nb::cast<bool>(call_method<"has_caching_allocator">(framework))};
  }
  return known.second;
}

struct torch_storage {
  range memory;
  bool resizable;  // so torch allocated it. Memory that it was lent cannot be resized.
};

torch_storage ask_for_storage(nb::handle tensor) {
  const nb::object storage = storage_of(tensor);
  // Before torch 2.3 it cannot be asked.
  const nb::object resizable = nb::getattr(storage, interned<"resizable">(), nb::none());
  return {memory_of(storage), !resizable.is_none() && nb::cast<bool>(call_python(resizable))};
}

torch_storage read_storage_record(nb::handle tensor) {
  const address record = torch_records::storage_of(tensor);
  return record == 0 || torch_records::is_guarded(record)
             ? ask_for_storage(tensor)
             : torch_storage{torch_records::memory_of(record), torch_records::is_resizable(record)};
}

}  // namespace

nb::object storage_of(nb::handle tensor) { return call_method<"untyped_storage">(tensor); }

range memory_of(nb::handle storage) {
  return {nb::cast<address>(call_method<"data_ptr">(storage)),
          nb::cast<std::size_t>(call_method<"nbytes">(storage))};
}

layout operands::add(nb::handle array, label called, bool written) {
  layout found;
  item& held = items_.emplace_back();
  held.called = called;
  held.written = written;
  try {
    for_array(called, [&] { read(array, held, found); });
  } catch (const std::exception&) {
    held.release();
    items_.pop_back();
    throw;
  }
  if (written && found.read_only) {
    refuse(called.text() + " is read-only", called.item);
  }
  return found;
}

void operands::add_usage(nb::handle shared, label called, int device) {
  // The views of one array mostly come together, or alternate with those of one other.
  const auto recent = usages_.end() - std::min<std::ptrdiff_t>(std::ssize(usages_), 2);
  if (std::none_of(recent, usages_.end(), [&](const used& old) { return old.object.is(shared); })) {
    usages_.push_back({nb::borrow(shared), &nb::cast<usage&>(shared), called, device});
  }
}

operands::reader& operands::reader_of(nb::handle array) {
  const nb::handle type = array.type();
  for (reader& known : readers_) {
    if (known.type.is(type)) {
      return known;
    }
  }
  const auto fields = nb::cast<nb::tuple>(call_python(from_readers("reader_for"), type));
  const nb::object grad_enabled = fields[10];
  return readers_.emplace_front(
      reader{nb::borrow(type), fields[0], fields[1], fields[2], fields[3], exchange_of(fields[4]),
             nb::cast<bool>(fields[5]), nb::cast<bool>(fields[6]), nb::cast<bool>(fields[7]),
             nb::cast<bool>(fields[8]), nb::cast<bool>(fields[9]),
             nb::cast<bool>(call_python(grad_enabled)) ? nb::getattr(type, "requires_grad")
                                                       : nb::object()});
}

void operands::read(nb::handle array, item& held, layout& out) {
  reader& how = reader_of(array);
  if (!how.unwrap.is_none()) {
    if (const nb::object inner = call_python(how.unwrap, array); !inner.is(array)) {
      return read(inner, held, out);
    }
  }
  held.how = &how;
  held.array = nb::borrow(array);
  if (how.tries_buffer && PyObject_CheckBuffer(array.ptr()) != 0) {
    auto buffer = std::make_unique<Py_buffer>();
    if (or_hang([&] { return PyObject_GetBuffer(array.ptr(), buffer.get(), PyBUF_RECORDS_RO); }) ==
        0) {
      held.buffer.reset(buffer.release());
    } else {
      // A device array, or a type that has no format: the other protocols may still serve.
      PyErr_Clear();
    }
  }
  if (held.buffer) {
    read_buffer(array, *held.buffer, held.written, out);
  } else if (how.is_torch) {
    read_torch(array, how, held, out);
  } else if (how.is_cupy) {
    read_cupy(array, how, held, out);
  } else {
    read_description(array, how, held, out);
  }
  held.bytes = out.extent();
  held.device = out.device;
  held.plain = out.plain;
  held.awaited = !how.order.is_none() && (!held.buffer || how.orders_buffers);
  note_item(held);
}

void operands::take(operands& other, std::size_t position, label called) {
  item& held = items_.emplace_back(std::move(other.items_[position]));
  held.called = called;
  held.written = false;
  note_item(held);
}

void operands::note_item(const item& held) {
  const reader& how = *held.how;
  if (held.description && nb::isinstance<nb::tuple>(held.description)) {
    const nb::handle shared = item_of(nb::borrow<nb::tuple>(held.description), 8);
    if (nb::isinstance<usage>(shared)) {
      add_usage(shared, held.called, held.device);
    }
  }
  has_producers_ = has_producers_ || held.awaited;
  if (held.device != on_host) {
    has_foreign_device_memory_ =
        has_foreign_device_memory_ || !how.framework.is_none() || !how.order.is_none();
    has_unknown_device_memory_ = has_unknown_device_memory_ || !held.plain;
    if (!held.own && std::ranges::find(stray_devices_, held.device) == stray_devices_.end()) {
      stray_devices_.push_back(held.device);
    }
  }
  if (std::ranges::none_of(homes_, [&](const home& each) {
        return each.framework.is(how.framework) && each.device == held.device;
      })) {
    homes_.push_back({how.framework, held.device});
  }
}

// The description is a DLPack capsule, or a Description of _layout.py.
void operands::read_description(nb::handle array, const reader& how, item& held, layout& out) {
  held.description = call_python(how.describe, array, held.written);
  if (nb::isinstance<nb::capsule>(held.description)) {
    return read_capsule(nb::borrow<nb::capsule>(held.description), out);
  }
  const auto fields = nb::cast<nb::tuple>(held.description);
  read_fields(fields, out);
  out.plain = nb::cast<bool>(item_of(fields, 7));
}

// Its attributes are quicker than either of its protocols, and they serve every type and stride.
void operands::read_cupy(nb::handle array, reader& how, item& held, layout& out) {
  const nb::object data = attribute<"data">(array);
  const nb::object dtype = attribute<"dtype">(array);
  if (!dtype.is(how.last_dtype)) {
    const nb::object answer = call_python(how.describe, array, held.written);
    how.last_name = answer[0];
    how.last_size = nb::cast<std::size_t>(attribute<"itemsize">(dtype));
    out.read_only = nb::cast<bool>(answer[1]);
    // Whether a record may be written depends on the array too.
    how.last_dtype = attribute<"names">(dtype).is_none() ? dtype : nb::object();
  }
  out.type = how.last_name;
  out.data = pointer<std::byte>(nb::cast<address>(attribute<"ptr">(data)));
  out.element_size = how.last_size;
  out.device = std::max(nb::cast<int>(attribute<"device_id">(data)), 0);
  // Each of these tuples takes as long to make as several other attributes.
  const bool c_order =
      nb::getattr(array, interned<"_c_contiguous">(), nb::none()).is(nb::handle(Py_True));
  read_dimensions(attribute<"shape">(array), c_order ? nb::none() : attribute<"strides">(array),
                  out);

  const nb::handle memory = held.description = attribute<"mem">(data);
  held.block = {nb::cast<address>(attribute<"ptr">(memory)),
                nb::cast<std::size_t>(attribute<"size">(memory))};
  if (held.block.begin == 0 && out.size != 0) {
    refuse("its memory has been freed");
  }
  // A pool says what its blocks were cut from. The others are managed, system or borrowed memory.
  nb::object kind = nb::getattr(memory, interned<"identity">(), nb::none());
  kind = kind.is_none() ? attribute<"__name__">(memory.type()) : kind;
  held.own = kind.equal(interned<"Memory">()) || kind.equal(interned<"MemoryAsync">());
  out.plain = held.own && held.block.holds(out.extent());
}

void operands::read_torch(nb::handle tensor, const reader& how, item& held, layout& out) {
  torch_storage storage{};
  try {
    if (how.exchange != nullptr) {
      read_by_exchange(*how.exchange, tensor, out);
    } else {
      read_fields(nb::cast<nb::tuple>(call_python(how.describe, tensor, held.written)), out);
    }
    storage = how.known_records ? read_storage_record(tensor) : ask_for_storage(tensor);
  } catch (const std::exception&) {
    inspect(how.framework, tensor);  // It has plainer words than torch.
    throw;
  }
  if (how.known_records) {
    inspect_by_keys(how.framework, tensor);
  } else if (out.complex || nb::cast<bool>(call_method<"is_neg">(tensor))) {
    inspect(how.framework, tensor);
  }
  if (out.size != 0 && (storage.memory.begin == 0 || !storage.memory.holds(out.extent()))) {
    inspect(how.framework, tensor);
    refuse(storage.memory.size == 0    ? "its storage has been freed"
           : storage.memory.begin == 0 ? "it has no memory of its own; pass a plain tensor"
                                       : "its storage has shrunk, and no longer holds it");
  }
  if (held.written && how.requires_grad &&
      (!how.known_records || torch_records::may_require_grad(tensor)) &&
      requires_grad(how.requires_grad, tensor)) {
    refuse("it requires grad, and autograd would not see the copy; use torch.no_grad()");
  }
  held.block = storage.memory;
  // What `pin_memory()` gives cannot be resized either, so on the host there is no telling.
  held.own = storage.resizable || out.device == on_host;
  out.plain = held.own && out.device != on_host && has_caching_allocator(how.framework);
}

void bind_operands(nb::module_& module) {
  module.def("set_torch_offsets", [](std::size_t keys, std::size_t guarded) {
    torch_records::tensor_keys = keys;
    torch_records::storage_guarded = guarded;
  });
  // For the test that checks a release's records against its public methods.
  module.def("torch_records_of", [](nb::handle tensor, nb::handle storage) {
    using namespace torch_records;
    const address record = torch_records::storage_of(tensor);
    const range memory = torch_records::memory_of(record);
    return nb::make_tuple(record_of(tensor), record, record_of(storage), keys_of(tensor),
                          may_require_grad(tensor), memory.begin, memory.size, is_resizable(record),
                          is_guarded(record));
  });
  nb::class_<usage>(module, "Usage")
      .def(nb::init<>())
      .def_rw("home", &usage::home, nb::arg().none())
      .def_rw("base", &usage::base)
      .def_rw("ended", &usage::ended)
      .def("order_before",
           [](const usage& self, nb::handle then) { self.copies.order_before(place(then)); });
  nb::class_<operands>(module, "Operands")
      .def(nb::init<>())
      .def(
          "add",
          [](operands& self, nb::handle array, const char* name, bool written, nb::handle item) {
            const layout found = self.add(
                array,
                {self.keep_name(name), item.is_none() ? no_item : nb::cast<std::uint64_t>(item)},
                written);
            return nb::make_tuple(address_of(found.data), found.type, found.element_size,
                                  found.shape_tuple(), found.stride_tuple(), found.device,
                                  found.read_only, found.dense());
          },
          nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none())
      .def("add_usage", [](operands& self, nb::handle shared,
                           int device) { self.add_usage(shared, {"the mapping"}, device); })
      .def("read_during_call",
           [](operands& self) {
             cbx_options timing{};
             timing.order = CBX_ORDER_DURING_CALL;
             self.set_timing(timing);
           })
      .def("make_lasting", &operands::make_lasting)
      .def("verify", &operands::verify)
      .def("check_reachable", &operands::check_reachable)
      .def("let_go", &operands::let_go)
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [](operands& self, const nb::args& /*exception*/) { self.let_go(); });
}

}  // namespace cbx::python

// The short cut of `to` for a few tensors from torch's pinned pool, such as a DataLoader's batch.
// Each takes one driver copy whoever makes it. torch's own `to` is then the quickest way, since its
// pool keeps the memory for the copy, where cbx would need an event and have to hold each storage.
#include "operands.hpp"

namespace cbx::python {
namespace {

// A call of cbx's costs about as much more as it saves on this many tensors.
constexpr std::size_t most_pinned_tensors = 8;
constexpr std::size_t most_pinned_nodes = 32;

class few_pinned {
 public:
  explicit few_pinned(nb::handle example)
      : type_(example.type()),
        exchange_(exchange_of(attribute<"__dlpack_c_exchange_api__">(type_))),
        deleter_(torch_records::deleter_of(torch_records::storage_of(example))) {}

  bool found_any() const { return count_ != 0; }

  // False unless `value` is made of such tensors, plain containers, numbers and strings.
  bool gather(nb::handle value) {
    if (++nodes_ > most_pinned_nodes) {
      return false;
    }
    if (type_.is(value.type())) {
      return add(value);
    }
    PyObject* const raw = value.ptr();
    const bool is_dict = PyDict_CheckExact(raw);
    if (!is_dict && !PyList_CheckExact(raw) && !PyTuple_CheckExact(raw)) {
      return raw == Py_None || PyUnicode_CheckExact(raw) || PyFloat_CheckExact(raw) ||
             PyLong_Check(raw);
    }
    // That key marks an optimizer's state, which has rules of its own.
    if (nb::len(value) > most_pinned_nodes ||
        (is_dict && PyDict_GetItem(raw, interned<"param_groups">().ptr()) != nullptr)) {
      return false;
    }
    const nb::tuple contents(is_dict ? checked(PyDict_Values(raw)) : nb::borrow(value));
    for (const nb::handle each : contents) {
      if (!gather(each)) {
        return false;
      }
    }
    return true;
  }

  nb::object upload(nb::handle value, nb::handle device) const {
    if (type_.is(value.type())) {
      // As `value.to(device, None, True)`: no other type, and non-blocking.
      PyObject* const arguments[] = {value.ptr(), device.ptr(), Py_None, Py_True};
      return checked(or_hang([&] {
        return PyObject_VectorcallMethod(interned<"to">().ptr(), arguments, 4, nullptr);
      }));
    }
    if (PyDict_CheckExact(value.ptr())) {
      nb::dict made;
      const auto given = nb::borrow<nb::dict>(checked(PyDict_Copy(value.ptr())));
      for (const auto [key, each] : given) {
        made[key] = upload(each, device);
      }
      return made;
    }
    if (!PyList_CheckExact(value.ptr()) && !PyTuple_CheckExact(value.ptr())) {
      return nb::borrow(value);
    }
    nb::list made;
    const nb::tuple given(value);
    for (const nb::handle each : given) {
      made.append(upload(each, device));
    }
    return PyList_CheckExact(value.ptr()) ? made : nb::object(nb::tuple(made));
  }

 private:
  // Tensors that share a storage may be tied, and one that has outgrown it is to be refused. Both
  // are left to the general path.
  bool add(nb::handle tensor) {
    const address storage = torch_records::storage_of(tensor);
    if (storage == 0 || torch_records::deleter_of(storage) != deleter_ || exchange_ == nullptr ||
        count_ == most_pinned_tensors || std::ranges::count(storages_, storage) != 0) {
      return false;
    }
    storages_[count_++] = storage;
    try {
      layout found;
      read_by_exchange(*exchange_, tensor, found);
      return torch_records::memory_of(storage).holds(found.extent());
    } catch (const std::exception&) {
      return false;
    }
  }

  nb::handle type_;
  const DLPackExchangeAPI* exchange_;
  address deleter_;
  std::array<address, most_pinned_tensors> storages_{};
  std::size_t count_ = 0;
  std::size_t nodes_ = 0;
};

}  // namespace

void bind_few_pinned(nb::module_& module) {
  // `example` is a tensor from the pool. The result is None if the short cut does not apply.
  module.def(
      "upload_few_pinned",
      [](nb::handle value, nb::handle example, nb::handle device, int number) {
        few_pinned few(example);
        return few.gather(value) && few.found_any() && are_default_streams_current(number)
                   ? few.upload(value, device)
                   : nb::none();
      },
      nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace cbx::python

#include "operands.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <string_view>
#include <unordered_map>

namespace cbx::python {
namespace {

nb::object from_readers(const char* name) {
  static PyObject* module = nullptr;  // not a guarded static: importing can let go of the GIL
  if (module == nullptr) {
    module = nb::module_::import_("cbx._readers").release().ptr();
  }
  return nb::getattr(module, name);
}

// Calls the type's descriptor itself where it can, since the search for it takes as long again.
bool requires_grad(nb::handle descriptor, nb::handle tensor) {
  const PyTypeObject* const kind = Py_TYPE(descriptor.ptr());
  const nb::object value =
      kind->tp_descr_get != nullptr && kind->tp_descr_set != nullptr
          ? checked(kind->tp_descr_get(descriptor.ptr(), tensor.ptr(), tensor.type().ptr()))
          : nb::getattr(tensor, "requires_grad");
  return value.is(nb::handle(Py_True));
}

void set_type(dlpack::dtype type, layout& out) {
  static auto& names = *new std::unordered_map<std::uint32_t, nb::object>;
  static const std::pair<const std::uint32_t, nb::object>* last = nullptr;
  const auto key = std::bit_cast<std::uint32_t>(type);
  if (last == nullptr || last->first != key) {
    auto found = names.find(key);
    if (found == names.end()) {
      nb::object name =
          call_python(from_readers("name_dlpack_type"), type.code, type.bits, type.lanes);
      found = names.emplace(key, std::move(name)).first;
    }
    last = &*found;
  }
  out.type = last->second;
  out.complex = type.code == static_cast<std::uint8_t>(dlpack::dtype_code::Complex);
  out.element_size = std::size_t{type.bits} * type.lanes / 8;
}

// Null strides mean C order.
template <class Index>
void set_dimensions(int rank, const Index* shape, const Index* strides, std::size_t stride_unit,
                    layout& out) {
  if (rank < 0 || rank > CBX_MAX_RANK) {
    refuse("it has " + std::to_string(rank) + " dimensions, and the most is " +
           std::to_string(CBX_MAX_RANK));
  }
  out.rank = static_cast<std::size_t>(rank);
  auto packed = static_cast<std::ptrdiff_t>(out.element_size);
  out.c_order = true;
  for (std::size_t axis = out.rank; axis-- > 0;) {
    out.shape[axis] = static_cast<std::size_t>(shape[axis]);
    out.strides[axis] =
        strides != nullptr ? strides[axis] * static_cast<std::ptrdiff_t>(stride_unit) : packed;
    out.c_order = out.c_order && (out.strides[axis] == packed || shape[axis] == 1);
    if (shape[axis] < 0 || __builtin_mul_overflow(packed, shape[axis], &packed)) {
      refuse("its shape is negative or too large");
    }
  }
  out.size = static_cast<std::size_t>(packed);
}

void read_tensor(const dlpack::dltensor& tensor, layout& out) {
  const int kind = tensor.device.device_type;
  if (kind == nb::device::cuda::value || kind == nb::device::cuda_managed::value) {
    out.device = tensor.device.device_id;
  } else if (kind != nb::device::cpu::value && kind != nb::device::cuda_host::value) {
    refuse("it is in neither host nor CUDA memory (DLPack device type " + std::to_string(kind) +
           ")");
  }
  out.data = pointer<std::byte>(address_of(tensor.data) + tensor.byte_offset);
  set_type(tensor.dtype, out);
  set_dimensions(tensor.ndim, tensor.shape, tensor.strides, out.element_size, out);
}

// The capsule is left unconsumed, so that dropping it runs the producer's deleter.
void read_capsule(const nb::capsule& capsule, layout& out) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    return read_tensor(*static_cast<const dlpack::dltensor*>(capsule.data()), out);
  }
  const auto& managed =
      *static_cast<const dlpack::versioned_tensor*>(capsule.data("dltensor_versioned"));
  if (managed.major != dlpack::major_version) {
    refuse("it uses DLPack " + std::to_string(managed.major) + ", and cbx knows version 1");
  }
  read_tensor(managed.tensor, out);
  out.read_only = (managed.flags & (dlpack::flag_read_only | dlpack::flag_is_copy)) != 0;
}

// The first seven fields of a Layout of _layout.py.
void read_fields(const nb::tuple& fields, layout& out) {
  out.data = pointer<std::byte>(nb::cast<address>(fields[0]));
  out.type = fields[1];
  out.element_size = nb::cast<std::size_t>(fields[2]);
  const auto shape = nb::cast<nb::tuple>(fields[3]);
  const nb::object strides = fields[4];
  std::array<std::ptrdiff_t, CBX_MAX_RANK> extents{};
  std::array<std::ptrdiff_t, CBX_MAX_RANK> steps{};
  for (std::size_t axis = 0; axis < std::min(shape.size(), extents.size()); ++axis) {
    extents[axis] = nb::cast<std::ptrdiff_t>(shape[axis]);
    steps[axis] = strides.is_none() ? 0 : nb::cast<std::ptrdiff_t>(strides[axis]);
  }
  set_dimensions(static_cast<int>(shape.size()), extents.data(),
                 strides.is_none() ? nullptr : steps.data(), 1, out);
  out.device = nb::cast<int>(fields[5]);
  out.read_only = nb::cast<bool>(fields[6]);
}

// The kind of a struct-module format that is one number in the machine's byte order.
std::optional<dlpack::dtype_code> kind_of_format(std::string_view format) {
  static_assert(std::endian::native == std::endian::little);
  using enum dlpack::dtype_code;
  format.remove_prefix(std::min(format.find_first_not_of("@=<"), format.size()));
  if (format == "Zf" || format == "Zd") {
    return Complex;
  }
  constexpr std::pair<std::string_view, dlpack::dtype_code> kinds[] = {
      {"fde", Float}, {"BHILQNc", UInt}, {"bhilqn", Int}, {"?", Bool}};
  for (const auto& [letters, kind] : kinds) {
    if (format.size() == 1 && letters.find(format[0]) != std::string_view::npos) {
      return kind;
    }
  }
  return std::nullopt;
}

const dlpack::exchange_api* exchange_of(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) {
    return nullptr;
  }
  const auto* api =
      static_cast<const dlpack::exchange_api*>(nb::borrow<nb::capsule>(capsule).data());
  while (api != nullptr && api->major != dlpack::major_version) {
    api = api->previous;
  }
  return api != nullptr && api->borrow != nullptr ? api : nullptr;
}

template <class Number>
nb::tuple tuple_of(const Number* first, const Number* last) {
  nb::list numbers;
  std::for_each(first, last, [&](Number each) { numbers.append(each); });
  return nb::tuple(numbers);
}

}  // namespace

std::size_t layout::bytes(std::size_t first) const {
  std::size_t total = element_size;
  for (std::size_t axis = first; axis < rank; ++axis) {
    total *= shape[axis];
  }
  return total;
}

// Each step looks for the dimension whose stride is all that the dimensions so far cover.
bool layout::dense(std::size_t first) const {
  if (c_order) {
    return true;
  }
  const std::size_t total = bytes(first);
  for (std::size_t covered = element_size; covered < total;) {
    std::size_t axis = first;
    while (axis < rank &&
           (shape[axis] == 1 || strides[axis] != static_cast<std::ptrdiff_t>(covered))) {
      ++axis;
    }
    if (axis == rank) {
      return false;
    }
    covered *= shape[axis];
  }
  return true;
}

nb::tuple layout::shape_tuple(std::size_t first) const {
  return tuple_of(shape.data() + first, shape.data() + rank);
}

std::string label::text() const {
  return item == no_item ? name : std::string(name) + "[" + std::to_string(item) + "]";
}

operands::~operands() {
  for (Py_buffer& buffer : buffers_) {
    or_hang([&] { PyBuffer_Release(&buffer); });
  }
  drop(awaited_);
  std::for_each(owners_.begin(), owners_.end(), drop);
  std::for_each(tensors_.begin(), tensors_.end(), drop);
}

layout operands::add(nb::handle array, label called, bool written) {
  layout found;
  try {
    read(array, written, found);
  } catch (const failure& cause) {
    refuse(called.text() + ": " + cause.what(), called.item);
  } catch (const nb::cast_error&) {
    refuse(called.text() + ": its address, shape or strides are not integers", called.item);
  } catch (const nb::python_error& cause) {
    if (!cause.matches(PyExc_Exception) || cause.matches(PyExc_MemoryError)) {
      throw;
    }
    refuse(called.text() + ": " + nb::str(cause.value()).c_str(), called.item);
  }
  if (written && found.read_only) {
    refuse(called.text() + " is read-only", called.item);
  }
  return found;
}

nb::list operands::homes() const {
  nb::list all;
  for (const auto& [framework, device] : homes_) {
    all.append(nb::make_tuple(framework, device));
  }
  return all;
}

const operands::home* operands::lone_home() const {
  const auto has_stream = [](const home& each) {
    return !each.first.is_none() && each.second != on_host;
  };
  return std::count_if(homes_.begin(), homes_.end(), has_stream) == 1 && awaited_.empty()
             ? &*std::find_if(homes_.begin(), homes_.end(), has_stream)
             : nullptr;
}

const operands::reader& operands::reader_of(nb::handle array) {
  const nb::handle type = array.type();
  for (const reader& known : readers_) {
    if (known.type.is(type)) {
      return known;
    }
  }
  const auto fields = nb::cast<nb::tuple>(call_python(from_readers("reader_for"), type));
  const nb::object grad_enabled = fields[7];
  return readers_.emplace_back(
      reader{nb::borrow(type), fields[0], fields[1], fields[2], fields[3], exchange_of(fields[4]),
             nb::cast<bool>(fields[5]), nb::cast<bool>(fields[6]),
             nb::cast<bool>(call_python(grad_enabled)) ? nb::getattr(type, "requires_grad")
                                                       : nb::object()});
}

void operands::read(nb::handle array, bool written, layout& out) {
  const reader& how = reader_of(array);
  if (how.exchange != nullptr) {
    dlpack::dltensor tensor;
    if (how.exchange->borrow(array.ptr(), &tensor) != 0) {
      if (PyErr_Occurred() == nullptr) {
        refuse("its framework could not describe it");
      }
      throw nb::python_error();
    }
    read_tensor(tensor, out);
  } else if (!how.tries_buffer || !read_buffer(array, out)) {
    nb::object description = call_python(how.describe, array);
    if (nb::isinstance<nb::capsule>(description)) {
      read_capsule(nb::borrow<nb::capsule>(description), out);
    } else {
      read_fields(nb::cast<nb::tuple>(description), out);
    }
    owners_.push_back(nb::borrow(array));
    owners_.push_back(std::move(description));
  }
  if (!how.inspect.is_none()) {
    check_tensor(how, array, out, written);
    tensors_.push_back(nb::borrow(array));
  }
  if (out.device != on_host && !how.order.is_none()) {
    awaited_.append(nb::make_tuple(how.order, array));
  }
  if (std::none_of(homes_.begin(), homes_.end(), [&](const home& each) {
        return each.first.is(how.framework) && each.second == out.device;
      })) {
    homes_.emplace_back(how.framework, out.device);
  }
}

bool operands::read_buffer(nb::handle array, layout& out) {
  if (PyObject_CheckBuffer(array.ptr()) == 0) {
    return false;
  }
  Py_buffer& buffer = buffers_.emplace_back();
  if (or_hang([&] { return PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_RECORDS_RO); }) != 0) {
    // A device array, or a type that has no format: the other protocols may still serve.
    buffers_.pop_back();
    PyErr_Clear();
    return false;
  }
  const char* format = buffer.format != nullptr ? buffer.format : "B";
  if (const auto kind = kind_of_format(format)) {
    set_type({static_cast<std::uint8_t>(*kind), static_cast<std::uint8_t>(buffer.itemsize * 8), 1},
             out);
  } else {
    out.type = call_python(from_readers("name_buffer_type"), array, format);
    out.element_size = static_cast<std::size_t>(buffer.itemsize);
  }
  out.data = static_cast<std::byte*>(buffer.buf);
  out.read_only = buffer.readonly != 0;
  set_dimensions(buffer.ndim, buffer.shape, buffer.strides, 1, out);
  return true;
}

// Each question to torch costs as much as the tensor's description, so it is put only to tensors
// that can fail it. A lazy sign belongs to a complex tensor, or to its imaginary part, which has
// gaps or one element. Sharded training frees device storages by resizing them, and their views
// then have just their offsets for addresses.
void operands::check_tensor(const reader& how, nb::handle tensor, const layout& found,
                            bool written) {
  constexpr address largest_offset = address{1} << 40;
  const bool tracked = written && how.requires_grad &&
                       (!how.known_records || torch_records::may_require_grad(tensor)) &&
                       requires_grad(how.requires_grad, tensor);
  if (tracked || found.complex || !found.dense() || found.size == found.element_size ||
      (found.device != on_host && address_of(found.data) < largest_offset)) {
    call_python(how.inspect, tensor, tracked);
  }
}

bool operands::hold_storages(cbx_event event) {
  constexpr std::size_t between_queries = 64;  // a query costs as much as ten storages
  static PyObject* const untyped_storage = PyUnicode_InternFromString("untyped_storage");
  while (!tensors_.empty()) {
    if (event != nullptr && tensors_.size() % between_queries == 0 &&
        without_gil(cbx_event_query, event) == CBX_OK) {
      return false;
    }
    owners_.push_back(checked(or_hang(
        [&] { return PyObject_CallMethodNoArgs(tensors_.back().ptr(), untyped_storage); })));
    tensors_.pop_back();
  }
  return true;
}

void bind_operands(nb::module_& module) {
  module.def("torch_record_of", torch_records::record_of);
  module.def("torch_may_require_grad", torch_records::may_require_grad);
  nb::class_<operands>(module, "Operands")
      .def(nb::init<>())
      .def("homes", &operands::homes)
      .def("awaited", &operands::awaited)
      .def(
          "add",
          [](operands& self, nb::handle array, const char* name, bool written, nb::handle item) {
            const layout found = self.add(
                array, {name, item.is_none() ? no_item : nb::cast<std::uint64_t>(item)}, written);
            self.hold_storages();
            return nb::make_tuple(address_of(found.data), found.type, found.element_size,
                                  found.shape_tuple(),
                                  tuple_of(found.strides.data(), found.strides.data() + found.rank),
                                  found.device, found.read_only, found.dense());
          },
          nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace cbx::python

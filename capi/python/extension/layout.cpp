#include "layout.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <string_view>
#include <unordered_map>

namespace cbx::python {
namespace {

void set_type(DLDataType type, layout& out) {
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
  out.complex = type.code == kDLComplex;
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

void read_tensor(const DLTensor& tensor, layout& out) {
  const int kind = tensor.device.device_type;
  if (kind == kDLCUDA || kind == kDLCUDAManaged) {
    out.device = tensor.device.device_id;
  } else if (kind != kDLCPU && kind != kDLCUDAHost) {
    refuse("it is in neither host nor CUDA memory (DLPack device type " + std::to_string(kind) +
           ")");
  }
  out.data = pointer<std::byte>(address_of(tensor.data) + tensor.byte_offset);
  set_type(tensor.dtype, out);
  set_dimensions(tensor.ndim, tensor.shape, tensor.strides, out.element_size, out);
}

// The kind of a struct-module format that is one number in the machine's byte order.
std::optional<DLDataTypeCode> kind_of_format(std::string_view format) {
  static_assert(std::endian::native == std::endian::little);
  format.remove_prefix(std::min(format.find_first_not_of("@=<"), format.size()));
  if (format == "Zf" || format == "Zd") {
    return kDLComplex;
  }
  constexpr std::pair<std::string_view, DLDataTypeCode> kinds[] = {
      {"fde", kDLFloat}, {"BHILQNc", kDLUInt}, {"bhilqn", kDLInt}, {"?", kDLBool}};
  for (const auto& [letters, kind] : kinds) {
    if (format.size() == 1 && letters.find(format[0]) != std::string_view::npos) {
      return kind;
    }
  }
  return std::nullopt;
}

template <class Number>
nb::tuple tuple_of(const Number* first, const Number* last) {
  nb::list numbers;
  std::for_each(first, last, [&](Number each) { numbers.append(each); });
  return nb::tuple(numbers);
}

}  // namespace

// Each step looks for the dimension whose stride is all that the dimensions so far cover.
bool layout::dense() const {
  if (c_order) {
    return true;
  }
  for (std::size_t covered = element_size; covered < size;) {
    std::size_t axis = 0;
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

nb::tuple layout::stride_tuple() const { return tuple_of(strides.data(), strides.data() + rank); }

range layout::extent() const {
  if (c_order || size == 0) {
    return {address_of(data), size};
  }
  range whole{address_of(data), element_size};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::size_t reach = (shape[axis] - 1) * static_cast<std::size_t>(std::abs(strides[axis]));
    whole.begin -= strides[axis] < 0 ? reach : 0;
    whole.size += reach;
  }
  return whole;
}

std::string label::text() const {
  return item == no_item ? name : std::string(name) + "[" + std::to_string(item) + "]";
}

nb::object from_readers(const char* name) {
  static PyObject* module = nullptr;  // not a guarded static: importing can let go of the GIL
  if (module == nullptr) {
    module = import_module("cbx._readers").release().ptr();
  }
  return nb::getattr(module, name);
}

const DLPackExchangeAPI* exchange_of(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) {
    return nullptr;
  }
  const auto* header =
      static_cast<const DLPackExchangeAPIHeader*>(nb::borrow<nb::capsule>(capsule).data());
  while (header != nullptr && header->version.major != DLPACK_MAJOR_VERSION) {
    header = header->prev_api;
  }
  const auto* table = reinterpret_cast<const DLPackExchangeAPI*>(header);
  return table != nullptr && table->dltensor_from_py_object_no_sync != nullptr ? table : nullptr;
}

void read_by_exchange(const DLPackExchangeAPI& exchange, nb::handle array, layout& out) {
  DLTensor tensor;
  if (exchange.dltensor_from_py_object_no_sync(array.ptr(), &tensor) != 0) {
    if (PyErr_Occurred() == nullptr) {
      refuse("its framework could not describe it");
    }
    throw nb::python_error();
  }
  read_tensor(tensor, out);
}

// The capsule is left unconsumed, so that dropping it runs the producer's deleter.
void read_capsule(const nb::capsule& capsule, layout& out) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    return read_tensor(static_cast<const DLManagedTensor*>(capsule.data())->dl_tensor, out);
  }
  const auto& managed =
      *static_cast<const DLManagedTensorVersioned*>(capsule.data("dltensor_versioned"));
  if (managed.version.major != DLPACK_MAJOR_VERSION) {
    refuse("it uses DLPack " + std::to_string(managed.version.major) + ", and cbx knows version 1");
  }
  read_tensor(managed.dl_tensor, out);
  out.read_only =
      (managed.flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) != 0;
}

void read_buffer(nb::handle array, const Py_buffer& buffer, bool written, layout& out) {
  const char* format = buffer.format != nullptr ? buffer.format : "B";
  out.read_only = buffer.readonly != 0;
  if (const auto kind = kind_of_format(format)) {
    set_type({static_cast<std::uint8_t>(*kind), static_cast<std::uint8_t>(buffer.itemsize * 8), 1},
             out);
  } else {
    const nb::object answer = call_python(from_readers("name_buffer_type"), array, format, written);
    out.type = answer[0];
    out.read_only = out.read_only || nb::cast<bool>(answer[1]);
    out.element_size = static_cast<std::size_t>(buffer.itemsize);
  }
  out.data = static_cast<std::byte*>(buffer.buf);
  set_dimensions(buffer.ndim, buffer.shape, buffer.strides, 1, out);
}

void read_dimensions(nb::handle shape, nb::handle strides, layout& out) {
  const auto sizes = nb::cast<nb::tuple>(shape);
  const nb::tuple given = strides.is_none() ? sizes : nb::tuple(strides);
  if (given.size() != sizes.size()) {
    refuse("its strides do not fit its shape");
  }
  std::array<std::ptrdiff_t, CBX_MAX_RANK> extents;
  std::array<std::ptrdiff_t, CBX_MAX_RANK> steps;
  for (std::size_t axis = 0; axis < std::min(sizes.size(), extents.size()); ++axis) {
    extents[axis] = nb::cast<std::ptrdiff_t>(item_of(sizes, axis));
    steps[axis] = nb::cast<std::ptrdiff_t>(item_of(given, axis));
  }
  set_dimensions(static_cast<int>(sizes.size()), extents.data(),
                 strides.is_none() ? nullptr : steps.data(), 1, out);
}

void read_fields(const nb::tuple& fields, layout& out) {
  out.data = pointer<std::byte>(nb::cast<address>(item_of(fields, 0)));
  out.type = nb::borrow(item_of(fields, 1));
  out.element_size = nb::cast<std::size_t>(item_of(fields, 2));
  read_dimensions(item_of(fields, 3), item_of(fields, 4), out);
  out.device = nb::cast<int>(item_of(fields, 5));
  out.read_only = nb::cast<bool>(item_of(fields, 6));
}

}  // namespace cbx::python

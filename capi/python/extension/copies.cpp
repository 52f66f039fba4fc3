// Lists of arrays as the library's chunks, views and tensor pairs, and the calls that take them.
#include <nanobind/ndarray.h>

#include "two_sides.hpp"

namespace cbx::python {
namespace {

// Dimensions of one element go, after the first `kept`: frameworks give them any stride.
cbx_view view_of(const layout& array, std::size_t kept = 0) {
  cbx_view view{array.data, array.element_size, 0, {}, {}};
  for (std::size_t axis = 0; axis < array.rank; ++axis) {
    if (axis < kept || array.shape[axis] != 1) {
      view.shape[view.rank] = array.shape[axis];
      view.strides[view.rank++] = array.strides[axis];
    }
  }
  return view;
}

cbx_view view_of(const void* data, std::size_t size) {
  return {const_cast<void*>(data), 1, 1, {size}, {1}};
}

// Calls one of the library's functions that write text as snprintf does.
template <class Function, class... Arguments>
nb::str text_of(const request& asked, Function explain, Arguments... arguments) {
  std::string text;
  std::size_t length = 1023;
  while (length >= text.size()) {
    text.resize(length + 1);
    asked.finish(without_gil(explain, arguments..., text.data(), text.size(), &length));
  }
  return nb::str(text.data(), length);
}

// A list of chunks or, once a pair is strided, of views. Either way entry N is item N.
class pairs : public two_sides {
 public:
  pairs(nb::handle dsts, nb::handle srcs) {
    chunks_.reserve(nb::isinstance<nb::list>(dsts) ? nb::len(dsts) : 1);
    for_each_pair(dsts, srcs, [this](const array_pair& pair) {
      pair.require_alike("shape", 0);
      uploads_ = uploads_ && pair.src.device == on_host && pair.dst.device != on_host;
      downloads_ = downloads_ && pair.dst.device == on_host && pair.src.device != on_host;
      bytes_ += pair.dst.size;
      if (pair.flat()) {
        chunks_.push_back({pair.dst.data, pair.src.data, pair.dst.size});
        return;
      }
      turn_chunks_into_views();
      dsts_.push_back(view_of(pair.dst));
      srcs_.push_back(view_of(pair.src));
    });
    if (strided()) {
      turn_chunks_into_views();
    }
  }

  nb::object copy(const nb::tuple& options, address stream) {
    request asked(options);
    inform(*asked.options(), pointer(stream));
    promise_pageable(*asked.options(), pointer(stream));
    set_timing(*asked.options());
    await_system_memory(stream);
    return asked.finish(strided() ? without_gil(cbx_copy_strided, dsts_.data(), srcs_.data(),
                                                dsts_.size(), asked.options(), pointer(stream))
                                  : without_gil(cbx_copy_bytes_ex, chunks_.data(), chunks_.size(),
                                                asked.options(), pointer(stream)));
  }

  address plan(const nb::tuple& options, address stream) {
    make_lasting();
    request asked(options);
    inform(*asked.options(), pointer(stream));
    set_timing(*asked.options());
    cbx_plan* made = nullptr;
    asked.finish(strided() ? without_gil(cbx_plan_create_strided, dsts_.data(), srcs_.data(),
                                         dsts_.size(), asked.options(), pointer(stream), &made)
                           : without_gil(cbx_plan_create, chunks_.data(), chunks_.size(),
                                         asked.options(), pointer(stream), &made));
    return address_of(made);
  }

  nb::str explain(const nb::tuple& options, address stream) {
    request asked(options);
    inform(*asked.options(), pointer(stream));
    promise_pageable(*asked.options(), pointer(stream));
    return strided() ? text_of(asked, cbx_copy_strided_explain, dsts_.data(), srcs_.data(),
                               dsts_.size(), asked.options(), pointer(stream))
                     : text_of(asked, cbx_copy_explain, chunks_.data(), chunks_.size(),
                               asked.options(), pointer(stream));
  }

 private:
  bool strided() const { return !dsts_.empty(); }

  // The library must ask the driver about each page of a small pageable array, which costs more
  // than copying it, lest the array be device memory or pinned. Here the first is known. Pinned
  // arrays among pageable ones can be treated alike with no change in meaning: a download waits for
  // the stream in any case, and in an idle stream reading now is reading in stream order.
  void promise_pageable(cbx_options& options, cbx_stream stream) const {
    constexpr std::size_t fewest_chunks = 64;      // repays this function's own four questions
    constexpr std::size_t largest_average = 4096;  // above it, staging a pinned array costs more
    std::uint32_t& promise = uploads_ ? options.src_space : options.dst_space;
    if ((!uploads_ && !downloads_) || chunks_.size() < fewest_chunks ||
        bytes_ > chunks_.size() * largest_average || options.order != CBX_ORDER_AUTO ||
        (options.flags & CBX_FLAG_CHECK) != 0 || promise != CBX_SPACE_UNKNOWN) {
      return;
    }
    const auto is_pageable = [this](const cbx_chunk& chunk) {
      std::uint32_t space = CBX_SPACE_UNKNOWN;
      cbx_pointer_space(uploads_ ? chunk.src : chunk.dst, &space, nullptr);
      return chunk.size != 0 && space == CBX_SPACE_PAGEABLE;
    };
    // A blocking stream also follows the legacy one.
    const auto is_idle = [stream] {
      return cbx_stream_query(stream) == CBX_OK &&
             (stream == nullptr || cbx_stream_query(nullptr) == CBX_OK);
    };
    const gil_released released;
    if (is_pageable(chunks_.front()) && is_pageable(chunks_.back()) && (downloads_ || is_idle())) {
      promise = CBX_SPACE_PAGEABLE;
    }
  }

  void turn_chunks_into_views() {
    for (const cbx_chunk& chunk : chunks_) {
      dsts_.push_back(view_of(chunk.dst, chunk.size));
      srcs_.push_back(view_of(chunk.src, chunk.size));
    }
    chunks_.clear();
  }

  std::vector<cbx_chunk> chunks_;
  std::vector<cbx_view> dsts_;
  std::vector<cbx_view> srcs_;
  std::size_t bytes_ = 0;
  bool uploads_ = true;  // every pair is one
  bool downloads_ = true;
};

// From the PackedIndices of _indices.py, and a list of events' handles.
class block_numbers {
 public:
  block_numbers(const nb::tuple& packed, const nb::list& events) {
    const nb::object dst = packed[0];
    const nb::object src = packed[1];
    indices_.dst = pointer(nb::cast<address>(dst[0]));
    indices_.src = pointer(nb::cast<address>(src[0]));
    indices_.dst_stride = nb::cast<std::ptrdiff_t>(dst[1]);
    indices_.src_stride = nb::cast<std::ptrdiff_t>(src[1]);
    indices_.index_size = nb::cast<std::uint32_t>(dst[2]);
    indices_.src_index_size = nb::cast<std::size_t>(src[2]);
    indices_.count = nb::cast<std::size_t>(packed[2]);
    indices_.status = pointer<std::uint32_t>(nb::cast<address>(packed[3]));
    for (const nb::handle event : events) {
      events_.push_back(pointer(nb::cast<address>(event)));
    }
    indices_.events = events_.data();
    indices_.event_count = events_.size();
  }
  block_numbers(const block_numbers&) = delete;
  block_numbers& operator=(const block_numbers&) = delete;

  const cbx_indices* get() const { return &indices_; }

 private:
  cbx_indices indices_ = sized<cbx_indices>();
  std::vector<cbx_event> events_;
};

// Calls `use` with the indices, which are null if `packed` is None.
template <class Use>
auto with_indices(nb::handle packed, const nb::list& events, Use use) {
  return packed.is_none() ? use(nullptr)
                          : use(block_numbers(nb::cast<nb::tuple>(packed), events).get());
}

// A negative axis counts from the last.
void move_to_front(layout& tensor, std::ptrdiff_t axis, label called) {
  const auto rank = static_cast<std::ptrdiff_t>(tensor.rank);
  if (axis < -rank || axis >= rank) {
    refuse(called.text() +
               (rank == 0 ? " has no dimension to index" : " has no axis " + std::to_string(axis)),
           called.item);
  }
  const std::ptrdiff_t at = axis < 0 ? axis + rank : axis;
  std::rotate(tensor.shape.begin(), tensor.shape.begin() + at, tensor.shape.begin() + at + 1);
  std::rotate(tensor.strides.begin(), tensor.strides.begin() + at, tensor.strides.begin() + at + 1);
}

// Pairs of tensors, as views whose first dimension numbers their blocks.
class blocks : public two_sides {
 public:
  blocks(nb::handle dsts, nb::handle srcs, std::ptrdiff_t dst_axis, std::ptrdiff_t src_axis) {
    for_each_pair(dsts, srcs, [&](array_pair pair) {
      move_to_front(pair.dst, dst_axis, pair.dst_label);
      move_to_front(pair.src, src_axis, pair.src_label);
      pair.require_alike("blocks of shape", 1);
      dsts_.push_back(view_of(pair.dst, 1));
      srcs_.push_back(view_of(pair.src, 1));
    });
  }

  nb::object copy(const nb::tuple& packed, const nb::list& events, const nb::tuple& options,
                  address stream) {
    request asked(options);
    inform(*asked.options(), pointer(stream));
    set_timing(*asked.options());
    await_system_memory(stream);
    return asked.finish(without_gil(cbx_copy_indexed_views, dsts_.data(), srcs_.data(),
                                    dsts_.size(), block_numbers(packed, events).get(),
                                    asked.options(), pointer(stream)));
  }

  address plan(nb::handle fixed, const nb::tuple& options, address stream) {
    make_lasting();
    request asked(options);
    inform(*asked.options(), pointer(stream));
    set_timing(*asked.options());
    cbx_plan* made = nullptr;
    asked.finish(with_indices(fixed, nb::list(), [&](const cbx_indices* indices) {
      return without_gil(cbx_plan_create_indexed_views, dsts_.data(), srcs_.data(), dsts_.size(),
                         indices, asked.options(), pointer(stream), &made);
    }));
    return address_of(made);
  }

  nb::str explain(const nb::tuple& packed, const nb::list& events, const nb::tuple& options,
                  address stream) {
    request asked(options);
    inform(*asked.options(), pointer(stream));
    return text_of(asked, cbx_copy_indexed_views_explain, dsts_.data(), srcs_.data(), dsts_.size(),
                   block_numbers(packed, events).get(), asked.options(), pointer(stream));
  }

 private:
  std::vector<cbx_view> dsts_;
  std::vector<cbx_view> srcs_;
};

nb::object launch(address plan, address stream) {
  request asked;
  return asked.finish(
      without_gil(cbx_plan_launch, pointer<cbx_plan>(plan), asked.report(), pointer(stream)));
}

nb::object launch_indexed(address plan, const nb::tuple& packed, const nb::list& events,
                          address stream) {
  request asked;
  return asked.finish(without_gil(cbx_plan_launch_indexed, pointer<cbx_plan>(plan),
                                  block_numbers(packed, events).get(), asked.report(),
                                  pointer(stream)));
}

// `packed` is None unless the plan is indexed.
nb::str explain_plan(address plan, nb::handle packed, const nb::list& events, address stream) {
  return with_indices(packed, events, [&](const cbx_indices* indices) {
    return text_of(request(), cbx_plan_explain, pointer<cbx_plan>(plan), indices, pointer(stream));
  });
}

nb::object copy_device_list(address chunks, address count, std::size_t capacity,
                            const nb::tuple& options, address stream) {
  request asked(options);
  return asked.finish(without_gil(cbx_copy_device_list, pointer<cbx_chunk>(chunks),
                                  pointer<std::uint64_t>(count), capacity, asked.options(),
                                  pointer(stream)));
}

// An object with __dlpack__, for a cbx.Array. Its strides are in elements.
template <class... Access>
nb::object lend(nb::handle owner, address data, const nb::tuple& type, const nb::tuple& shape,
                const nb::tuple& strides, int device_type, int device) {
  std::vector<std::size_t> extents(shape.size());
  std::vector<std::int64_t> steps(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    extents[axis] = nb::cast<std::size_t>(shape[axis]);
    steps[axis] = nb::cast<std::int64_t>(strides[axis]);
  }
  const nb::dlpack::dtype element{nb::cast<std::uint8_t>(type[0]), nb::cast<std::uint8_t>(type[1]),
                                  1};
  return nb::cast(
      nb::ndarray<nb::array_api, Access...>(pointer(data), extents.size(), extents.data(), owner,
                                            steps.data(), element, device_type, device),
      nb::rv_policy::reference);
}

}  // namespace

void bind_copies(nb::module_& module) {
  nb::class_<pairs, operands>(module, "Pairs")
      .def(nb::init<nb::handle, nb::handle>(), nb::arg().none(), nb::arg().none())
      .def("copy", &pairs::copy)
      .def("plan", &pairs::plan)
      .def("explain", &pairs::explain);
  nb::class_<blocks, operands>(module, "Blocks")
      .def(nb::init<nb::handle, nb::handle, std::ptrdiff_t, std::ptrdiff_t>(), nb::arg().none(),
           nb::arg().none(), nb::arg(), nb::arg())
      .def("copy", &blocks::copy)
      .def("plan", &blocks::plan, nb::arg().none(), nb::arg(), nb::arg())
      .def("explain", &blocks::explain);
  module.def(
      "as_list",
      [](nb::handle value) -> nb::object {
        const std::optional<nb::tuple> items = value.is_none() ? std::nullopt : as_list(value);
        return items ? nb::object(*items) : nb::none();
      },
      nb::arg().none());
  module.def("plan_launch", launch);
  module.def("plan_launch_indexed", launch_indexed);
  module.def("plan_explain", explain_plan, nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("plan_destroy", [](address plan) { call(cbx_plan_destroy, pointer<cbx_plan>(plan)); });
  module.def("copy_device_list", copy_device_list);
  module.def("lend", lend<>);
  module.def("lend_read_only", lend<nb::ro>);
}

}  // namespace cbx::python

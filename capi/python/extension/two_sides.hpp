// Reads a copy's destinations and sources in pairs, and tells the library what that shows.
#pragma once

#include <optional>

#include "operands.hpp"

namespace cbx::python {

// The items of a list, tuple, generator or other iterable, unless that is itself an array. They
// are taken at once, since reading an array can run Python code, which could change a list.
inline std::optional<nb::tuple> as_list(nb::handle value) {
  const bool listed = nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value) ||
                      (PyObject_CheckBuffer(value.ptr()) == 0 &&
                       !or_hang([&] { return nb::hasattr(value, interned<"__dlpack__">()); }) &&
                       nb::cast<bool>(call_python(from_readers("is_list_of_arrays"), value)));
  return listed ? std::optional(nb::borrow<nb::tuple>(
                      checked(or_hang([&] { return PySequence_Tuple(value.ptr()); }))))
                : std::nullopt;
}

// Whether every array on one side of a copy is plain memory of one device.
class side {
 public:
  void add(const layout& array) {
    if (array.size != 0) {
      const int own = array.plain ? array.device : on_host;
      device_ = device_.value_or(own) == own ? own : on_host;
    }
  }

  void promise(std::uint32_t& space, int stream_device) const {
    if (space == CBX_SPACE_UNKNOWN && device_ == stream_device) {
      space = CBX_SPACE_DEVICE;
    }
  }

 private:
  std::optional<int> device_;
};

struct array_pair {
  label dst_label;
  label src_label;
  layout dst;
  layout src;

  [[noreturn]] void mismatch(const char* what, nb::handle of_dst, nb::handle of_src) const {
    refuse(dst_label.text() + " has " + what + " " + nb::str(of_dst).c_str() + ", but " +
               src_label.text() + " has " + nb::str(of_src).c_str(),
           dst_label.item);
  }

  void require_alike(const char* what, std::size_t first) const {
    if ((!dst.type.is(src.type) && !dst.type.equal(src.type)) ||
        dst.element_size != src.element_size) {
      mismatch("type", dst.type, src.type);
    }
    bool alike = dst.rank == src.rank;
    for (std::size_t axis = first; alike && axis < dst.rank; ++axis) {
      alike = dst.shape[axis] == src.shape[axis];
    }
    if (!alike) {
      mismatch(what, dst.shape_tuple(first), src.shape_tuple(first));
    }
  }

  // Whether the elements are one range, in the same order on both sides.
  bool flat() const {
    if (dst.c_order && src.c_order) {
      return true;
    }
    for (std::size_t axis = 0; axis < dst.rank; ++axis) {
      if (dst.shape[axis] > 1 && dst.strides[axis] != src.strides[axis]) {
        return dst.size == 0;
      }
    }
    return dst.dense();
  }
};

// Sources that `to` has read already, on its walk. Reading a CuPy array takes as long as copying
// it.
struct known_sources {
  struct source {
    std::size_t position;  // in `read`
    const layout* found;
  };

  operands* read;
  std::vector<source> sources;
};

// The destinations and sources of a copy.
class two_sides : public operands {
 protected:
  // Takes two arrays, two lists, or a list of new arrays and their `known_sources`.
  template <class Visit>
  void for_each_pair(nb::handle dsts, nb::handle srcs, Visit visit) {
    const auto note_pair = [&](const array_pair& pair) {
      dst_side_.add(pair.dst);
      src_side_.add(pair.src);
      visit(pair);
    };
    const auto add_pair = [&](nb::handle dst, label dst_label, nb::handle src, label src_label) {
      note_pair({dst_label, src_label, add(dst, dst_label, true), add(src, src_label, false)});
    };
    const std::optional<nb::tuple> to = as_list(dsts);
    if (to && nb::isinstance<known_sources>(srcs)) {
      const auto& [read, sources] = nb::cast<const known_sources&>(srcs);
      take_readers(*read);
      reserve(2 * sources.size());
      for (std::size_t item = 0; item < to->size(); ++item) {
        const auto [position, found] = sources.at(item);
        const array_pair pair{
            {"dsts", item}, {"srcs", item}, add(item_of(*to, item), {"dsts", item}, true), *found};
        note_new();
        take(*read, position, pair.src_label);
        note_pair(pair);
      }
      return;
    }
    const std::optional<nb::tuple> from = as_list(srcs);
    if (to.has_value() != from.has_value()) {
      refuse(std::string(to ? "dsts is a list and srcs" : "srcs is a list and dsts") +
             " is not; give two arrays or two lists of arrays");
    }
    if (!to) {
      reserve(2);
      return add_pair(dsts, {"dst"}, srcs, {"src"});
    }
    if (to->size() != from->size()) {
      refuse("dsts has " + std::to_string(to->size()) + " arrays, but srcs has " +
             std::to_string(from->size()));
    }
    reserve(2 * to->size() + 1);  // the last is for `fresh`
    for (std::size_t item = 0; item < to->size(); ++item) {
      look_ahead(*to, item);
      look_ahead(*from, item);
      add_pair(item_of(*to, item), {"dsts", item}, item_of(*from, item), {"srcs", item});
    }
  }

  // Tells the library what is known here. The driver calls some device memory pageable: a graph's
  // until the graph has run, and system memory always.
  void inform(cbx_options& options, cbx_stream stream) {
    std::int32_t device = on_host;
    // A promise would drop the bounds check, which CBX_FLAG_CHECK's users want.
    if ((options.flags & CBX_FLAG_CHECK) == 0 && cbx_stream_device(stream, &device) == CBX_OK) {
      dst_side_.promise(options.dst_space, device);
      src_side_.promise(options.src_space, device);
    }
    // For system memory this order is the only right one, so it is taken where it changes nothing
    // for the host's arrays. Otherwise `await_system_memory` steps in.
    if (has_system_memory() && (options.order == CBX_ORDER_ANY ||
                                (options.order == CBX_ORDER_AUTO && !has_pageable_host_memory()))) {
      options.order = CBX_ORDER_STREAM;
    }
  }

 private:
  side dst_side_;
  side src_side_;
};

}  // namespace cbx::python

// The arrays of a call: what is known about each, and what keeps its memory alive.
// operands.cpp reads them, and holding.cpp looks after them from then on.
#pragma once

#include <forward_list>
#include <memory>
#include <span>
#include <vector>

#include "layout.hpp"
#include "marks.hpp"
#include "torch_records.hpp"

namespace cbx::python {

// What all the views of one of cbx's own arrays share.
struct usage {
  marks copies;
  nb::object home = nb::none();  // a mapping's Place
  nb::object base = nb::none();  // the Operands of another library's array that it views
  bool ended = false;            // its mapping has
};

class operands {
 public:
  struct home {
    nb::handle framework;  // or None
    int device;
  };

  operands() = default;
  operands(const operands&) = delete;
  operands& operator=(const operands&) = delete;
  ~operands() { clear(); }

  void reserve(std::size_t arrays) { items_.reserve(arrays); }
  layout add(nb::handle array, label called, bool written);
  std::size_t size() const { return items_.size(); }
  // Takes over an array that `other` has read, as a source. `take_readers` comes first.
  void take(operands& other, std::size_t position, label called);
  void take_readers(operands& other) {
    readers_.splice_after(readers_.before_begin(), other.readers_);
  }
  // The array added last has just been allocated, in its framework's current stream.
  void note_new() { items_.back().is_new = true; }
  // Prepares for adding the arrays that follow `item`.
  void look_ahead(const nb::tuple& arrays, std::size_t item) const {
    for (const reader& known : readers_) {
      if (known.known_records) {
        torch_records::look_ahead(arrays, item, known.type);
      }
    }
  }
  // Has calls on these arrays count as uses of that one.
  void add_usage(nb::handle shared, label called, int device);
  // Makes a label's name last as long as this.
  const char* keep_name(const char* name) { return names_.emplace_front(name).c_str(); }

  // Says when the library touches host memory. Until then, it is taken to do so in stream order.
  void set_timing(const cbx_options& options);

  // For arrays that outlast the call that read them. A torch tensor can be given other memory
  // (`tensor.data = ...`), so this holds its storage instead.
  void make_lasting();
  // Refuses if memory has been freed or moved since it was read.
  void verify() const;
  void check_reachable() const;

  // Each framework and device that holds an array, in the order met.
  const std::vector<home>& homes() const { return homes_; }
  // Whether `framework` may have work on these arrays in its stream on `device`. Its own arrays
  // aside, it may view memory that belongs to no framework.
  bool may_be_used_by(nb::handle framework, int device) const;
  bool has_pinned_memory_for(nb::handle framework);

  // A device array may be in system memory (HMM or ATS), which the library takes for pageable.
  bool has_system_memory();
  bool has_pageable_host_memory();
  // Outside stream order the library reads such memory at once, so this first waits for the stream.
  void await_system_memory(address stream);

  // Has the stream wait for the arrays that DLPack or the CUDA array interface described.
  void await_producers(const place& here) const;
  bool has_producers() const { return has_producers_; }
  std::vector<usage*> usages() const;

  void note_copy(const place& where, const std::shared_ptr<event>& end);
  // Ends the arrays' use, and keeps only what the copies still in flight need.
  void let_go();

 private:
  // A Reader of _readers.py, unpacked.
  struct reader {
    nb::object type;
    nb::object describe;
    nb::object framework;
    nb::object order;
    nb::object unwrap;
    const DLPackExchangeAPI* exchange;
    bool is_torch;
    bool is_cupy;
    bool tries_buffer;
    bool orders_buffers;
    bool known_records;
    nb::object requires_grad;  // the type's descriptor of that, while autograd is on
    nb::object last_dtype{};   // of a CuPy array, with its name and size
    nb::object last_name{};
    std::size_t last_size = 0;
  };

  struct release_buffer {
    void operator()(Py_buffer* buffer) const;
  };

  struct item {
    nb::object array;        // for torch, the tensor or its storage
    nb::object description;  // it may be what keeps the memory alive. For CuPy, the allocation.
    std::unique_ptr<Py_buffer, release_buffer> buffer;
    const reader* how = nullptr;
    label called{""};
    range bytes;
    range block;  // the torch storage or CuPy allocation that it is in
    int device = on_host;
    std::uint8_t space = CBX_SPACE_UNKNOWN;  // once the driver was asked
    bool written = false;
    bool own = false;    // its framework allocated it
    bool plain = false;  // as in `layout`
    bool is_storage = false;
    bool awaited = false;
    bool is_new = false;
    bool offered = false;  // to its framework, by `let_go`

    void release();
  };

  // Each launch of a plan looks at every storage, so what it needs lies close together.
  struct watched {
    address record;  // zero unless torch_records.hpp may read it
    range block;
  };

  struct used {
    nb::object object;
    usage* shared;
    label called;
    int device;
  };

  reader& reader_of(nb::handle array);
  void read(nb::handle array, item& held, layout& out);
  void note_item(const item& held);
  static void read_torch(nb::handle tensor, const reader& how, item& held, layout& out);
  static void read_cupy(nb::handle array, reader& how, item& held, layout& out);
  void read_description(nb::handle array, const reader& how, item& held, layout& out);
  static void verify_item(const item& held);
  static void hold_storage(item& held);

  // Asks the driver for the space of each item that `chosen` picks, unless that is known.
  template <class Choose>
  static void locate(std::span<item> items, Choose chosen);
  template <class Choose, class Want>
  bool any_in_space(Choose chosen, Want wanted);
  void release_finished(std::span<item> items) const;
  void choose_to_hold(std::span<item> items);
  void hand_over(nb::handle framework, std::span<item> items) const;
  void clear();

  std::forward_list<reader> readers_;
  std::forward_list<std::string> names_;
  std::vector<item> items_;
  std::vector<watched> watched_;  // one for each item, once they are lasting
  std::vector<home> homes_;
  std::vector<used> usages_;
  std::vector<int> stray_devices_;  // those with memory that no framework is known to own
  marks copies_;
  std::size_t held_by_choice_ = 0;  // bytes; see `choose_to_hold`
  std::uint32_t order_ = CBX_ORDER_STREAM;
  std::uint32_t dst_space_ = CBX_SPACE_UNKNOWN;
  std::uint32_t src_space_ = CBX_SPACE_UNKNOWN;
  bool lasting_ = false;
  bool has_producers_ = false;
  bool has_foreign_device_memory_ = false;  // that is, not of a cbx.Array
  bool has_unknown_device_memory_ = false;  // that is, not plain
};

// Runs a step for one array, and turns whatever it raises into a refusal of one line that names it.
template <class Step>
void for_array(label called, Step step) {
  try {
    step();
  } catch (const failure& cause) {
    throw failure(cause.status, called.text() + ": " + cause.what(), called.item);
  } catch (const nb::cast_error&) {
    refuse(called.text() + ": its address, shape or strides are not integers", called.item);
  } catch (const nb::python_error& cause) {
    if (!cause.matches(PyExc_Exception) || cause.matches(PyExc_MemoryError)) {
      throw;
    }
    const std::string text = nb::str(cause.value()).c_str();
    refuse(called.text() + ": " + text.substr(0, text.find('\n')), called.item);
  }
}

// Whether the current streams of torch, which has started CUDA, and of CuPy are the legacy one.
bool are_default_streams_current(int device);

// By torch's public methods.
nb::object storage_of(nb::handle tensor);
range memory_of(nb::handle storage);

}  // namespace cbx::python

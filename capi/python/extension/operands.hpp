// Reads the layouts of Python's arrays, and keeps their memory alive.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "dlpack.hpp"
#include "support.hpp"
#include "torch_records.hpp"

namespace cbx::python {

constexpr int on_host = -1;

struct layout {
  std::byte* data = nullptr;
  nb::object type;  // its name, such as "float32"
  std::size_t element_size = 0;
  std::size_t rank = 0;
  std::array<std::size_t, CBX_MAX_RANK> shape;
  std::array<std::ptrdiff_t, CBX_MAX_RANK> strides;  // in bytes
  std::size_t size = 0;                              // of all the elements, in bytes
  bool c_order = false;  // they are dense, and the last dimension runs fastest
  int device = on_host;
  bool read_only = false;
  bool complex = false;  // known only of DLPack's types

  // These two look at the dimensions from `first` on. Dense elements fill one range, in any order.
  std::size_t bytes(std::size_t first) const;
  bool dense(std::size_t first = 0) const;

  nb::tuple shape_tuple(std::size_t first = 0) const;
};

// What to call an array in an error: "srcs[3]", or "src" if it is in no list.
struct label {
  const char* name;
  std::uint64_t item = no_item;

  std::string text() const;
};

// The arrays of one call.
class operands {
 public:
  using home = std::pair<nb::handle, int>;  // a framework or None, and a device

  operands() = default;
  operands(const operands&) = delete;
  operands& operator=(const operands&) = delete;
  ~operands();

  void reserve(std::size_t arrays) { tensors_.reserve(arrays); }
  layout add(nb::handle array, label called, bool written);
  // Prepares for adding the arrays that follow `item`.
  void look_ahead(const nb::tuple& arrays, std::size_t item) const {
    for (const reader& known : readers_) {
      if (known.known_records) {
        torch_records::look_ahead(arrays, item, known.type);
      }
    }
  }

  // A torch tensor can be given other memory (`tensor.data = ...`), so whatever outlasts the call
  // must hold storages instead. That costs as much as the rest of the reading and is no use once
  // the copy is over, so it stops and returns false if `event`, unless null, has passed.
  bool hold_storages(cbx_event event = nullptr);

  // Each home that holds an array, in the order met.
  nb::list homes() const;
  // The one whose current stream is all that work on these arrays needs, or null.
  const home* lone_home() const;
  // An (order, array) for each device array whose producer must be told the stream.
  nb::list awaited() const { return awaited_; }

 private:
  // A Reader of _readers.py, unpacked.
  struct reader {
    nb::object type;
    nb::object describe;
    nb::object framework;
    nb::object order;
    nb::object inspect;  // torch only
    const dlpack::exchange_api* exchange;
    bool tries_buffer;
    bool known_records;
    nb::object requires_grad;  // the type's descriptor of that, while autograd is on
  };

  const reader& reader_of(nb::handle array);
  void read(nb::handle array, bool written, layout& out);
  bool read_buffer(nb::handle array, layout& out);
  static void check_tensor(const reader& how, nb::handle tensor, const layout& found, bool written);

  std::vector<reader> readers_;
  std::vector<home> homes_;
  nb::list awaited_;
  std::vector<nb::object> owners_;
  std::vector<nb::object> tensors_;
  std::deque<Py_buffer> buffers_;  // an exporter may point into one, so they never move
};

}  // namespace cbx::python

// Tiny chunks that lie together on the device, handed to the engine as one.
//
// The engine would join them too, but it spends some 25 ns on planning each, which is several times
// what copying a scalar through a buffer costs.
#pragma once

#include <memory>

#include "core/types.hpp"

namespace cbx::impl {

class bundle {
 public:
  // Takes the leading chunks, which are in device order, up to `most` bytes on the device with gaps
  // of less than `gap_limit`. Reads an upload's sources now, and fills its gaps with zeros.
  bundle(std::span<chunk> chunks, bool upload, std::size_t most, std::size_t gap_limit);
  bundle(const bundle&) = delete;
  bundle& operator=(const bundle&) = delete;

  // The list to copy instead, in the same storage: the bundle, and the chunks that it did not take.
  [[nodiscard]] chunk_span chunks() const { return rest_; }

  // How many it took: none, or two or more.
  [[nodiscard]] std::size_t count() const { return bytes_ ? taken_.size() + 1 : 0; }

  // Once a download has arrived.
  void unpack() const;

 private:
  std::unique_ptr<std::byte[]> bytes_;
  address begin_ = 0;
  chunk_span taken_;  // but the last, whose place in the list is the bundle's
  chunk last_{};
  chunk_span rest_;
};

}  // namespace cbx::impl

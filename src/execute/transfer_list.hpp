// Collects ranges for driver copies. It cuts them at the ends of allocations, which no driver copy
// may cross, and queues them whenever it is full, so that its memory stays bounded.
#pragma once

#include "execute/stream_queue.hpp"

namespace cbx::impl {

class transfer_list {
 public:
  transfer_list(stream_queue& out, const step& work, bool batch)
      : out_(out), step_(work), batch_(batch), transfers_(out.workspace().chunks) {
    transfers_.clear();
  }

  void add(chunk rest) {
    while (rest.size != 0) {
      const std::size_t size =
          std::min(rest.size, unbroken_size(out_.resources().limits, step_.dst, step_.src, rest));
      if (transfers_.size() == tuning::listed_rows) {
        flush();
      }
      transfers_.push(part_of(rest, 0, size));
      rest = part_of(rest, size, rest.size - size);
    }
  }

  void flush() {
    out_.transfer(transfers_.view(), batch_);
    transfers_.clear();
  }

 private:
  stream_queue& out_;
  const step& step_;
  bool batch_;
  buffer<chunk>& transfers_;
};

}  // namespace cbx::impl

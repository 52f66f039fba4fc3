// A call's hold on a block of scratch, whose stream works beside the caller's.
#pragma once

#include "execute/stream_queue.hpp"

namespace cbx::impl {

class relay {
 public:
  explicit relay(stream_queue& out)
      : out_(out),
        block_(out.resources().state.scratch.take(out.stream_id(),
                                                  out.resources().settings.scratch_limit)) {}

  // False if there was no scratch to be had.
  explicit operator bool() const { return block_ != nullptr; }

 protected:
  // Orders one of the two streams after the other.
  void hand_over(cbx_stream from, cbx_stream to) const {
    out_.target().record_event(block_->handover, from);
    out_.target().wait_event(to, block_->handover);
  }

  // Has `work` use a region. It must leave the caller's stream behind all that it queues.
  void use_region(std::size_t region, function_ref<void()> work) {
    context& target = out_.target();
    try {
      work();
      target.record_event(block_->emptied[region], out_.stream());
    } catch (...) {
      // No event covers this work, so only the two streams can say when the memory is free.
      block_->lost = true;
      target.sync_stream(block_->stream);
      target.sync_stream(out_.stream());
      block_->lost = false;
      throw;
    }
  }

  stream_queue& out_;
  scratch_pool::lease block_;
};

}  // namespace cbx::impl

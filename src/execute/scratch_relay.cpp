#include "execute/scratch_relay.hpp"

#include <utility>

namespace cbx::impl {

void scratch_relay::hand_over(cbx_stream from, cbx_stream to) const {
  out_.target().record_event(block_->handover, from);
  out_.target().wait_event(to, block_->handover);
}

void scratch_relay::pass(function_ref<void()> fill, function_ref<void()> empty) {
  context& target = out_.target();
  cbx_event emptied = block_->emptied[passed_++ % scratch_block::regions];
  if (std::exchange(must_follow_stream_, false)) {
    hand_over(out_.stream(), block_->filler);
  }
  target.wait_event(block_->filler, emptied);
  try {
    out_.queue_in(block_->filler, fill);
    hand_over(block_->filler, out_.stream());
    empty();
    target.record_event(emptied, out_.stream());
  } catch (...) {
    // No event covers this wave, so only the two streams can say when its memory is free.
    block_->lost = true;
    target.sync_stream(block_->filler);
    target.sync_stream(out_.stream());
    block_->lost = false;
    throw;
  }
}

}  // namespace cbx::impl

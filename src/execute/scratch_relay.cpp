#include "execute/scratch_relay.hpp"

#include <utility>

namespace cbx::impl {

void scratch_relay::pass(function_ref<void()> fill, function_ref<void()> empty) {
  const std::size_t region = passed_++ % scratch_block::regions;
  if (std::exchange(must_follow_stream_, false)) {
    hand_over(out_.stream(), block_->stream);
  }
  out_.target().wait_event(block_->stream, block_->emptied[region]);
  use_region(region, [&] {
    out_.queue_in(block_->stream, fill);
    hand_over(block_->stream, out_.stream());
    empty();
  });
}

}  // namespace cbx::impl

// Passes waves through a block of scratch. For each wave, the block's own stream fills a region,
// and the caller's stream then empties it, while the next is being filled. An upload is filled by a
// copy engine and emptied by a kernel, and a download the other way round.
//
// The caller's stream waits for every fill, so whatever follows in it follows all of the work.
#pragma once

#include "execute/relay.hpp"

namespace cbx::impl {

class scratch_relay : public relay {
 public:
  // `reads_in_stream_order` says that the fills must wait for earlier work in the caller's stream.
  scratch_relay(stream_queue& out, bool reads_in_stream_order)
      : relay(out), must_follow_stream_(reads_in_stream_order) {}

  // Waves are numbered from 0, and passed in that order.
  [[nodiscard]] address region_of(std::size_t wave) const {
    return address_of(block_->memory) + wave % scratch_block::regions * scratch_block::region_size;
  }
  void pass(function_ref<void()> fill, function_ref<void()> empty);

 private:
  bool must_follow_stream_;
  std::size_t passed_ = 0;
};

}  // namespace cbx::impl

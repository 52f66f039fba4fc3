// Records the caller's events while a kernel is still running. A launch for each layer would idle
// the bus, and beside large products most launches would wait for room. So one kernel moves many
// layers, and counts its finished turns for each, in scratch. The block's own stream waits for each
// count in turn, and records that layer's event.
//
// CUDA cannot see that those waits depend on the kernels. They are queued after the kernels, so
// that two streams that share a hardware queue cannot deadlock.
#pragma once

#include "execute/relay.hpp"
#include "planner/row_tables.hpp"

namespace cbx::impl {

class event_relay : public relay {
 public:
  using relay::relay;

  // Clears the counters and calls `submit`, which launches the kernels and then records events.
  // Later work in the caller's stream follows those events.
  void run(std::size_t layers, function_ref<void()> submit);

  [[nodiscard]] address counters() const { return address_of(block_->memory); }
  // Copies a table from staging to the device, since every warp reads all of it. Gives its address.
  address fetch_table(address staged, std::size_t size);
  // For each table that is launched.
  void expect(const shape_table& table);
  void record(std::size_t layer, cbx_event event);

 private:
  using counts = std::array<kernels::u32, tuning::most_counted_layers>;

  counts turns_{};
};

}  // namespace cbx::impl

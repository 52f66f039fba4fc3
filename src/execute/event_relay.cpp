#include "execute/event_relay.hpp"

namespace cbx::impl {

void event_relay::run(std::size_t layers, function_ref<void()> submit) {
  use_region(0, [&] {
    // The driver's own memset may be a kernel that has to wait for room.
    static constexpr counts zeros{};
    const chunk clear{block_->memory, zeros.data(), layers * sizeof zeros[0]};
    if (!out_.target().try_copy(clear, out_.stream())) {
      fail(CBX_ERROR_DRIVER, "the driver refused to clear the counters for the events");
    }
    out_.result().queued = true;
    hand_over(out_.stream(), block_->stream);
    submit();
    hand_over(block_->stream, out_.stream());
    // Under WSL2 the driver may hold launches back until their own stream is asked about.
    static_cast<void>(out_.target().stream_done(out_.stream()));
  });
}

address event_relay::fetch_table(address staged, std::size_t size) {
  // Its indices are one stretch, which is a small part of a wave.
  static_assert(sizeof(counts) + kernels::largest_shape_table + tuning::smallest_wave_bytes <=
                scratch_block::region_size);
  const address place = counters() + sizeof(counts);
  out_.transfer_table({pointer_to(place), pointer_to(staged), size});
  return place;
}

void event_relay::expect(const shape_table& table) {
  for_records(table.bytes.data(), table.records_size,
              [&](const kernels::shape& form, const kernels::axis* /*inner*/, std::size_t /*at*/) {
                turns_.at(form.layer) += form.end_turn - form.first_turn;
              });
}

void event_relay::record(std::size_t layer, cbx_event event) {
  out_.target().write_and_wait({}, {counters() + layer * sizeof turns_[0], turns_.at(layer)},
                               block_->stream);
  out_.target().record_event(event, block_->stream);
}

}  // namespace cbx::impl

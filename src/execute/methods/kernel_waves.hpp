// The wave sources of the staged kernel methods, for another method to build on. Each of these
// makes one, and gives it to `use`.
#pragma once

#include "execute/pipeline.hpp"

namespace cbx::impl::methods {

using wave_user = function_ref<void(wave_source&)>;

void with_slot_waves(stream_queue& out, const step& work, wave_user use);
void with_table_waves(stream_queue& out, const step& work, wave_user use);
void with_row_waves(stream_queue& out, const step& work, wave_user use);

template <auto WithWaves>
void run_waves(stream_queue& out, const step& work) {
  WithWaves(out, work, [&](wave_source& waves) { run_pipeline(out, waves, work); });
}

}  // namespace cbx::impl::methods

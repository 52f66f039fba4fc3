// The ways of putting a step's chunks before the kernel.
#pragma once

#include "engine/call.hpp"

namespace cbx::impl {

// False, with nothing done, for a staged step of uneven sizes: that needs `wave_cutter::cut`.
bool try_launching(call& self, const step& work);

// `entries` is a copy, which the host can read, of the table at `table`.
void launch_table(call& self, const step& work, const kernels::list_header& header,
                  const kernels::piece* entries, address table);

}  // namespace cbx::impl

// The ways of putting a step's chunks before the kernel.
#pragma once

#include "execute/pipeline.hpp"

namespace cbx::impl {

// False, with nothing done, for a staged step of uneven sizes: that needs `wave_cutter::cut`.
bool try_launching(call& self, const step& work);

inline std::size_t largest_table(const call& self) {
  return self.recorder() != nullptr ? 64 * mib : self.slice_size();
}

// Puts a table where the device can read it, for `launch(address)`.
template <class Launch>
void with_table(call& self, const void* bytes, std::size_t size, Launch launch) {
  if (recording* const into = self.recorder()) {
    launch(into->add_table(self, bytes, size));
    return;
  }
  staging_lease lease = self.take_staging(size, when_full::reuse);
  lease.will_use(size);
  write_staging(self, lease, {lease.memory().host, bytes, size});
  launch(lease.memory().device);
  lease.fence();
}

// `entries` is a copy, which the host can read, of the table at `table`.
void launch_table(call& self, const step& work, const kernels::list_header& header,
                  const kernels::piece* entries, address table);

}  // namespace cbx::impl

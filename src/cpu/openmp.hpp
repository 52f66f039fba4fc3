// Asks the OpenMP runtimes that the process has loaded for their CPUs.
//
// With OMP_PROC_BIND or OMP_PLACES set, a runtime binds the main thread to one *place*, often one
// core, before cbx first runs. Linux then no longer knows which CPUs the launcher gave the process.
// The runtime does, since it made its places from those CPUs.
#pragma once

#include <vector>

namespace cbx::impl {

// The CPUs of all places, in rising order. There are none unless a runtime is loaded as a shared
// library and the environment tells it to bind threads. It loads no library itself.
std::vector<int> openmp_cpus();

}  // namespace cbx::impl

// What a test program is running on.
#pragma once

namespace cbx::test {

enum class target { host, stand_in, gpu };

// The host back end if CBX_BACKEND=host, else whichever libcuda.so.1 the loader finds. Where that
// leaves no device, the first call says so and ends the process with status 77.
target current_target();

inline bool on_host() { return current_target() == target::host; }
inline bool on_stand_in() { return current_target() == target::stand_in; }
inline bool on_gpu() { return current_target() == target::gpu; }

// 12080 for CUDA 12.8; 0 on the host back end.
int driver_version();

// An export of libcuda.so.1, or null.
void* driver_symbol(const char* name);

}  // namespace cbx::test

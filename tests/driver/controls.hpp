// The stand-in libcuda.so.1 runs the CUDA back end where there is no GPU. It puts off stream work
// until something waits for it, refuses what the real driver refuses, and aborts with a message on
// what the real driver leaves undefined. It has two devices.
//
// STAND_IN_DRIVER names the driver that it plays:
//   12.0, 12.8, 13.0   that version (13.0 by default); 11.8 is too old for cbx, and 12.0 has
//                      no stream memory operations
//   12.0-no-kernels    any version with this suffix cannot load kernel images
//   stub               the toolkit's link-time stub
//   no-device          a driver with no GPU
//   broken             a driver whose GPU cannot be initialised
//
// Tests reach what follows through the export `stand_in_controls`.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace cbx::stand_in {

// What has been created and not yet destroyed.
struct census {
  std::uint64_t allocations = 0;
  std::uint64_t pinned_bytes = 0;
  std::uint64_t registrations = 0;
  std::uint64_t streams = 0;
  std::uint64_t events = 0;
  std::uint64_t modules = 0;
  std::uint64_t pools = 0;
  std::uint64_t user_objects = 0;

  bool operator==(const census&) const = default;
};

struct launch_record {
  unsigned blocks = 0;
  unsigned threads = 0;
  bool top_priority = false;
};

struct controls {
  census (*take_census)();
  // Copies, kernels and host functions ever queued or captured.
  std::uint64_t (*work_queued)();
  // How often any thread has called the entry point of this name.
  std::uint64_t (*calls_of)(const char* name);

  launch_record (*last_launch)();

  // Has this thread's next call but `skipped` fail. A call that releases something still does.
  void (*fail_call)(unsigned skipped, CUresult result);
  // Undoes that. Returns the name of the call that failed, or null if none did.
  const char* (*stop_failing)();
  // A fault in the current context: its queued work is dropped and all later calls fail.
  void (*break_context)();

  // Later allocations of device memory fail, as on a device that is full.
  void (*fill_device)(bool on);

  // Later registrations have another address on the device. They must be of shared mappings.
  void (*alias_registrations)(bool on);
  // The CPU faults on device memory, and so does a kernel on memory that its context cannot reach.
  // Costs system calls for each piece of work.
  void (*hide_device_memory)(bool on);

  // Whether this thread is running the stand-in's own code.
  bool (*inside_driver)();

  // Waits for every stream of both devices.
  void (*finish_all_work)();
};

}  // namespace cbx::stand_in

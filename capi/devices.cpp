// Devices and what they can do.
#include "backend/backend.hpp"
#include "backend/kernels/images.hpp"
#include "boundary.hpp"
#include "core/config.hpp"
#include "core/settings.hpp"
#include "memory/context_state.hpp"

using namespace cbx::impl;

cbx_status cbx_device_count(int32_t* count) {
  return guarded(__func__, [&] {
    required(count, "count") = 0;
    const int found = active_backend().device_count();
    note_device_count(found);
    *count = found;
  });
}

cbx_status cbx_device_select(int32_t device) {
  return guarded(__func__, [&] { selected_device() = device == -1 ? -1 : checked_device(device); });
}

cbx_status cbx_device_current(int32_t* device) {
  return guarded(__func__, [&] {
    int32_t& answer = required(device, "device");
    answer = active_backend().context_of(default_stream, selected_device(), {}).device();
  });
}

cbx_status cbx_device_capabilities(int32_t device, cbx_capabilities* capabilities) {
  return guarded(__func__, [&] {
    checked_struct_size(capabilities, "capabilities");
    backend& active = active_backend();
    const binding bound(active.primary_context(checked_device(device)));
    const device_description description = active.describe(device);
    const std::string why_no_kernel =
        current_config(device).kernel ? bound->load(copy_kernels) : "CBX_KERNEL is off";
    log_workers(*bound);

    cbx_capabilities found{};
    found.backend = active.kind();
    found.driver_version = active.driver_version();
    found.routes = bit_of(route::async) | bit_of(route::coalesce) |
                   (bound->caps().batch ? bit_of(route::batch) : 0) |
                   (why_no_kernel.empty() ? bit_of(route::kernel) : 0);
    found.compute_capability = bound->caps().compute_capability;
    found.multiprocessors = bound->caps().multiprocessors;
    found.numa_node = bound->caps().numa_node;
    found.memory_bytes = description.memory_bytes;
    write_text(found.name, sizeof found.name, description.name);
    write_text(found.why_no_batch, sizeof found.why_no_batch, description.why_no_batch);
    write_text(found.why_no_kernel, sizeof found.why_no_kernel, why_no_kernel);
    write_output(capabilities, found, "capabilities");
  });
}

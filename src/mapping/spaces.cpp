#include "mapping/spaces.hpp"

#include "backend/backend.hpp"
#include "core/error.hpp"

namespace cbx::impl {
namespace {

usability host_access(space kind) {
  const bool all_host = active_backend().kind() == CBX_BACKEND_HOST;
  return kind == space::unknown || (kind == space::device && !all_host) ? usability::none
                                                                        : usability::native;
}

region region_in(context& asker, const void* pointer) {
  return pointer != nullptr ? binding(asker)->region_at(address_of(pointer))
                            : region{.kind = space::unknown};
}

// Peer access is enabled for each context, so the caller's own is asked where that is possible.
context& context_of_executor(int executor) {
  backend& active = active_backend();
  if (executor < 0 || executor >= active.device_count()) {
    refuse("executor is {}; choose CBX_EXECUTOR_HOST or a device from 0 to {}", executor,
           active.device_count() - 1);
  }
  context& current = active.context_of(default_stream, executor, {});
  return current.device() == executor ? current : active.primary_context(executor);
}

}  // namespace

usability device_access(int device, const capabilities& caps, const region& memory) {
  const auto remote_if = [](bool can) { return can ? usability::remote : usability::none; };
  if (memory.kind == space::unknown) {
    return usability::none;
  }
  if (caps.synchronous) {
    return usability::native;
  }
  if (memory.kind == space::pageable) {
    return remote_if(caps.pageable_access);
  }
  if (memory.kind == space::managed) {
    const bool migrates = memory.device == device || caps.concurrent_managed_access;
    return caps.managed_memory && migrates ? usability::native : remote_if(caps.managed_memory);
  }
  const bool own = memory.kind == space::device && memory.device == device;
  return own && memory.reachable ? usability::native : remote_if(memory.reachable);
}

region region_of(const void* pointer) { return region_in(active_backend().any_context(), pointer); }

usability access_to(int executor, const void* pointer) {
  if (executor == CBX_EXECUTOR_HOST) {
    const region found = region_of(pointer);
    return found.gpu_only ? usability::none : host_access(found.kind);
  }
  context& asker = context_of_executor(executor);
  return device_access(executor, asker.caps(), region_in(asker, pointer));
}

usability access_to(int executor, std::uint32_t kind, int device) {
  if (kind == CBX_SPACE_UNKNOWN || kind > CBX_SPACE_MANAGED) {
    refuse("space is {}; choose CBX_SPACE_PAGEABLE, _PINNED, _DEVICE or _MANAGED", kind);
  }
  region memory{.kind = static_cast<space>(kind), .reachable = true};
  if (!is_host(memory.kind)) {
    memory.device = checked_device(device);
  }
  if (executor == CBX_EXECUTOR_HOST) {
    return host_access(memory.kind);
  }
  const context& asker = context_of_executor(executor);
  if (memory.kind == space::device && device != executor) {
    memory.reachable = active_backend().can_access_peer(executor, device);
  }
  return device_access(executor, asker.caps(), memory);
}

}  // namespace cbx::impl

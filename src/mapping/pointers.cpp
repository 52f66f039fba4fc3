#include "mapping/pointers.hpp"

#include "classify/bounds.hpp"
#include "classify/checks.hpp"
#include "mapping/spaces.hpp"

namespace cbx::impl {
namespace {

void check_device_mode(address at, const region& found, const context& target, const item& name) {
  // Memory that a graph has yet to map has no known end, and cannot be asked about.
  const bool of_graph = found.kind == space::device && found.end == 0;
  if (of_graph || device_access(target.device(), target.caps(), found) != usability::none) {
    return;
  }
  if (found.kind == space::device) {
    name.refuse("ptr {:#x} is on device {}, which the stream's device {} does not reach", at,
                found.device, target.device());
  }
  name.refuse(
      "ptr {:#x} has mode CBX_POINTER_DEVICE, but is {} memory that the stream's device "
      "cannot use; choose CBX_POINTER_HOST or CBX_POINTER_DEFERRED",
      at, name_of(found.kind));
}

space check_pointer(const cbx_variable& one, const context& target, pointer_cache& map,
                    const item& name) {
  const address at = address_of(one.ptr);
  const bool device_mode = one.mode == CBX_POINTER_DEVICE;
  const region found = map.find(at, device_mode ? page_trust::none : page_trust::whole);
  if (found.kind == space::unknown) {
    name.refuse("ptr {:#x} is in a reserved range of device addresses where nothing is mapped", at);
  }
  if (device_mode) {
    check_device_mode(at, found, target, name);
  } else if (found.kind == space::device) {
    name.refuse(
        "ptr {:#x} is device memory, but its mode is for host memory; choose CBX_POINTER_DEVICE",
        at);
  }
  check_bounds(map, found, at, one.size, "ptr", name);
  // Registrations may lie end to end.
  for (region part = found;
       device_mode && part.kind == space::pinned && one.size > part.end - at;) {
    const address end = part.end;
    part = map.find(end, page_trust::none);
    if (device_access(target.device(), target.caps(), part) == usability::none) {
      name.refuse("ptr {:#x} + {} runs {} bytes past its pinned memory", at, one.size,
                  one.size - (end - at));
    }
  }
  return found.kind;
}

}  // namespace

std::vector<space> check_pointers(variable_span variables, space promise, bool check,
                                  const context& target, pointer_cache& map) {
  std::vector<space> spaces(variables.size(), promise);
  const pointer_cache::page_test known_pageable = map.pageable_pages(page_trust::whole);
  for (std::size_t index = 0; index < variables.size(); ++index) {
    const cbx_variable& one = variables[index];
    const address at = address_of(one.ptr);
    if (at == 0 || one.size == 0) {
      continue;
    }
    const bool on_host = one.mode != CBX_POINTER_DEVICE;
    if (on_host && promise != space::unknown) {
      if (check) {
        check_promise(at, one.size, role::src, promise, map, variable_item(index));
      }
    } else if (on_host && known_pageable(at)) {
      spaces[index] = space::pageable;
    } else {
      spaces[index] = check_pointer(one, target, map, variable_item(index));
    }
  }
  return spaces;
}

}  // namespace cbx::impl

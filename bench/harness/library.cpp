#include "harness/library.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

namespace bench {

std::string other_name(const std::string& name) { return "other " + name; }

bool is_other(const std::string& name) { return name.starts_with(other_name("")); }

std::string library::label(const std::string& name) const {
  return linked() ? name : other_name(name);
}

void library::require(cbx_status status) const {
  if (status != CBX_OK) {
    throw std::runtime_error(linked() ? last_error() : path + ": " + last_error());
  }
}

library load_library(const std::string& path) {
  // Both builds have one soname, so a bare file name would find the linked one again.
  library other{.path = std::filesystem::absolute(path)};
  // RTLD_DEEPBIND keeps a build's calls to its own exports out of the linked build.
  void* const handle = dlopen(other.path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (handle == nullptr) {
    throw std::invalid_argument(std::string("--against: ") + dlerror());
  }
  const auto bind = [&]<class function>(function& entry, const char* name) {
    entry = reinterpret_cast<function>(dlsym(handle, name));
    if (entry == nullptr) {
      throw std::invalid_argument("--against: " + path + " is no libcbx: it lacks " + name);
    }
  };
  bind(other.copy_bytes, "cbx_copy_bytes");
  bind(other.copy_bytes_ex, "cbx_copy_bytes_ex");
  bind(other.copy_strided, "cbx_copy_strided");
  bind(other.copy_indexed, "cbx_copy_indexed");
  bind(other.copy_device_list, "cbx_copy_device_list");
  bind(other.plan_create, "cbx_plan_create");
  bind(other.plan_create_strided, "cbx_plan_create_strided");
  bind(other.plan_create_indexed, "cbx_plan_create_indexed");
  bind(other.plan_create_device_list, "cbx_plan_create_device_list");
  bind(other.plan_launch, "cbx_plan_launch");
  bind(other.plan_launch_indexed, "cbx_plan_launch_indexed");
  bind(other.plan_destroy, "cbx_plan_destroy");
  bind(other.map, "cbx_map");
  bind(other.unmap, "cbx_unmap");
  bind(other.warm_up, "cbx_warm_up");
  bind(other.last_error, "cbx_last_error");
  bind(other.version_string, "cbx_version_string");
  if (other.last_error == library{}.last_error) {
    throw std::invalid_argument("--against: " + path +
                                " is the library that this program runs; name a copy of it");
  }
  return other;
}

}  // namespace bench

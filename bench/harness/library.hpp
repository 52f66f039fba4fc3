// One build of libcbx.so.1, as a table of the functions that rows time. The benchmark is linked
// with one build, and --against loads a second beside it. Each has its own settings, staging memory
// and worker threads, and a plan or mapping may only be given to the build that made it.
#pragma once

#include <cbx/cbx.h>

#include <string>

namespace bench {

// By default, the build that the program is linked with.
struct library {
  std::string path;  // of a loaded build; empty for the linked one

  decltype(&cbx_copy_bytes) copy_bytes = cbx_copy_bytes;
  decltype(&cbx_copy_bytes_ex) copy_bytes_ex = cbx_copy_bytes_ex;
  decltype(&cbx_copy_strided) copy_strided = cbx_copy_strided;
  decltype(&cbx_copy_indexed) copy_indexed = cbx_copy_indexed;
  decltype(&cbx_copy_device_list) copy_device_list = cbx_copy_device_list;
  decltype(&cbx_plan_create) plan_create = cbx_plan_create;
  decltype(&cbx_plan_create_strided) plan_create_strided = cbx_plan_create_strided;
  decltype(&cbx_plan_create_indexed) plan_create_indexed = cbx_plan_create_indexed;
  decltype(&cbx_plan_create_device_list) plan_create_device_list = cbx_plan_create_device_list;
  decltype(&cbx_plan_launch) plan_launch = cbx_plan_launch;
  decltype(&cbx_plan_launch_indexed) plan_launch_indexed = cbx_plan_launch_indexed;
  decltype(&cbx_plan_destroy) plan_destroy = cbx_plan_destroy;
  decltype(&cbx_map) map = cbx_map;
  decltype(&cbx_unmap) unmap = cbx_unmap;
  decltype(&cbx_warm_up) warm_up = cbx_warm_up;
  decltype(&cbx_last_error) last_error = cbx_last_error;
  decltype(&cbx_version_string) version_string = cbx_version_string;

  bool linked() const { return path.empty(); }

  // What this build's contender is called: "plan" for the linked build, else "other plan".
  std::string label(const std::string& name) const;

  // Throws on a failure, with this build's own message.
  void require(cbx_status status) const;
};

// Throws std::invalid_argument if the file is no libcbx, or is the linked one.
library load_library(const std::string& path);

// The name of the loaded build's contender that does what `name` does in the linked build.
std::string other_name(const std::string& name);
bool is_other(const std::string& name);

}  // namespace bench

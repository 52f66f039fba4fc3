// Modules and launches. A kernel is found by its name and run on the CPU.
#include <cstring>
#include <string_view>

#include "backend/kernels/images.hpp"
#include "driver/entry.hpp"

namespace cbx::stand_in {
namespace {

const impl::kernel_image* const known_images[] = {&impl::copy_kernels};

constexpr std::uint32_t fatbin_magic = 0xba55ed50;

constexpr int top_priority = -5;

struct function {
  const impl::kernel* code = nullptr;
  CUmodule parent = nullptr;
  bool loaded = false;
};

handle_table<CUfunction, function>& functions() {
  static auto& only = *new handle_table<CUfunction, function>;
  return only;
}

// Functions load lazily, and loading waits for the device.
function& loaded(CUfunction handle) {
  function& found = *functions().at(handle);
  const int device = driver().modules.at(found.parent)->owner->device;
  if (!found.loaded) {
    wait_for_device(device);
    found.loaded = true;
  }
  return found;
}

void module_load(CUmodule* handle, const void* image) {
  context& owner = current_context();
  check_other_captures();
  require(std::memcmp(image, &fatbin_magic, sizeof fatbin_magic) == 0, CUDA_ERROR_INVALID_IMAGE);
  require(driver().loads_kernels, CUDA_ERROR_NO_BINARY_FOR_GPU);
  *handle = driver().modules.add(std::make_shared<module>(module{&owner}));
}

void module_unload(CUmodule handle) { driver().modules.remove(handle); }

void get_function(CUfunction* handle, CUmodule parent, const char* name) {
  driver().modules.at(parent);
  for (const impl::kernel_image* image : known_images) {
    for (const impl::kernel& each : image->kernels) {
      if (std::string_view(name) == each.name) {
        *handle = functions().add(std::make_shared<function>(function{&each, parent}));
        return;
      }
    }
  }
  throw refusal{CUDA_ERROR_NOT_FOUND};
}

void get_attribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  loaded(handle);
  *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024

                                                                : 0;
}

void launch(CUfunction handle, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
            unsigned threads, unsigned threads_y, unsigned threads_z, unsigned /*shared_bytes*/,
            CUstream in, void** parameters, void** extra) {
  const std::shared_ptr<stream> to = stream_of(in);
  const function& launched = loaded(handle);
  require(driver().modules.at(launched.parent)->owner == to->owner, CUDA_ERROR_INVALID_HANDLE);
  require(blocks > 0 && blocks <= INT32_MAX && threads > 0 && threads <= 1024);
  require(blocks_y * blocks_z * threads_y * threads_z == 1 && extra == nullptr);
  const impl::kernel* code = launched.code;
  require(code->argument_size <= (driver().version >= 12010 ? 32764U : 4096U));
  std::vector<std::max_align_t> argument(code->argument_size / sizeof(std::max_align_t) + 1);
  std::memcpy(argument.data(), parameters[0], code->argument_size);
  submit(to, {operation::kernel,
              [=, copy = std::move(argument)] { code->run_on_cpu(copy.data(), blocks, threads); }});
}

void get_priority_range(int* least, int* greatest) {
  current_context();
  if (least != nullptr) {
    *least = 0;
  }
  *greatest = top_priority;
}

void launch_with(const CUlaunchConfig* how, CUfunction handle, void** parameters, void** extra) {
  const bool urgent = how->numAttrs != 0;
  require(!urgent || (how->numAttrs == 1 && how->attrs->id == CU_LAUNCH_ATTRIBUTE_PRIORITY &&
                      how->attrs->value.priority == top_priority));
  launch(handle, how->gridDimX, how->gridDimY, how->gridDimZ, how->blockDimX, how->blockDimY,
         how->blockDimZ, how->sharedMemBytes, how->hStream, parameters, extra);
  driver().last_launch = {how->gridDimX, how->blockDimX, urgent};
}

const entry_points kernel_entries = {
    STAND_IN(cuModuleLoadData, 2000, module_load),
    STAND_IN(cuModuleUnload, 2000, module_unload),
    STAND_IN(cuModuleGetFunction, 2000, get_function),
    STAND_IN(cuFuncGetAttribute, 2020, get_attribute),
    STAND_IN(cuLaunchKernelEx, 11060, launch_with),
    STAND_IN(cuCtxGetStreamPriorityRange, 5050, get_priority_range),

};

}  // namespace
}  // namespace cbx::stand_in

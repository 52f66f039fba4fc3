// Loads cbx's kernels into a CUDA context, and launches them.
#include "backend/cuda/cuda_context.hpp"
#include "backend/residents.hpp"
#include "core/error.hpp"
#include "core/log.hpp"

namespace cbx::impl::cuda {
namespace {

// Whether an error means that this driver cannot run the image. Trying again would not help, so the
// image's kernels are switched off and the call goes on without them.
bool is_about_the_image(CUresult result) {
  switch (result) {
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_NOT_SUPPORTED:
      return true;
    default:
      return false;
  }
}

}  // namespace

const cuda_context::module* cuda_context::find_module(const kernel_image& image) const {
  const module* known = modules_.load(std::memory_order_acquire);
  while (known != nullptr && known->image != &image) {
    known = known->next;
  }
  return known;
}

[[gnu::hot]] const cuda_context::module& cuda_context::module_of(const kernel_image& image) {
  if (const module* known = find_module(image)) {
    return *known;
  }
  const residents_paused paused;
  const std::scoped_lock lock(loading_);
  if (const module* known = find_module(image)) {
    return *known;
  }
  const relaxed_capture relaxed(api_);
  auto added = std::make_unique<module>();
  added->image = &image;
  added->functions.resize(image.kernels.size());
  added->next = modules_;

  api_.check(api_.ctx_get_priority_range(nullptr, &added->top_priority),
             "cuCtxGetStreamPriorityRange");

  CUmodule handle = nullptr;
  CUresult result = api_.module_load_data(&handle, image.fatbin);
  const bool loaded = result == CUDA_SUCCESS;
  for (std::size_t i = 0; i < image.kernels.size() && result == CUDA_SUCCESS; ++i) {
    result = api_.module_get_function(&added->functions[i], handle, image.kernels[i].name);
    // Asking about a function makes a lazy driver load it now rather than at its first launch.
    int unused = 0;
    if (result == CUDA_SUCCESS) {
      result = api_.func_get_attribute(&unused, CU_FUNC_ATTRIBUTE_NUM_REGS, added->functions[i]);
    }
  }
  if (result != CUDA_SUCCESS) {
    if (loaded) {
      api_.module_unload(handle);
    }
    if (!is_about_the_image(result)) {
      api_.raise(result, "loading cbx's kernels");
    }
    added->problem = formatted(
        "the CUDA {}.{} driver cannot load kernels built with the {}.{} toolkit on device {}: {}",
        api_.version / 1000, api_.version % 1000 / 10, CUDA_VERSION / 1000,
        CUDA_VERSION % 1000 / 10, device(), api_.describe(result));
    log(CBX_LOG_WARNING,
        "{}; small copies will be slower. Update the driver, or build cbx with a "
        "toolkit that is no newer than it",
        added->problem);
  }
  modules_.store(added.get(), std::memory_order_release);
  return *added.release();
}

[[gnu::hot]] void cuda_context::launch(const kernel& which, const launch_grid& grid,
                                       const void* argument, cbx_stream stream) {
  const module& loaded = module_of(*which.image);
  if (!loaded.problem.empty()) {
    fail(CBX_ERROR_UNSUPPORTED, "{}", loaded.problem);
  }
  CUlaunchAttribute priority{};
  priority.id = CU_LAUNCH_ATTRIBUTE_PRIORITY;
  priority.value.priority = loaded.top_priority;
  const CUlaunchConfig config{
      grid.blocks,          1, 1, grid.threads, 1, 1, 0, static_cast<CUstream>(stream), &priority,
      grid.urgent ? 1U : 0U};
  const auto index = static_cast<std::size_t>(&which - which.image->kernels.data());
  void* parameters[] = {const_cast<void*>(argument)};
  api_.check(api_.launch_kernel(&config, loaded.functions[index], parameters, nullptr),
             "cuLaunchKernelEx");
}

}  // namespace cbx::impl::cuda

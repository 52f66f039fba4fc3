#include "preload/engine.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

#include "core/parse.hpp"
#include "preload/dlsym.hpp"
#include "preload/driver.hpp"

namespace cbx::impl::preload {
namespace {

struct engine_functions {
  decltype(&cbx_last_error) last_error;
  decltype(&cbx_pointer_space) pointer_space;
  decltype(&cbx_warm_up) warm_up;
  decltype(&cbx_copy_bytes_ex) copy_bytes;
  decltype(&cbx_copy_strided) copy_strided;
};

constinit engine_functions engine{};

// The program's own library if it has one, so that both share staging and workers.
void* open_engine() {
  constexpr const char* soname = "libcbx.so.1";
  if (void* const loaded = dlopen(soname, RTLD_NOW | RTLD_NOLOAD)) {
    return loaded;
  }
  const char* const named = std::getenv("CBX_LIBRARY");
  std::string path(trimmed(named != nullptr ? named : ""));
  if (Dl_info self{}; path.empty() && dladdr(&engine, &self) != 0) {
    path = self.dli_fname;
    path = path.substr(0, path.rfind('/') + 1) + soname;
  }
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
}

// Gives the cause of a failure, or nothing.
std::string try_to_start(address device_memory) {
  void* const library = open_engine();
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(next_dlsym()(library, name));
    return function != nullptr;
  };
  if (library == nullptr || !find(engine.last_error, "cbx_last_error") ||
      !find(engine.pointer_space, "cbx_pointer_space") || !find(engine.warm_up, "cbx_warm_up") ||
      !find(engine.copy_bytes, "cbx_copy_bytes_ex") ||
      !find(engine.copy_strided, "cbx_copy_strided")) {
    const char* const cause = dlerror();
    return cause != nullptr ? cause : "libcbx.so.1 cannot be loaded";
  }
  std::uint32_t found = CBX_SPACE_UNKNOWN;
  if (engine.pointer_space(pointer_to(device_memory), &found, nullptr) != CBX_OK) {
    return engine.last_error();
  }
  return found == CBX_SPACE_DEVICE ? "" : "it is on its host back end; see CBX_BACKEND";
}

// The engine merges rows that touch, so a contiguous view is as good as a chunk.
cbx_view view_of(const box& copy, const side& of) {
  return {
      .data = pointer_to(of.base + of.offset),
      .element_size = copy.width,
      .rank = 2,
      .shape = {copy.depth, copy.height},
      .strides = {static_cast<std::ptrdiff_t>(of.plane), static_cast<std::ptrdiff_t>(of.pitch)}};
}

}  // namespace

bool start_engine(address device_memory) {
  static constinit std::atomic<bool> tried{false};
  static constinit std::atomic<bool> ready{false};
  if (!ready && !tried.exchange(true)) {
    const std::string problem = try_to_start(device_memory);
    if (!problem.empty()) {
      give_up(problem);
    }
    ready = problem.empty();
  }
  return ready;
}

bool load_kernels(CUstream stream) { return engine.warm_up(stream) == CBX_OK; }

// The default order is the driver's: it reads and fills pageable memory before it returns, and
// touches all other memory in stream order.
bool copy_by_engine(const batch& list, space to, space from, bool with_kernels) {
  cbx_options options{};
  options.struct_size = sizeof options;
  options.dst_space = static_cast<std::uint32_t>(to);
  options.src_space = static_cast<std::uint32_t>(from);
  options.flags = with_kernels ? 0 : CBX_FLAG_NO_KERNEL;

  if (list.sizes != nullptr) {
    std::vector<chunk> chunks(list.count);
    for (std::size_t i = 0; i < list.count; ++i) {
      chunks[i] = {pointer_to(list.dsts[i]), pointer_to(list.srcs[i]), list.sizes[i]};
    }
    return engine.copy_bytes(chunks.data(), list.count, &options, list.stream) == CBX_OK;
  }
  std::vector<cbx_view> dsts(list.count);
  std::vector<cbx_view> srcs(list.count);
  for (std::size_t i = 0; i < list.count; ++i) {
    const box one = list.entry(i);
    dsts[i] = view_of(one, one.dst);
    srcs[i] = view_of(one, one.src);
  }
  return engine.copy_strided(dsts.data(), srcs.data(), list.count, &options, list.stream) == CBX_OK;
}

}  // namespace cbx::impl::preload

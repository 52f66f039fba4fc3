#include "cpu/openmp.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <memory>
#include <set>
#include <string_view>

#include "core/parse.hpp"

namespace cbx::impl {
namespace {

// Asking LLVM's runtime about places starts it, so that is left alone where it binds no thread.
bool is_told_to_bind() {
  const auto value = [](const char* name) {
    const char* const text = std::getenv(name);
    return lowered(trimmed(text != nullptr ? text : ""));
  };
  return value("OMP_PROC_BIND") != "false" &&
         std::ranges::any_of(
             std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"},
             [&](const char* name) { return !value(name).empty(); });
}

// A search for the path of one loaded runtime. It allocates nothing, and so cannot throw, since it
// runs under the dynamic loader's lock.
struct runtime_search {
  std::size_t to_skip;
  std::array<char, PATH_MAX> path{};

  // Python packages load private copies, under names such as libgomp-a34b3233.so.1, which a lookup
  // of the symbols in the global scope would miss.
  static int visit(dl_phdr_info* library, std::size_t /*size*/, void* data) {
    auto& self = *static_cast<runtime_search*>(data);
    const std::string_view path = library->dlpi_name;
    const auto is_named = [file = path.substr(path.rfind('/') + 1)](std::string_view start) {
      return file.starts_with(start);
    };
    if (!std::ranges::any_of(std::array{"libgomp", "libomp", "libiomp", "libnvomp"}, is_named) ||
        self.to_skip-- != 0) {
      return 0;
    }
    path.copy(self.path.data(), self.path.size() - 1);
    return 1;
  }
};

void add_places(void* runtime, std::set<int>& cpus) {
  const auto count_places = reinterpret_cast<int (*)()>(dlsym(runtime, "omp_get_num_places"));
  const auto count_cpus = reinterpret_cast<int (*)(int)>(dlsym(runtime, "omp_get_place_num_procs"));
  const auto get_cpus =
      reinterpret_cast<void (*)(int, int*)>(dlsym(runtime, "omp_get_place_proc_ids"));
  if (count_places == nullptr || count_cpus == nullptr || get_cpus == nullptr) {
    return;
  }
  for (int place = 0; place < count_places(); ++place) {
    std::vector<int> ids(static_cast<std::size_t>(count_cpus(place)));
    get_cpus(place, ids.data());
    cpus.insert(ids.begin(), ids.end());
  }
}

}  // namespace

std::vector<int> openmp_cpus() {
  if (!is_told_to_bind()) {
    return {};
  }
  std::set<int> cpus;
  for (std::size_t index = 0;; ++index) {
    runtime_search search{index};
    if (dl_iterate_phdr(runtime_search::visit, &search) == 0) {
      return {cpus.begin(), cpus.end()};
    }
    const std::unique_ptr<void, int (*)(void*)> runtime(
        dlopen(search.path.data(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
    if (runtime) {
      add_places(runtime.get(), cpus);
    }
  }
}

}  // namespace cbx::impl

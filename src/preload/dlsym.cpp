// Sanitizers and allocators call dlsym before anything else has started, so for their symbols this
// file calls no function but the loader's.
#include "preload/dlsym.hpp"

#include <dlfcn.h>

#include <atomic>

namespace cbx::impl::preload {

dlsym_function next_dlsym() {
  // The first version of dlsym, which every later C library keeps.
#ifdef __x86_64__
  constexpr const char* version = "GLIBC_2.2.5";
#else
  constexpr const char* version = "GLIBC_2.17";
#endif
  static constinit std::atomic<dlsym_function> next{nullptr};
  if (next == nullptr) {
    const auto own = reinterpret_cast<dlsym_function>(dlvsym(RTLD_NEXT, "dlsym", version));
    next = reinterpret_cast<dlsym_function>(own(RTLD_NEXT, "dlsym"));
  }
  return next;
}

}  // namespace cbx::impl::preload

#pragma GCC visibility push(default)
extern "C" {

// The loader reads the meaning of RTLD_NEXT and RTLD_DEFAULT from the return address. So the last
// call here is compiled to a jump, which leaves the caller's in place.
void* dlsym(void* handle, const char* name) noexcept {
  using namespace cbx::impl::preload;
  const bool of_driver = name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
  const dlsym_function answer = of_driver && handle != RTLD_NEXT
                                    ? dlsym_for(name, __builtin_return_address(0))
                                    : next_dlsym();
  return reinterpret_cast<void* (*)(void*, const char*) noexcept>(answer)(handle, name);
}

// AddressSanitizer ends a program if another library is loaded before it, in case that one replaces
// malloc. This one does not.
const char* __asan_default_options() { return "verify_asan_link_order=0"; }

}  // extern "C"
#pragma GCC visibility pop

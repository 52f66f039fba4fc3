// Puts a wrapper in front of each of the driver's entry points, however the program finds it: by
// linking, by dlsym or by cuGetProcAddress. A wrapper belongs to the one function that the program
// would have got, so it cannot mistake its version or its default stream.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <span>
#include <tuple>

#include "preload/dlsym.hpp"
#include "preload/driver.hpp"
#include "preload/entry_points.hpp"

namespace cbx::impl::preload {
namespace {

// Set while a handler runs. The calls that it, the engine or the driver then make go straight on.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool inside_handler = false;

// The first wrapper of an entry point is the exported one. Lookups may find more than one function
// for it where a tool or a shim stands before the driver, as under WSL2.
constexpr std::size_t wrappers_for_each = 4;

struct entry_point {
  const char* name;
  int version;
  const char* symbol;
  bool per_thread;
  void* (*wrapper)(std::size_t index);
  std::array<std::atomic<void*>, wrappers_for_each> targets = {};
};

// What the program would have bound to. The driver may be in a library's private scope.
void* next_definition(const char* symbol) {
  void* const library = loaded_driver();
  void* const next = next_dlsym()(RTLD_NEXT, symbol);
  return next != nullptr || library == nullptr ? next : next_dlsym()(library, symbol);
}

template <entry_point& Entry, auto Handler>
struct wrappers;

template <entry_point& Entry, class... Args, CUresult (*Handler)(const hooked_call&, Args...)>
struct wrappers<Entry, Handler> {
  template <std::size_t Index>
  using parameter = std::tuple_element_t<Index, std::tuple<Args...>>;

  [[gnu::noinline]] static CUresult through(void* target, Args... args) {
    const auto forward = [&] { return reinterpret_cast<CUresult (*)(Args...)>(target)(args...); };
    if (inside_handler) {
      return forward();
    }
    struct scope {
      scope() { inside_handler = true; }
      ~scope() { inside_handler = false; }
    } const inside;
    return Handler({forward, target, Entry.per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY},
                   args...);
  }

  template <std::size_t Index>
  static CUresult call(Args... args) {
    return through(Entry.targets[Index], args...);
  }

  static CUresult linked(Args... args) {
    if (Entry.targets[0] == nullptr) {
      Entry.targets[0] = next_definition(Entry.symbol);
    }
    return Entry.targets[0] != nullptr ? call<0>(args...) : CUDA_ERROR_NOT_FOUND;
  }

  static void* at(std::size_t index) {
    constexpr std::array<CUresult (*)(Args...), wrappers_for_each> all{linked, call<1>, call<2>,
                                                                       call<3>};
    return reinterpret_cast<void*>(all[index]);
  }
};

void* wrapped(entry_point& entry, void* target) {
  for (std::size_t index = 1; index < wrappers_for_each; ++index) {
    void* bound = nullptr;
    if (target == entry.wrapper(index) ||
        entry.targets[index].compare_exchange_strong(bound, target) || bound == target) {
      return entry.wrapper(index);
    }
  }
  return target;
}

std::span<entry_point* const> entry_points();

// A later driver may answer a name with a signature that is not known here. So the answer is
// wrapped only if it is the very function that the driver gives for a known version.
template <class... Status>
CUresult get_proc_address(const hooked_call& call, const char* name, void** found, int /*version*/,
                          cuuint64_t /*flags*/, Status... /*status*/) {
  const CUresult result = call.forward();
  if (result != CUDA_SUCCESS || *found == nullptr) {
    return result;
  }
  const auto ask =
      reinterpret_cast<CUresult (*)(const char*, void**, int, cuuint64_t, Status...)>(call.target);
  for (entry_point* entry : entry_points()) {
    // Per-thread default streams came with CUDA 7.0.
    const int version = std::max(entry->version, entry->per_thread ? 7000 : 0);
    const cuuint64_t form = entry->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                              : CU_GET_PROC_ADDRESS_DEFAULT;
    void* known = nullptr;
    if (std::strcmp(entry->name, name) == 0 &&
        ask(name, &known, version, form, Status{}...) == CUDA_SUCCESS && known == *found) {
      *found = wrapped(*entry, known);
      break;
    }
  }
  return result;
}

entry_point* entry_of(const char* symbol) {
  const auto all = entry_points();
  const auto found = std::ranges::find_if(
      all, [&](const entry_point* entry) { return std::strcmp(entry->symbol, symbol) == 0; });
  return found != all.end() ? *found : nullptr;
}

bool in_one_object(const void* a, const void* b) {
  Dl_info of_a{};
  Dl_info of_b{};
  return dladdr(a, &of_a) != 0 && dladdr(b, &of_b) != 0 && of_a.dli_fbase == of_b.dli_fbase;
}

void* wrapping_dlsym(void* handle, const char* symbol) {
  void* found = next_dlsym()(handle, symbol);
  // A program that asks whether there is a driver must not be answered by this library's exports.
  if (in_one_object(found, reinterpret_cast<void*>(wrapping_dlsym))) {
    found = next_definition(symbol);
  }
  return found != nullptr ? wrapped(*entry_of(symbol), found) : nullptr;
}

// Whether this is code of a libcbx.so.1, under whatever name and whoever loaded it.
bool is_engine(const void* code) {
  Dl_info object{};
  void* const library =
      dladdr(code, &object) != 0 ? dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (library == nullptr) {
    return false;
  }
  const bool is_it = in_one_object(next_dlsym()(library, "cbx_version"), code);
  dlclose(library);
  return is_it;
}

}  // namespace

// A list of as many parameters, or arguments, as the name says.
#define CBX_LIST_0(ITEM)
#define CBX_LIST_1(ITEM) ITEM(0)
#define CBX_LIST_2(ITEM) CBX_LIST_1(ITEM), ITEM(1)
#define CBX_LIST_3(ITEM) CBX_LIST_2(ITEM), ITEM(2)
#define CBX_LIST_4(ITEM) CBX_LIST_3(ITEM), ITEM(3)
#define CBX_LIST_5(ITEM) CBX_LIST_4(ITEM), ITEM(4)
#define CBX_LIST_6(ITEM) CBX_LIST_5(ITEM), ITEM(5)
#define CBX_LIST_8(ITEM) CBX_LIST_6(ITEM), ITEM(6), ITEM(7)
#define CBX_LIST_9(ITEM) CBX_LIST_8(ITEM), ITEM(8)
#define CBX_LIST_10(ITEM) CBX_LIST_9(ITEM), ITEM(9)
#define CBX_LIST_11(ITEM) CBX_LIST_10(ITEM), ITEM(10)
#define CBX_PARAMETER(index) own::parameter<index> a##index
#define CBX_ARGUMENT(index) a##index

// Defines an entry point and its export, in a namespace of their own.
#define CBX_HOOK(space, name, version, symbol, per_thread, count, ...)                           \
  namespace space {                                                                              \
  extern entry_point entry;                                                                      \
  using own = wrappers<entry, &__VA_ARGS__>;                                                     \
  constinit entry_point entry{name, version, symbol, per_thread, own::at};                       \
  [[gnu::visibility("default")]] CUresult exported(CBX_LIST_##count(CBX_PARAMETER)) asm(symbol); \
  CUresult exported(CBX_LIST_##count(CBX_PARAMETER)) {                                           \
    return own::linked(CBX_LIST_##count(CBX_ARGUMENT));                                          \
  }                                                                                              \
  }
// cuda.h defines many of the names as macros, so they are only pasted and quoted.
#define CBX_HOOK_ONE(name, version, suffix, ...) \
  CBX_HOOK(hook_##name##suffix, #name, version, #name #suffix, false, __VA_ARGS__)
#define CBX_HOOK_BOTH(name, version, suffix, end, ...)                             \
  CBX_HOOK(hook_##name##suffix, #name, version, #name #suffix, false, __VA_ARGS__) \
  CBX_HOOK(hook_##name##suffix##end, #name, version, #name #suffix #end, true, __VA_ARGS__)
CBX_ENTRY_POINTS(CBX_HOOK_ONE, CBX_HOOK_BOTH)

namespace {

std::span<entry_point* const> entry_points() {
#define CBX_NAME_ONE(name, version, suffix, ...) &hook_##name##suffix::entry,
#define CBX_NAME_BOTH(name, version, suffix, end, ...) \
  &hook_##name##suffix::entry, &hook_##name##suffix##end::entry,
  static constexpr std::array all{CBX_ENTRY_POINTS(CBX_NAME_ONE, CBX_NAME_BOTH)};
  return all;
}

}  // namespace

// The engine gets the driver's own functions, so that none of its copies is taken again.
dlsym_function dlsym_for(const char* symbol, const void* caller) {
  return inside_handler || entry_of(symbol) == nullptr || is_engine(caller) ? next_dlsym()
                                                                            : wrapping_dlsym;
}

}  // namespace cbx::impl::preload

#include "faults/heap.hpp"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

#include "support/cuda.hpp"

namespace cbx::test::heap {
namespace {

constexpr std::size_t no_cap = SIZE_MAX;

std::atomic<std::uint64_t> allocation_count;
std::atomic<std::size_t> in_use;
std::atomic<std::size_t> peak;
std::atomic<std::size_t> cap = no_cap;
std::size_t in_use_at_cap = 0;
std::atomic<bool (*)()> inside_driver;

thread_local bool armed = false;
thread_local bool failed = false;
thread_local unsigned to_skip = 0;

// Looking the stand-in up allocates, so operator new cannot do it.
void find_driver() {
  if (on_stand_in()) {
    inside_driver = stand_in_controls().inside_driver;
  }
}

bool admits(std::size_t size) {
  if (auto* ask = inside_driver.load(); ask != nullptr && ask()) {
    return true;
  }
  ++allocation_count;
  if (armed && to_skip-- == 0) {
    armed = false;
    failed = true;
    return false;
  }
  return cap == no_cap || in_use + size <= cap;
}

void* allocate(std::size_t size, std::size_t alignment) noexcept {
  void* made = nullptr;
  if (!admits(size) || posix_memalign(&made, std::max(alignment, sizeof made), size) != 0) {
    return nullptr;
  }
  const std::size_t now = in_use += malloc_usable_size(made);
  for (std::size_t most = peak; most < now && !peak.compare_exchange_weak(most, now);) {
  }
  return made;
}

void* allocate_or_throw(std::size_t size, std::size_t alignment) {
  void* made = allocate(size, alignment);
  return made != nullptr ? made : throw std::bad_alloc();
}

void release(void* made) noexcept {
  in_use -= malloc_usable_size(made);
  std::free(made);
}

constexpr std::size_t usual = __STDCPP_DEFAULT_NEW_ALIGNMENT__;

}  // namespace

std::uint64_t allocations() {
  find_driver();
  return allocation_count;
}

void fail_allocation(unsigned skipped) {
  find_driver();
  to_skip = skipped;
  armed = true;
}

bool stop_failing() {
  armed = false;
  return std::exchange(failed, false);
}

void cap_growth(std::size_t bytes) {
  find_driver();
  peak = in_use_at_cap = in_use;
  cap = in_use_at_cap + bytes;
}

std::size_t lift_cap() {
  cap = no_cap;
  return peak - in_use_at_cap;
}

}  // namespace cbx::test::heap

using namespace cbx::test::heap;

// Every form, since a sanitizer's own would not forward to the basic ones.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords
#define REPLACE(new_form, delete_form)                                                     \
  void* operator new_form(std::size_t size) { return allocate_or_throw(size, usual); }     \
  void* operator new_form(std::size_t size, std::align_val_t alignment) {                  \
    return allocate_or_throw(size, static_cast<std::size_t>(alignment));                   \
  }                                                                                        \
  void* operator new_form(std::size_t size, const std::nothrow_t&) noexcept {              \
    return allocate(size, usual);                                                          \
  }                                                                                        \
  void* operator new_form(std::size_t size, std::align_val_t alignment,                    \
                          const std::nothrow_t&) noexcept {                                \
    return allocate(size, static_cast<std::size_t>(alignment));                            \
  }                                                                                        \
  void operator delete_form(void* made) noexcept { release(made); }                        \
  void operator delete_form(void* made, std::size_t) noexcept { release(made); }           \
  void operator delete_form(void* made, const std::nothrow_t&) noexcept { release(made); } \
  void operator delete_form(void* made, std::align_val_t) noexcept { release(made); }      \
  void operator delete_form(void* made, std::size_t, std::align_val_t) noexcept { release(made); }
// NOLINTEND(bugprone-macro-parentheses)

REPLACE(new, delete)
REPLACE(new[], delete[])

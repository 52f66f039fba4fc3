// This program's operator new, which the library uses too. The stand-in driver's own allocations
// are never counted or failed.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cbx::test::heap {

// On all threads.
std::uint64_t allocations();

// Has this thread's next allocation but `skipped` fail.
void fail_allocation(unsigned skipped);
// Undoes that, and returns whether one failed.
bool stop_failing();

// Fails allocations, on any thread, that would grow the heap by more than this from now on.
void cap_growth(std::size_t bytes);
// Undoes that, and returns the most that it grew.
std::size_t lift_cap();

}  // namespace cbx::test::heap

// The tuned numbers of the preload library. Times are from an H100 on PCIe 5 with driver 580.
#pragma once

#include <chrono>

#include "core/types.hpp"

namespace cbx::impl::preload {

// At this size cbx was 1.7 times as fast as the driver up and 1.2 times down. At half of it, a
// download was slower.
inline constexpr std::size_t smallest_pageable_copy = mib;
// The driver stages this much of an asynchronous upload without waiting for the stream.
inline constexpr std::size_t driver_staging_bytes = 2 * mib;

// Without kernels, each contiguous range on the device is a transfer, which costs as much as the
// driver's staging of half this many bytes.
inline constexpr std::size_t smallest_transfer = 32 * kib;
// The engine lists narrower rows too slowly: it lost at 256 bytes, and won 2.4 times at 4,000.
inline constexpr std::size_t narrowest_row = 2 * kib;
// A download joins rows across gaps below this: the default of CBX_COALESCE_MAX_GAP.
inline constexpr std::size_t bridged_gap = 4 * kib;

// From this many entries a kernel beats the batch call, if they are on average no larger than this.
// The driver's batch downloads to pageable memory cost 20 microseconds an entry, at any size.
inline constexpr std::size_t shortest_batch = 16;
inline constexpr std::size_t largest_kernel_entry = 32 * kib;

// The driver gets the copies of any further threads that copy in one context at one time.
inline constexpr std::size_t most_copying_threads = 16;

// A launch or a small copy returns sooner, unless it is blocked.
inline constexpr std::chrono::microseconds longest_unblocked_call{20};

// The report calls this many copies in a row a loop, if none is larger than this.
inline constexpr std::size_t shortest_loop = 8;
inline constexpr std::size_t largest_loop_copy = 64 * kib;
// What it expects of a list call, to the stream synchronised.
inline constexpr double list_call_seconds = 15e-6;
inline constexpr double list_chunk_seconds = 50e-9;
inline constexpr double list_bytes_a_second = 20e9;

}  // namespace cbx::impl::preload

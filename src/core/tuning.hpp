// Every tuned number in the library, with its unit and the measurement behind it. None of them
// decides whether a copy is right. Unless a comment says otherwise, they were measured on an H100
// or H200 on PCIe 5 x16, with 16 Xeon cores. The numbers that users can change are settings, in
// settings_table.cpp.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "core/types.hpp"

namespace cbx::impl::tuning {

// ---- Classifying pointers ----------------------------------------------------------------------

// The driver may get a list of up to this many chunks as it is, so it is asked about each pointer.
inline constexpr std::size_t exact_list_chunks = 3;
// Linux is asked for a virtual memory area once a list spans this many pages. That takes about 5
// microseconds, where the driver takes 0.25 for each page.
inline constexpr std::size_t vma_list_pages = 24;
// Queries, of 1.6 microseconds each, that a new event in an idle stream is given to complete.
inline constexpr unsigned idle_event_queries = 8;
// After this many questions about one list, threads take turns to ask the driver. Questions from 16
// threads at once cost 0.7 microseconds each overall, and 0.2 in turns.
inline constexpr std::size_t questions_before_turns = 64;
// Linux is asked once this many pageable addresses have each needed a look-up.
inline constexpr std::size_t look_ups_before_vma = 4;
// Once this many chunks have each needed a look-up, the rest are likely to, and are checked in
// bulk. The driver answers twice as fast in address order.
inline constexpr std::size_t look_ups_before_bulk_check = 32;
// Pages that the pointer cache has room for. The most is enough for a list that spans 8 GiB.
inline constexpr std::size_t least_cached_pages = 1024;
inline constexpr std::size_t most_cached_pages = 2 * mib;
// Past this many allocations, inserting one in the cache costs as much as asking the driver again.
inline constexpr std::size_t most_cached_allocations = 512;
// Chunks that vector code passes or fails together, three times as fast as scalar code.
inline constexpr std::ptrdiff_t scan_group_chunks = 32;
// Workers check a long list in parts of this many chunks.
inline constexpr std::ptrdiff_t scan_part_chunks = 32768;
// CBX_FLAG_CHECK sorts at most this many rows of views that lie among each other: 192 MiB of them.
inline constexpr std::size_t most_checked_rows = 8 * mib;
// From this many shuffled addresses on, a radix sort beats comparisons, which mispredict.
inline constexpr std::size_t radix_sort_items = 32;

// ---- Costs that are not settings ---------------------------------------------------------------

// GB/s of payload within the device. Their ratio leaves such copies to the kernel up to tens of
// megabytes a chunk.
inline constexpr double device_copy_rate = 2050;
inline constexpr double device_kernel_rate = 1850;
// A kernel that crosses the bus takes a little from other kernels, and a copy engine almost
// nothing. So the kernel's bytes are priced this much higher, and a close race goes to the copy
// engine.
inline constexpr double kernel_surcharge = 1.1;
// A caller who asks for events computes while the copy runs. Beside large products, a kernel that
// is launched anew for each event takes at least this many times as long as a copy engine.
inline constexpr double kernel_surcharge_with_events = 2.5;
// A further download waits for no read across the bus, and costs this share of a further upload.
inline constexpr double download_share = 0.55;
// The first batch call of an upload moves entries of under this many bytes at only this many GB/s:
// 48 of 16 KiB took 400 microseconds, and 48 of 28 KiB took 130.
inline constexpr std::size_t slow_batch_entry_bytes = 26 * kib;
inline constexpr double slow_batch_rate = 3;
// Microseconds to write one entry of a kernel's table and read it across the bus.
inline constexpr double table_entry_us = 0.003;
// Microseconds to lease staging and record its event.
inline constexpr double staging_us = 2;
// The same, with a kernel's wait for a table that lies there.
inline constexpr double table_us = 4;
// Microseconds that a kernel takes to read a description of rows before it moves any.
inline constexpr double row_description_us = 2;
// Microseconds that a copy engine takes for each short row of a 2-D copy.
inline constexpr double plane_row_us = 0.0014;

// Microseconds that a copy through scratch spends on the wave that overlaps nothing. With the
// kernel's surcharge, this gives scratch the uploads from 5 MiB and the downloads from 7 MiB. On an
// idle GPU, 4 MiB take up to an eighth longer that way up, and a third longer down.
inline constexpr double scratch_upload_us = 18;
inline constexpr double scratch_download_us = 25;

// ---- Choosing a method -------------------------------------------------------------------------

// The driver takes a pageable source of up to this many bytes without waiting for the stream.
inline constexpr std::size_t driver_pageable_bytes = 64 * kib;
// One run of up to this many bytes is packed by a plain loop. The staging pipeline takes some 25 ns
// for each chunk, which is several times what copying a scalar costs.
inline constexpr std::size_t short_run_bytes = 32 * kib;
// Rows longer than this are listed as chunks, for which driver copies may be better.
inline constexpr std::size_t long_row_bytes = mib;
// The kernel takes views one after another, so many views of this few rows are faster as chunks.
inline constexpr std::size_t few_rows = 8;
// Up to this many such views still go with longer ones, which spares a launch.
inline constexpr std::size_t most_short_views = 32;
// Rows are listed as chunks about this many at a time, so that memory stays bounded.
inline constexpr std::size_t listed_rows = 8192;
// The most entries in one batch call. The driver starts on none of them until the call ends, so the
// bus is kept busy by short calls. About 52,000 entries are reported to crash one driver.
inline constexpr std::size_t batch_entries = 64;
// The calling thread takes this share of a further entry's cost to queue it: 0.55 microseconds on
// a quiet host, and twice that on a busy one. This gives it long lists of chunks from 32 KiB on.
inline constexpr double batch_queueing_share = 0.55;
// A stream that is held up takes 20,000 entries or a few more, and then the call blocks. So a list
// of more than this many stays with the kernel, unless its chunks are very large.
inline constexpr std::size_t most_overlapped_entries = 16384;

// ---- Kernels and their tables ------------------------------------------------------------------

// A kernel keeps this many microseconds of the link's rate in flight. Less leaves the bus idle, and
// more only slows the kernels beside it.
inline constexpr double upload_flight_us = 3.2;
// A turn takes longer where the warp must first find its rows, and much longer where workers are
// busy with the staging that it uses.
inline constexpr double row_upload_flight_us = 4.6;
inline constexpr double staged_flight_us = 8;
// Stores do not wait for the bus. A download that outruns it fills queues that other kernels need,
// and slowed them by 28 to 49% at 2.1. One that reads its table across the bus cannot outrun it.
inline constexpr double download_flight_us = 1.4;
inline constexpr double row_download_flight_us = 1.8;
inline constexpr double table_download_flight_us = 3;
// The link may be slower than its nominal rate, so other downloads are paced by a read that makes
// each turn this much longer. Short copies and short pieces are spared that.
inline constexpr double pacing_us = 1.8;
inline constexpr std::size_t smallest_paced_bytes = 4 * mib;
inline constexpr std::size_t smallest_paced_piece = 512;
// The same for a kernel that scatters from scratch or gathers into it. More is faster on an idle
// GPU, and slower beside large products, where its warps wait to get in.
inline constexpr double scratch_flight_us = 3;
// A launch of less than this many times that has a warp for every turn. Before a second round all
// its warps would wait at once, which cost 256 KiB about 1 microsecond of 11.
inline constexpr std::size_t single_round_factor = 2;
// What is in flight, in bytes: within the device, and for each unit of CBX_KERNEL_BLOCKS.
inline constexpr std::size_t device_flight_bytes = 8 * mib;
inline constexpr std::size_t block_upload_flight_bytes = 32 * kib;
inline constexpr std::size_t block_download_flight_bytes = 96 * kib;
// A warp can start beside a running cuBLAS block, but a new block cannot start beside the warp. So
// a long copy is cut into launches of about this many microseconds. Beside a loop of large
// products, 16 MiB slowed it by 13 to 18% in one launch, and by 5 to 11% in two. More launches
// slow it less, but each costs an idle bus 10 microseconds, and only about 260 warps get in during
// one product.
inline constexpr double launch_us = 200;
// Short chunks need more warps for as many bytes. Across the bus they get up to this many, and
// within the device this many on each multiprocessor.
inline constexpr unsigned most_bus_warps = 512;
inline constexpr unsigned most_warps_on_multiprocessor = 64;
// Launches of more than `most_bus_warps` have blocks of this many threads, which start sooner.
inline constexpr unsigned large_block_threads = 256;
// A kernel counts its progress for up to this many events, if that spares this many launches.
// Setting it up costs about as much as those.
inline constexpr std::size_t most_counted_layers = 1024;
inline constexpr std::size_t least_launches_spared = 3;
// The sizes in a list on the device are unknown. Across the bus it gets a launch for each so many
// chunks of its capacity, up to a limit, and warps enough if each moves this many bytes at once.
inline constexpr std::size_t device_list_launch_chunks = 2048;
inline constexpr std::size_t most_device_list_launches = 8;
inline constexpr std::size_t device_list_short_turn_bytes = 2048;
// Every warp searches a list of up to this many chunks for large ones, in 2 microseconds for each
// thousand. A longer list takes at least two launches instead, which costs 6 to 10. The second
// number is for a list in pinned memory.
inline constexpr std::size_t searched_list_chunks = 2048;
inline constexpr std::size_t searched_pinned_list_chunks = 128;
// Chunks of uneven sizes are cut into single tiles until there would be more entries than this.
inline constexpr std::size_t most_single_tiles = 131072;
// A warp waits a round trip on the bus for each shape that it reads, so it is given about this
// many.
inline constexpr std::size_t shapes_for_a_warp = 4;
// Rows shorter than this are narrow elements, which a kernel transposes. At this size a warp's rows
// already fill two lines.
inline constexpr std::size_t wide_row_bytes = 8;
// A transposed row takes in a further axis if it ends within a line and has fewer than this many.
inline constexpr std::size_t ragged_row_lines = 8;
// Transposed rows are cut to at most this many bytes, so that one fits in any staging.
inline constexpr std::size_t transposed_row_bytes = 32 * kib;
// In a pattern of at least this many bytes, a thread transposes this many words each time that it
// has found its row. Within the device that is 15% faster than one, which keeps small copies short.
inline constexpr std::size_t large_transpose_bytes = 2 * mib;
inline constexpr std::size_t large_transpose_words = 4;
// The GPU starts on this many entries while the CPU writes the next table, which has twice as many.
inline constexpr std::size_t first_table_entries = 8192;
// The largest table of a stored plan, in bytes. It lies in device memory.
inline constexpr std::size_t stored_table_bytes = 64 * mib;
// Tables shorter than these are written before a worker could wake.
inline constexpr std::size_t shared_offset_entries = 32768;
inline constexpr std::size_t shared_table_bytes = 3 * mib / 2;
// Offsets written between two tests of whether they fit, so that a list that does not costs little.
inline constexpr std::size_t offsets_between_tests = 128;

// ---- Staging -----------------------------------------------------------------------------------

// A transfer costs 2.6 microseconds, beside 78 for the bytes of the largest slab.
inline constexpr std::size_t largest_slab_bytes = 4 * mib;
inline constexpr std::size_t smallest_slab_bytes = 64 * kib;
// Slabs are cut into slices of at least this size: a thousand waiting streams then hold 16 MiB.
inline constexpr std::size_t smallest_slice_bytes = 16 * kib;
// A stream that keeps copying gets slices with room for this many calls, and so few event queries.
inline constexpr std::size_t leases_in_slice = 16;
// A call looks at this many of its own slices for room, and at this many others for finished ones.
inline constexpr std::size_t slices_searched = 8;
// cbx_warm_up makes this many slabs and events ready. One slab and these few events are a reserve.
inline constexpr std::size_t warm_slabs = 4;
inline constexpr std::size_t warm_events = 128;
inline constexpr std::size_t reserved_events = 32;
// A slab takes 3 to 5 ms to allocate. After this long the allocation counts as blocked.
inline constexpr std::chrono::milliseconds allocation_timeout{10};
// While it is blocked, a call that has no staging looks for some this often.
inline constexpr std::chrono::microseconds staging_poll{100};
// A chunk or row of this many bytes fits in the smallest slab, with room for its table.
inline constexpr std::size_t largest_slot_bytes = 48 * kib;
// The first wave's packing and the last wave's transfer overlap nothing, so a step is cut into this
// many waves. Each costs about 5 microseconds to queue, hence the least sizes.
inline constexpr std::size_t waves_for_a_step = 8;
inline constexpr std::size_t smallest_wave_bytes = 256 * kib;
inline constexpr std::size_t smallest_shared_wave_bytes = 512 * kib;
// A wave that is packed in stream order also costs a round trip to the task thread.
inline constexpr std::size_t smallest_task_wave_bytes = mib;
// Workers have half of these waves. A download needs the other three queued to keep the bus busy,
// since the calling thread queues only between its own shares of the unpacking.
inline constexpr std::size_t waves_in_flight = 6;

// A step through scratch has this many waves, of at least this many bytes, or there would be more
// launches than get in beside other kernels. With this many regions, neither of the two streams
// waits for the other.
inline constexpr std::size_t scratch_waves_for_a_step = 4;
inline constexpr std::size_t smallest_scratch_wave_bytes = 2 * mib;
inline constexpr std::size_t scratch_regions = 3;

// ---- Copying on the CPU ------------------------------------------------------------------------

// Host copies are listed in parts of at most this many bytes, for threads to share.
inline constexpr std::size_t pack_part_bytes = 64 * kib;
// Threads share rows in items of about this many bytes, so that rows of mixed sizes balance.
inline constexpr std::size_t row_item_weight = 4 * kib;
// Below this many bytes, a chunk's ragged ends cost more than streaming stores save on its middle.
inline constexpr std::size_t streaming_chunk_bytes = kib;
// A step that writes this many bytes overflows a core's own cache, and uses streaming stores.
inline constexpr std::size_t streaming_step_bytes = 2 * mib;
// A kernel reads staging 6 to 18% faster from an Intel processor's shared cache than from memory,
// if the upload and the cache have at least these many bytes. A copy engine does not.
inline constexpr std::size_t last_level_upload_bytes = 8 * mib;
inline constexpr long last_level_cache_bytes = 128 * mib;
// Bytes of the next chunk to prefetch. The hardware prefetcher needs a few misses to follow a jump.
inline constexpr std::size_t prefetch_bytes = kib;
// Finding a page takes longer than reading a kilobyte of it, so that starts this many chunks ahead.
inline constexpr std::size_t page_prefetch_chunks = 4;

// ---- Worker threads ----------------------------------------------------------------------------

// Eight threads reach 41 GB/s of a 54 GB/s link.
inline constexpr std::size_t most_default_workers = 8;
// Work is weighed in bytes, and each chunk adds this many.
inline constexpr std::size_t item_weight = 48;
// This many rows of a view weigh as much as one chunk.
inline constexpr std::size_t rows_for_an_item = 8;
// A task takes about 5 microseconds: long beside claiming it, short beside waiting for the last.
inline constexpr std::size_t task_weight = 48 * kib;
// Workers are woken from this weight on. One thread does half of it while another wakes.
inline constexpr std::size_t shared_weight = 768 * kib;
// One worker is woken for each such weight.
inline constexpr std::size_t worker_weight = 192 * kib;
// An idle worker sleeps after this. A slice crosses the bus sooner, so it stays up through a call.
inline constexpr std::chrono::microseconds worker_linger{120};

// ---- The task thread ---------------------------------------------------------------------------

// After its last task or new work it polls without a pause for this long. Then it naps between
// polls, for this fraction of the time that it has waited, and at most this long.
inline constexpr std::chrono::microseconds task_spin{200};
inline constexpr unsigned task_nap_divisor = 32;
inline constexpr std::chrono::microseconds longest_task_nap{1000};
// It looks at other streams after each so many bytes of a task.
inline constexpr std::size_t task_turn_bytes = 8 * mib;
// Calls that can have tasks pending at once. Each takes 8 bytes of registered memory.
inline constexpr std::size_t task_sequences = 16384;

// ---- What is kept for later calls --------------------------------------------------------------

// Bytes: of each thread's workspace, of a context's finished host tasks, and of its memory pool.
inline constexpr std::size_t kept_workspace_bytes = 64 * mib;
inline constexpr std::size_t kept_task_bytes = 32 * mib;
inline constexpr std::size_t kept_pool_bytes = 256 * mib;
// The pool's two calls are a third of the time of a small mapping (4 to 12 microseconds), so this
// many device blocks of up to this many bytes are cached.
inline constexpr std::size_t cached_blocks = 32;
inline constexpr std::size_t cached_block_bytes = 64 * kib;
// A plan keeps an event for each of this many streams. After that it reuses those that are done.
inline constexpr std::size_t plan_events = 16;

// ---- Rings -------------------------------------------------------------------------------------

// A wait spins, then yields, then sleeps in naps. Each stage lasts until the cost of the next, a
// system call or a wake-up, is a few per cent of the wait. All three are in microseconds.
inline constexpr std::int64_t ring_spin_us = 200;
inline constexpr std::int64_t ring_yield_us = 5000;
inline constexpr std::int64_t ring_nap_us = 50;
// GPU cycles that the kernel waits before it polls again. A round trip took 3.8 microseconds with
// no delay, 2.7 at 900 cycles and 3.1 at 1,600: too short a delay costs a whole trip across the
// bus.
inline constexpr std::uint64_t ring_settle_cycles = 1000;
// The driver is asked whether the kernel has died once no command has finished for this long.
inline constexpr std::chrono::milliseconds ring_silence{10};

}  // namespace cbx::impl::tuning

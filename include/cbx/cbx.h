/* cbx: many small copies between host and GPU, at close to the speed of one large copy.
 *
 *   cbx_chunk chunks[2] = {{device_a, host_a, 64}, {device_b, host_b, 4096}};
 *   if (cbx_copy_bytes_ex(chunks, 2, NULL, stream) != CBX_OK) puts(cbx_last_error());
 *
 * Terms:
 *  - A chunk is one range to copy: a destination, a source and a size.
 *  - An upload goes from host to device, and a download from device to host.
 *  - Pageable memory is ordinary host memory. Pinned memory is page-locked host memory, which the
 *    GPU can read and write.
 *  - Staging is a pool of pinned memory that cbx owns. The CPU copies pageable memory to or from
 *    staging, and the GPU does the rest. CBX_STAGING_LIMIT is the cap on its size.
 *  - Memory is touched "in stream order" if that happens after the stream's earlier work and before
 *    its later work. A stream has "passed" a call once it has finished all that the call queued.
 *
 * These rules hold for every function:
 *  - It is thread-safe, and never throws, aborts or exits. Like CUDA itself, it must not be called
 *    from a host function that a stream is running.
 *  - An error other than CBX_ERROR_PARTIAL means that nothing was queued. After any error the
 *    library stays usable, as far as the CUDA context does.
 *  - The calling thread's current CUDA context is left as it was found.
 *  - A struct that starts with `struct_size` may grow in later releases. Zero it, then set
 *    `struct_size` to its sizeof. The library accepts a struct that is shorter than its own. It
 *    accepts a longer input only if the extra bytes are zero. In an output it writes the fields
 *    that both it and the caller know.
 *
 * Loading the library does nothing; the first call that needs a device opens the driver. A child
 * forked after that call gets CBX_ERROR_UNSUPPORTED, since CUDA does not survive a fork.
 *
 * On a machine with no GPU, cbx uses its host back end. "Device" memory is then ordinary memory,
 * and streams finish their work during the call.
 */
#ifndef CBX_CBX_H
#define CBX_CBX_H

#include <stddef.h>
#include <stdint.h>

#define CBX_VERSION_MAJOR 1
#define CBX_VERSION_MINOR 1
#define CBX_VERSION_PATCH 0
#define CBX_VERSION (CBX_VERSION_MAJOR * 10000 + CBX_VERSION_MINOR * 100 + CBX_VERSION_PATCH)

#if defined(__GNUC__)
#define CBX_API __attribute__((visibility("default")))
#else
#define CBX_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors --------------------------------------------------------------------------------- */

typedef int32_t cbx_status;
enum {
  CBX_OK,
  CBX_ERROR_INVALID_ARGUMENT,
  CBX_ERROR_OUT_OF_MEMORY,
  CBX_ERROR_UNSUPPORTED, /* a valid request that this driver, device or state cannot serve */
  CBX_ERROR_NO_DEVICE,
  CBX_ERROR_DRIVER,
  CBX_ERROR_PARTIAL,   /* failed after some work was queued: the destinations are undefined, and
                          all memory must stay valid until the stream has passed the call */
  CBX_ERROR_NOT_READY, /* a query's answer, not a failure: cbx_last_error does not change */
  CBX_ERROR_TIMEOUT,
  CBX_ERROR_INTERNAL /* later releases may add more */
};

/* Describes this thread's last failure, or returns "" if there was none. The text is valid until
 * the thread's next failure. */
CBX_API const char* cbx_last_error(void);

/* Returns "CBX_OK", "CBX_ERROR_DRIVER" and so on, and never NULL. */
CBX_API const char* cbx_status_name(cbx_status status);

/* ---- Copying -------------------------------------------------------------------------------- */

/* A cudaStream_t or CUstream. NULL is the legacy default stream, even in a program compiled for
 * per-thread default streams: pass cudaStreamPerThread for those. */
typedef void* cbx_stream;

/* A cudaEvent_t or CUevent. An event that was never recorded counts as complete. */
typedef void* cbx_event;

/* Copies one range. It is cbx_copy_bytes_ex with one chunk and the default options.
 *
 * Between host and device it behaves as cudaMemcpyAsync does. From host to host it follows the
 * table of access orders below, whereas cudaMemcpyAsync waits for the stream and finishes before it
 * returns. */
CBX_API cbx_status cbx_copy_bytes(void* dst, const void* src, size_t size, cbx_stream stream);

typedef struct cbx_chunk {
  void* dst;
  const void* src;
  size_t size;
} cbx_chunk;

/* An access order says when cbx reads and writes host memory. Device memory, managed memory and
 * pinned destinations are always touched in stream order.
 *
 *   order        pageable source     pinned source       pageable destination
 *   AUTO         read before return  stream order        filled before return
 *   STREAM       stream order        stream order        stream order
 *   DURING_CALL  read before return  read before return  filled before return
 *   ANY          until the copy ends until the copy ends as STREAM, or before return
 *
 * A source that is not read in stream order may miss what earlier work in the stream writes to it.
 * A call that fills a destination before it returns first waits for the stream. Memory that cbx may
 * still touch after the call returns must stay valid until the stream has passed the call. Each
 * order holds on every route, driver and stream.
 *
 * Waiting: STREAM and ANY calls, and AUTO calls with no pageable memory, do not wait for their
 * stream. Other calls may wait for it when staging is at its cap or cannot grow. After cbx_warm_up,
 * neither a copy nor the creation of a plan waits for another stream, or for one of the program's
 * host functions. The driver forces these exceptions:
 *  - A stream holds about 1,000 pending operations, and then blocks the thread that adds more.
 *  - Kernels share CUDA_DEVICE_MAX_CONNECTIONS hardware queues, 8 by default. When that many
 *    streams are stalled, any kernel can wait behind one of them. CBX_FLAG_NO_KERNEL avoids that.
 *  - While any thread is blocked inside the driver, nothing can be allocated. A copy that needs
 *    more staging then waits up to 10 ms, and goes on with the staging that exists. It waits longer
 *    only if it is being captured, or if other streams hold all of the staging, including the
 *    reserve that cbx_warm_up sets aside.
 *  - In three cases cbx does the CPU's part of a copy in a host function, which can wait behind the
 *    program's own: in a graph, on a device without stream memory operations, and when more than
 *    16,384 calls are pending that need the CPU in stream order.
 *
 * Graph capture: the copy becomes part of the graph, and memory that is touched in stream order is
 * touched at each replay. ANY then means STREAM. With DURING_CALL, host sources are copied into
 * memory that the graph owns. A call is refused with CBX_ERROR_UNSUPPORTED if it has pageable
 * memory and the order AUTO, or if it would fill a destination before it returns. The capture stays
 * valid after that. A graph holds pinned memory for every pageable byte that it moves, and that
 * memory does not count towards the cap on staging. */
enum { CBX_ORDER_AUTO, CBX_ORDER_STREAM, CBX_ORDER_DURING_CALL, CBX_ORDER_ANY };

/* A memory space says where memory lives. cbx normally asks the driver for the space and the bounds
 * of the memory in a call. To skip those queries, and the bounds check with them, the caller can
 * name a space in cbx_options. That is called a promise:
 *  - PAGEABLE may be promised for any host memory, which is then treated as pageable.
 *  - PINNED means host memory that the stream's device reaches at the same address. In a copy from
 *    host to host, the CPU must reach it too.
 *  - DEVICE means memory of the stream's own device. */
enum {
  CBX_SPACE_UNKNOWN,
  CBX_SPACE_PAGEABLE,
  CBX_SPACE_PINNED,
  CBX_SPACE_DEVICE,
  CBX_SPACE_MANAGED
};

/* A route is a way of moving bytes. AUTO takes the cheapest route for each part of the list.
 *
 *   ASYNC     one driver copy for each chunk
 *   BATCH     the driver's batch call, cuMemcpyBatchAsync
 *   COALESCE  one transfer for each run: a group of chunks that lie close together on the device
 *   KERNEL    one scatter/gather kernel for many chunks
 *
 * Coalescing has two thresholds. cbx goes through the chunks in the order of their device
 * addresses. A chunk joins the current run if it has at most CBX_COALESCE_MAX_CHUNK bytes (32 KiB),
 * and starts less than CBX_COALESCE_MAX_GAP (4 KiB) after the run's end. A run never crosses the
 * end of an allocation. AUTO uses runs only where they cost less than the kernel.
 *
 * A run's transfer includes the gaps between its chunks. A download only reads them, so any such
 * gap will do. An upload overwrites them with zeros, so it crosses only a gap that lies inside
 * cbx_options.fresh and holds no other chunk. Elsewhere it joins only chunks that touch.
 *
 * The kernel uses little of the GPU, so that it runs beside other kernels. Under AUTO, and no other
 * route, a large copy that is staged during the call may cross the bus by driver copies instead.
 * The kernel then scatters or gathers on the device, through scratch memory that cbx owns
 * (CBX_SCRATCH_LIMIT). The report shows that as KERNEL, and counts the transfers.
 *
 * cbx departs from the route that the caller asked for only in these cases:
 *  - BATCH becomes ASYNC on drivers before 12.8, on the legacy default stream, and under capture.
 *  - COALESCE becomes ASYNC for a chunk that joins no run, for one that is not between host and
 *    device, and where the access order does not let the CPU touch the host side during the call.
 *  - KERNEL becomes what AUTO picks with CBX_FLAG_NO_KERNEL or CBX_KERNEL=off, where the driver
 *    cannot load the kernel, and for memory that the stream's device does not reach at the same
 *    address.
 *  - Every route becomes KERNEL when the indices or the list are on the device.
 *  - On every route the CPU copies chunks from host to host, and they are reported as ASYNC. Under
 *    capture the GPU copies those that touch no pageable memory at a replay. */
enum { CBX_ROUTE_AUTO, CBX_ROUTE_ASYNC, CBX_ROUTE_BATCH, CBX_ROUTE_COALESCE, CBX_ROUTE_KERNEL };

enum {
  /* Also refuse destinations that overlap each other or a source, a source inside `fresh`, and a
   * false promise. This costs a sort. Views that interleave are compared row by row, and refused
   * with CBX_ERROR_UNSUPPORTED beyond 2^23 rows. CBX_CHECK=1 sets this flag for every call. */
  CBX_FLAG_CHECK = 1,
  /* Launch no kernel, and use only driver copies. A driver copy within the device may still wait
   * for room on the GPU. */
  CBX_FLAG_NO_KERNEL = 2
};

/* What one call did. It is filled in when the call fails, too. */
typedef struct cbx_report {
  uint32_t struct_size;
  uint32_t routes;    /* bit (1 << route) for each route used; a run sets only COALESCE */
  uint64_t transfers; /* driver copies of the caller's data; each batch entry counts as one */
  uint64_t batch_calls;
  uint64_t kernel_launches;
  uint64_t runs;             /* groups of chunks that were coalesced */
  uint64_t coalesced_chunks; /* chunks in those groups */
  uint64_t staged_bytes;     /* bytes that passed through staging, with the gaps inside runs */
  uint64_t failed_chunk;     /* the index of the chunk at fault, or UINT64_MAX */
} cbx_report;

/* Zero in every field but struct_size gives the defaults.
 *
 * `fresh` and `fresh_size` name a block of the destination that holds nothing of value, such as one
 * that you have just allocated. cbx may then overwrite the padding between the chunks in that
 * block, and so upload them as one transfer. */
typedef struct cbx_options {
  uint32_t struct_size;
  uint32_t order;     /* CBX_ORDER_ */
  uint32_t dst_space; /* CBX_SPACE_: a promise that every destination is in this space */
  uint32_t src_space; /* the same for every source */
  uint32_t route;     /* CBX_ROUTE_: a preference; the report says what ran */
  uint32_t flags;     /* CBX_FLAG_ */
  void* fresh;        /* may be NULL */
  size_t fresh_size;
  cbx_report* report; /* may be NULL */
} cbx_options;

/* Copies a list of chunks, with any sizes and alignments, and any mix of directions and spaces.
 * Only the chunks' destinations change, and possibly the rest of `fresh`. `options` may be NULL.
 *
 * The call as a whole is ordered in its stream. Its chunks have no order among themselves, so no
 * destination may overlap another destination or a source. The list may be freed on return. An
 * empty list succeeds, and so does an empty chunk, whatever its pointers.
 *
 * These are refused before anything is queued, with a message that gives "chunk N" and the cause: a
 * null pointer, a range that wraps around the address space, a chunk that runs past its device
 * allocation, a destination that the driver knows to be read-only, an unknown enum or flag, and a
 * count above 2^28.
 *
 * A chunk that runs past the end of a registered (pinned) host range is split there. A chunk that
 * starts in pageable memory is treated as pageable throughout. A registered range may be mistaken
 * for pageable memory if it lies inside one 4 KiB page, was not made by cbx_host_register, and the
 * list also names unregistered bytes of that page. That makes no difference to CBX_ORDER_STREAM and
 * CBX_ORDER_DURING_CALL, which read both kinds of memory alike.
 *
 * The copy uses the stream's context. For a default stream that is the first of these that exists:
 * the thread's current context, the primary context of the device given to cbx_device_select, that
 * of the device whose memory is in the list, and that of device 0. */
CBX_API cbx_status cbx_copy_bytes_ex(const cbx_chunk* chunks, size_t count,
                                     const cbx_options* options, cbx_stream stream);

/* Says in words how cbx_copy_bytes_ex would move a list, and copies nothing. It refuses what that
 * call would refuse. Each line is one step of the copy, and a step that moves bytes names the route
 * that the report would show. CBX_LOG=debug prints the same lines as the steps run. The wording may
 * change between releases.
 *
 * Like snprintf, it writes at most `capacity` bytes, of which the last is a NUL. `length`, which
 * may be NULL, receives the length of the whole text. */
CBX_API cbx_status cbx_copy_explain(const cbx_chunk* chunks, size_t count,
                                    const cbx_options* options, cbx_stream stream, char* text,
                                    size_t capacity, size_t* length);

/* ---- Shapes: copies that are described, not listed ------------------------------------------- */
/* These calls follow the rules of cbx_copy_bytes_ex, but ignore `fresh`. In their reports,
 * `failed_chunk` is the index of the view or tensor pair at fault.
 *
 * Their CPU time and memory grow with the size of the description, and not with the number of
 * elements. That stops being so when the CPU itself must touch the bytes, when a route other than
 * the kernel is used, or when CBX_FLAG_CHECK is set.
 *
 * Indices or a list on the device always take the kernel route, and CBX_FLAG_CHECK cannot see the
 * memory that they name. */

#define CBX_MAX_RANK 15

/* A view is an array with strides. Element (i, j, ...) is at data + i * strides[0] + j * strides[1]
 * and so on. The dimensions may come in any order. A view of rank 0 is one element. */
typedef struct cbx_view {
  void* data;
  size_t element_size;
  size_t rank;
  size_t shape[CBX_MAX_RANK];
  ptrdiff_t strides[CBX_MAX_RANK]; /* in bytes; may be negative, and zero in a source */
} cbx_view;

/* Copies srcs[n] to dsts[n], element by element, for each n below `count`. The two views of a pair
 * must have the same rank, shape and element size. Their strides may differ, as in a transpose.
 *
 * A view of device memory must lie within one allocation. A view or tensor whose lowest byte is
 * pageable may be treated as pageable throughout. The elements of a destination must not overlap;
 * without CBX_FLAG_CHECK only the most obvious overlaps are refused. */
CBX_API cbx_status cbx_copy_strided(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                    const cbx_options* options, cbx_stream stream);

/* Copies a long list in which only some items are strided. The others are plain chunks, which are
 * much cheaper to read than views.
 *
 * A chunk whose size is CBX_NEXT_VIEW stands for the next pair of `dsts` and `srcs`, and there must
 * be `view_count` such chunks. In all else the call is like cbx_copy_strided with a pair of views
 * for every chunk, so errors name positions in `chunks`. */
#define CBX_NEXT_VIEW SIZE_MAX
CBX_API cbx_status cbx_copy_mixed(const cbx_chunk* chunks, size_t count, const cbx_view* dsts,
                                  const cbx_view* srcs, size_t view_count,
                                  const cbx_options* options, cbx_stream stream);

/* Two tensors, each of which is an array of equal blocks, such as the pages of a KV cache. Block n
 * of `dst` is at dst + n * dst_stride. */
typedef struct cbx_tensor_pair {
  void* dst;
  const void* src;
  size_t block_size;
  size_t dst_stride; /* in bytes; at least block_size */
  size_t src_stride;
  size_t dst_blocks; /* how many blocks each tensor has: the bound on its indices */
  size_t src_blocks;
} cbx_tensor_pair;

/* Says which blocks an indexed copy moves.
 *
 * Indices in host memory are checked and read before the call returns. Indices in device or managed
 * memory are read in stream order, so an earlier kernel may write them. Such an index that is out
 * of range for a tensor pair moves nothing in that pair, and sets `*status`. Only a kernel can use
 * such indices, so the call is refused with CBX_ERROR_UNSUPPORTED if a tensor is pageable, the
 * order is CBX_ORDER_DURING_CALL, or kernels are turned off.
 *
 * `events` let other streams start before the whole copy is done. They divide the tensor pairs into
 * `event_count` equal groups of consecutive pairs, such as the layers of a cache. The groups move
 * in order. Each event completes once its group has arrived, even if the group moves no bytes, and
 * before later work in the stream starts. If the call fills every destination before it returns,
 * the events all follow the last group. The events must belong to the stream's context, which cbx
 * cannot check beforehand. Under capture they are recorded as by cudaEventRecord, so other streams
 * of that capture can wait for them. */
typedef struct cbx_indices {
  uint32_t struct_size;
  uint32_t index_size; /* 4 or 8 bytes. Indices are signed, and a negative one is out of range */
  const void* dst;     /* NULL stands for 0, 1, 2, ... */
  const void* src;     /* likewise */
  size_t count;
  uint32_t* status; /* NULL, or a word of device or pinned memory. It is set to 1, in stream order,
                       if an index on the device is out of range, and is never cleared */
  /* From release 1.1: */
  const cbx_event* events; /* the array may be freed on return */
  size_t event_count;
  ptrdiff_t dst_stride; /* bytes from one index in `dst` to the next, or 0 if they are contiguous */
  ptrdiff_t src_stride; /* likewise */
  size_t src_index_size; /* 4 or 8 bytes, or 0 if `index_size` holds for `src` too */
} cbx_indices;

/* In every pair of tensors, copies block indices->src[i] to block indices->dst[i], for each i below
 * indices->count. No index may appear twice in indices->dst. A tensor in device memory must lie
 * within one allocation. */
CBX_API cbx_status cbx_copy_indexed(const cbx_tensor_pair* tensors, size_t tensor_count,
                                    const cbx_indices* indices, const cbx_options* options,
                                    cbx_stream stream);

/* Like cbx_copy_indexed, for tensors of any layout. Dimension 0 of each view numbers its blocks,
 * and its extent may differ between dsts[n] and srcs[n]. The other dimensions describe one block,
 * which is copied element by element, as by cbx_copy_strided. To index another axis, list it first:
 * a cache of shape [2, blocks, n] is the view of shape {blocks, 2, n}. */
CBX_API cbx_status cbx_copy_indexed_views(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                          const cbx_indices* indices, const cbx_options* options,
                                          cbx_stream stream);

/* Each of these is like cbx_copy_explain, for the call that it is named after. */
CBX_API cbx_status cbx_copy_strided_explain(const cbx_view* dsts, const cbx_view* srcs,
                                            size_t count, const cbx_options* options,
                                            cbx_stream stream, char* text, size_t capacity,
                                            size_t* length);
CBX_API cbx_status cbx_copy_indexed_explain(const cbx_tensor_pair* tensors, size_t tensor_count,
                                            const cbx_indices* indices, const cbx_options* options,
                                            cbx_stream stream, char* text, size_t capacity,
                                            size_t* length);
CBX_API cbx_status cbx_copy_indexed_views_explain(const cbx_view* dsts, const cbx_view* srcs,
                                                  size_t count, const cbx_indices* indices,
                                                  const cbx_options* options, cbx_stream stream,
                                                  char* text, size_t capacity, size_t* length);

/* Copies a list that the GPU reads in stream order, so an earlier kernel may write it. `chunks` has
 * room for `capacity` chunks. The first `*count` are copied, or all of them if `*count` is larger
 * or `count` is NULL. `chunks` and `count` must point to device, managed or pinned memory.
 *
 * THE CHUNKS' POINTERS CANNOT BE CHECKED. Each must be one that a kernel on this device can use.
 * Any other is a fault that ends the CUDA context.
 *
 * If the sources or the destinations are in host memory, promise CBX_SPACE_PINNED for that side.
 * The kernel then suits its accesses to the bus, and leaves most of the GPU to other kernels. The
 * call is refused with CBX_ERROR_UNSUPPORTED if a side is promised to be pageable, the order is
 * CBX_ORDER_DURING_CALL, or kernels are turned off. */
CBX_API cbx_status cbx_copy_device_list(const cbx_chunk* chunks, const uint64_t* count,
                                        size_t capacity, const cbx_options* options,
                                        cbx_stream stream);

/* ---- Plans: a copy that is checked once and launched many times ------------------------------ */
/* A plan fixes the addresses and the options of a copy. Each launch moves the data that the memory
 * holds at that time.
 *
 * The arrays that describe the copy may be freed once the plan is made. The memory that the copy
 * names must stay allocated, and in the same space, until the streams have passed the last launch
 * and the last replay of any graph that captured one. For a list on the device, that includes the
 * list and its count.
 *
 * When a plan is made, `stream` only names the context, and nothing is queued in it. The plan may
 * be launched on any stream of that context, on several at once, and under graph capture.
 *
 * The driver does not know memory that a graph allocates until that graph first runs. Before then,
 * a plan over such memory is refused, unless CBX_SPACE_DEVICE is promised or `stream` is
 * capturing. */

typedef struct cbx_plan cbx_plan;

CBX_API cbx_status cbx_plan_create(const cbx_chunk* chunks, size_t count,
                                   const cbx_options* options, cbx_stream stream, cbx_plan** plan);
CBX_API cbx_status cbx_plan_create_strided(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                           const cbx_options* options, cbx_stream stream,
                                           cbx_plan** plan);
CBX_API cbx_status cbx_plan_create_indexed(const cbx_tensor_pair* tensors, size_t tensor_count,
                                           const cbx_options* options, cbx_stream stream,
                                           cbx_plan** plan);
CBX_API cbx_status cbx_plan_create_device_list(const cbx_chunk* chunks, const uint64_t* count,
                                               size_t capacity, const cbx_options* options,
                                               cbx_stream stream, cbx_plan** plan);

/* Makes a plan for cbx_copy_indexed_views. If `indices` is NULL, each launch gives its own.
 *
 * Otherwise the plan has fixed indices, which every launch uses, and `indices` must have no events.
 * Indices in host memory are checked and copied now. The copy is kept on the device if a kernel
 * uses the tensors in place. Indices on the device, and `status`, are not copied: each launch uses
 * them in stream order, so they must stay allocated as the tensors must. */
CBX_API cbx_status cbx_plan_create_indexed_views(const cbx_view* dsts, const cbx_view* srcs,
                                                 size_t count, const cbx_indices* indices,
                                                 const cbx_options* options, cbx_stream stream,
                                                 cbx_plan** plan);

/* Launch an indexed plan with cbx_plan_launch_indexed, and give it new indices each time. Launch
 * every other plan, including one with fixed indices, with cbx_plan_launch. To record events from a
 * plan with fixed indices, use cbx_plan_launch_indexed, with `indices` that hold only the events.
 * `report` may be NULL. */
CBX_API cbx_status cbx_plan_launch(const cbx_plan* plan, cbx_report* report, cbx_stream stream);
CBX_API cbx_status cbx_plan_launch_indexed(const cbx_plan* plan, const cbx_indices* indices,
                                           cbx_report* report, cbx_stream stream);

/* Like cbx_copy_explain, for a launch in this stream. `indices` are those of the launch, or NULL
 * for cbx_plan_launch. */
CBX_API cbx_status cbx_plan_explain(const cbx_plan* plan, const cbx_indices* indices,
                                    cbx_stream stream, char* text, size_t capacity, size_t* length);

/* Destroys a plan; NULL is fine. It does not wait, and is safe while launches are in flight or
 * captured in graphs. The plan's device memory is freed by a later call that makes or destroys a
 * plan, or by cbx_trim. */
CBX_API cbx_status cbx_plan_destroy(cbx_plan* plan);

/* ---- Memory, streams and events -------------------------------------------------------------- */
/* These are for programs without CUDA's headers. The copy calls take CUDA's own memory, streams and
 * events just as well.
 *
 * They use the thread's current context. If there is none, they use the primary context of the
 * device given to cbx_device_select, or else that of device 0. */

/* Allocates memory in a CBX_SPACE_, aligned to 256 bytes. A size of zero gives NULL. */
CBX_API cbx_status cbx_alloc(size_t size, uint32_t space, void** ptr);

/* Frees what cbx_alloc returned; NULL is fine. May wait for the whole device, as cudaFree does. */
CBX_API cbx_status cbx_free(void* ptr);

/* These pin existing host memory for every device, and unpin it. Memory that is mapped read-only is
 * pinned for use as a source. Unregistering may wait for the whole device. */
CBX_API cbx_status cbx_host_register(void* ptr, size_t size);
CBX_API cbx_status cbx_host_unregister(void* ptr);

/* The new stream is non-blocking: it does not synchronise with the legacy default stream.
 * Destroying a stream lets its work finish. */
CBX_API cbx_status cbx_stream_create(cbx_stream* stream);
CBX_API cbx_status cbx_stream_query(cbx_stream stream); /* CBX_OK or CBX_ERROR_NOT_READY */
CBX_API cbx_status cbx_stream_sync(cbx_stream stream);
CBX_API cbx_status cbx_stream_destroy(cbx_stream stream);

CBX_API cbx_status cbx_event_create(cbx_event* event);
CBX_API cbx_status cbx_event_record(cbx_event event, cbx_stream stream);
CBX_API cbx_status cbx_event_query(cbx_event event); /* CBX_OK or CBX_ERROR_NOT_READY */
CBX_API cbx_status cbx_event_sync(cbx_event event);
CBX_API cbx_status cbx_event_destroy(cbx_event event);

/* Makes later work in the stream wait for the event. The caller does not wait. */
CBX_API cbx_status cbx_stream_wait_event(cbx_stream stream, cbx_event event);

/* Does ahead of time what would slow the first copy. It loads cbx's kernels into the stream's
 * context, and allocates the first staging: 16 MiB under the default cap. Of those, 4 MiB are a
 * reserve for streams that have no staging when none can be allocated.
 *
 * Loading a kernel can wait for running kernels. After this call no copy in that context loads one,
 * and further staging is allocated on another thread. cbx_trim frees the reserve too, so call this
 * again after a trim. */
CBX_API cbx_status cbx_warm_up(cbx_stream stream);

/* Gives the driver back the memory that cbx has cached and is not using. Also frees the working
 * buffers of every thread that is not inside a cbx call. May wait for the whole device. */
CBX_API cbx_status cbx_trim(void);

/* ---- Stream-ordered memory ------------------------------------------------------------------- */

/* Allocates memory on the stream's device, aligned to 256 bytes, for work that is ordered after
 * this call. It comes from cbx's own pool, which cbx_trim empties. A size of zero gives NULL. Does
 * not wait. */
CBX_API cbx_status cbx_alloc_async(size_t size, cbx_stream stream, void** ptr);

/* Frees what cbx_alloc_async returned, once the stream has got this far; NULL is fine. The stream
 * may be any that is ordered after the allocation and after every use. Does not wait.
 *
 * Under capture both calls become nodes of the graph. A graph cannot free memory that was allocated
 * outside it. */
CBX_API cbx_status cbx_free_async(void* ptr, cbx_stream stream);

/* ---- Memory spaces --------------------------------------------------------------------------- */

/* Gives the device on which this stream's work runs. */
CBX_API cbx_status cbx_stream_device(cbx_stream stream, int32_t* device);

/* Gives the space of the byte at `ptr`, and the device that owns it, which is -1 for pageable and
 * pinned memory. Either output may be NULL. An address that the driver does not know is called
 * pageable, whether it is valid or not. NULL, and a reserved device address with nothing mapped,
 * are CBX_SPACE_UNKNOWN. */
CBX_API cbx_status cbx_pointer_space(const void* ptr, uint32_t* space, int32_t* device);

/* An executor is a processor that runs code. It is the number of a device, or this for the CPU. */
enum { CBX_EXECUTOR_HOST = -1 };

/* Whether an executor can read and write memory where it lies.
 *
 *   memory    the host  its own device                  another device
 *   pageable  NATIVE    REMOTE with pageable access (HMM or ATS), else NONE
 *   pinned    NATIVE    REMOTE
 *   device    NONE      NATIVE                          REMOTE with peer access, else NONE
 *   managed   NATIVE    NATIVE                          NATIVE with concurrent managed access, else
 *                                                       REMOTE
 *
 * A device without managed memory cannot use it, and one without concurrent managed access keeps
 * the host out of it while any kernel runs. On the host back end every answer is NATIVE. */
enum {
  CBX_ACCESS_NONE,   /* it must be copied */
  CBX_ACCESS_REMOTE, /* yes, but each access crosses a bus */
  CBX_ACCESS_NATIVE  /* yes: it is the executor's own memory, or migrates there */
};

/* Gives the CBX_ACCESS_ that the executor has now, at this very address. Peer access counts only if
 * it is enabled, and pinned memory only if the device has it at the host's address. The answer is
 * NONE for CBX_SPACE_UNKNOWN. Starts the primary context of the executor's device, unless a context
 * of that device is current. */
CBX_API cbx_status cbx_can_use(int32_t executor, const void* ptr, uint32_t* access);

/* Like cbx_can_use, for memory that is yet to be allocated on `device`. That argument is ignored
 * for pageable and pinned memory. Peer access counts if the program could enable it. */
CBX_API cbx_status cbx_can_use_space(int32_t executor, uint32_t space, int32_t device,
                                     uint32_t* access);

/* ---- Devices --------------------------------------------------------------------------------- */

/* The host back end has one device. */
CBX_API cbx_status cbx_device_count(int32_t* count);

/* Selects the device that this thread uses while it has no current CUDA context. -1 undoes the
 * selection. */
CBX_API cbx_status cbx_device_select(int32_t device);

/* Gives the device on which this thread's allocations are made. */
CBX_API cbx_status cbx_device_current(int32_t* device);

enum { CBX_BACKEND_CUDA = 1, CBX_BACKEND_HOST = 2 };

typedef struct cbx_capabilities {
  uint32_t struct_size;
  uint32_t backend;            /* CBX_BACKEND_ */
  uint32_t driver_version;     /* 12080 for CUDA 12.8; 0 on the host back end */
  uint32_t routes;             /* bit (1 << route) for each route that works */
  uint32_t compute_capability; /* 90 for 9.0 */
  uint32_t multiprocessors;
  int32_t numa_node; /* -1 if unknown */
  uint32_t reserved;
  uint64_t memory_bytes;
  char name[128];
  char why_no_batch[256];  /* "" if the route works */
  char why_no_kernel[256]; /* likewise */
} cbx_capabilities;

/* Describes a device. Loads the kernels into its primary context, to learn whether they load. */
CBX_API cbx_status cbx_device_capabilities(int32_t device, cbx_capabilities* capabilities);

/* ---- Mapping variables ----------------------------------------------------------------------- */
/* A mapping gives host variables a copy on the device for a while. A runtime does this around a
 * kernel for `#pragma omp target map(...)`, and a library does it with a scalar that it takes by
 * reference:
 *
 *   cbx_variable variables[2] = {{&alpha, 8, 0, CBX_MAP_TO}, {&sum, 8, 0, CBX_MAP_FROM}};
 *   cbx_map(variables, 2, NULL, stream, addresses, NULL, &mapping);
 *   kernel<<<blocks, threads, 0, stream>>>(addresses[0], addresses[1]);
 *   cbx_unmap(mapping, NULL, stream);
 */

/* A variable's kind says which way it moves. Zero is not a kind, so a forgotten one is refused. */
enum {
  CBX_MAP_TO = 1, /* uploaded by cbx_map */
  CBX_MAP_FROM,   /* downloaded by cbx_unmap; undefined on the device until it is written */
  CBX_MAP_TOFROM, /* both */
  CBX_MAP_ALLOC,  /* neither. Its pointer may be NULL, for scratch space with no host copy. */
  CBX_MAP_VALUE   /* passed by value: up to 8 bytes, padded with zeros, in its table entry */
};

/* A variable's pointer mode says what it points to, and when its bytes are touched.
 *
 *   mode      points to         read                 written
 *   HOST      host memory       before return        before return, which waits for the stream
 *   DEVICE    device memory     by the caller's kernel, in place: the pointer is passed through
 *   DEFERRED  host memory       in stream order      in stream order
 *
 * Host memory may be pageable, pinned or managed. In mode DEFERRED it may hold the result of
 * earlier work in the stream, and must stay valid until the stream has passed each call that
 * touches it. Mode DEVICE takes any memory that the stream's device can use. A CBX_MAP_VALUE in
 * that mode is read in stream order.
 *
 * An upload may wait for the stream in the same cases as a copy with CBX_ORDER_DURING_CALL. It
 * never waits if there is no table, no CBX_MAP_VALUE and no variable in mode HOST. */
enum { CBX_POINTER_HOST, CBX_POINTER_DEVICE, CBX_POINTER_DEFERRED };

typedef struct cbx_variable {
  void* ptr; /* cbx writes to this memory only in a download */
  size_t size;
  uint32_t alignment; /* of the device copy: a power of two. 0 means as `ptr` is, up to 16 */
  uint16_t kind;      /* CBX_MAP_ */
  uint16_t mode;      /* CBX_POINTER_ */
} cbx_variable;

typedef struct cbx_mapping cbx_mapping;

/* Allocates one block for the variables on the stream's device, and uploads them. The small ones
 * lie together and move as one transfer. Those above CBX_COALESCE_MAX_CHUNK move on their own. The
 * block is allocated in stream order, so no mapping call waits for another stream or for the
 * device. The list may be freed on return.
 *
 * There are two ways to find the variables on the device, and either argument may be NULL:
 *  - `addresses` receives the device address of each of the `count` variables. That of a
 *    CBX_MAP_VALUE is the address of its table entry.
 *  - `table` receives the device address of a table of `count` 8-byte entries. Each entry is a
 *    variable's device address, or the value of a CBX_MAP_VALUE. It goes in the same upload.
 *
 * A range that is given twice, or lies inside another, shares that range's device copy. A byte
 * moves if the kind of any variable that covers it says so. A CBX_MAP_VALUE, and a variable in mode
 * DEVICE, share nothing. An empty variable gets an address inside the variable that contains its
 * pointer, or NULL if there is none.
 *
 * These are refused before anything is queued, with a message that gives "variable N" and the
 * cause: an unknown kind or mode, a bad size or alignment, a null pointer, a pointer that does not
 * fit its mode, ranges that overlap in part, and shared ranges that differ in mode or cannot all be
 * aligned. `*mapping` is then NULL.
 *
 * `options` may be NULL, here and in the calls below. Its route, flags and report work as for a
 * copy, and failed_chunk is the variable at fault. Its order and `fresh` must be zero. The space of
 * the host side (src_space for an upload, dst_space for a download) may be promised to be PAGEABLE
 * or PINNED. The space of the device side is ignored.
 *
 * Under capture the graph owns the block, and a copy of whatever is read before return. Two things
 * are refused under capture: a download in mode HOST, and ending a mapping that was made outside
 * capture. Outside capture, a mapping that was made under capture can only be discarded. */
CBX_API cbx_status cbx_map(const cbx_variable* variables, size_t count, const cbx_options* options,
                           cbx_stream stream, void** addresses, void** table,
                           cbx_mapping** mapping);

/* Copies `count` variables again, whatever their kinds. `direction` is CBX_MAP_TO to upload them,
 * or CBX_MAP_FROM to download them. Each is touched as its pointer mode says. `indices` are
 * positions in cbx_map's list, in any order; NULL means 0 to count - 1. It skips a CBX_MAP_VALUE, a
 * variable in mode DEVICE, and one with no host copy.
 *
 * Here and in the calls below, the stream may be any on the mapping's device that is ordered after
 * cbx_map. */
CBX_API cbx_status cbx_mapping_update(cbx_mapping* mapping, uint32_t direction,
                                      const size_t* indices, size_t count,
                                      const cbx_options* options, cbx_stream stream);

/* Downloads the FROM and TOFROM variables, the small ones as one transfer, and frees the block in
 * stream order. Waits for the stream only to fill variables in mode HOST. After an error the
 * mapping still exists. It can be discarded, or unmapped again unless it was the freeing that
 * failed. */
CBX_API cbx_status cbx_unmap(cbx_mapping* mapping, const cbx_options* options, cbx_stream stream);

/* Ends a mapping with no download; NULL is fine. Frees the block in stream order, and the stream
 * may be any device's. Does not wait. After an error the mapping still exists. Every call refuses a
 * mapping that has ended. */
CBX_API cbx_status cbx_mapping_discard(cbx_mapping* mapping, cbx_stream stream);

/* ---- Rings ----------------------------------------------------------------------------------- */
/* A ring carries commands from the CPU to a kernel that stays on the GPU, and results back, with no
 * driver call. The kernel runs a function, its handler, for each command.
 *
 *   cbx_ring* ring;
 *   cbx_ring_command command = {"hello", 5, CBX_RING_ECHO, 0, 0, 0};
 *   cbx_ring_result result;
 *   char reply[CBX_RING_SHORT];
 *   cbx_ring_create(NULL, &ring);
 *   cbx_ring_push(ring, &command, 1, CBX_RING_FOREVER, NULL);
 *   cbx_ring_wait(ring, &result, reply, sizeof reply, 1000000);
 *   cbx_ring_destroy(ring);
 *
 * Each command gets a number, its ticket: 0, 1, 2 and so on. Commands run once, in ticket order,
 * and results come back in that order. A ring is not ordered with any stream.
 *
 * A handler sees what the pushing thread wrote before the push, and what earlier commands wrote. A
 * thread sees what a handler wrote once it has drained the ring, or has taken that command's
 * result. A handler can give up the second guarantee with ring_call::mark_reply_only.
 *
 * A kernel that is idle for `idle_us` leaves the GPU ("parks"), and the next push launches it
 * again. Until it parks it holds up cudaFree, cudaDeviceSynchronize and the first launch of a
 * lazily loaded kernel. cbx_ring_pause makes it leave at once, and cbx does that itself around its
 * own calls that need it.
 *
 * Timeouts are in microseconds, and a negative one never ends. A call that times out has changed
 * nothing, unless its comment says otherwise. If the kernel traps or cannot be launched, the ring
 * has failed. Results that had arrived can still be taken, and every call that needs the kernel
 * returns CBX_ERROR_DRIVER. */
typedef struct cbx_ring cbx_ring;

enum {
  CBX_RING_FOREVER = -1,
  /* A command whose payload and result capacity are at most this many bytes travels fastest, and
   * takes no buffer space. */
  CBX_RING_SHORT = 24
};

/* The function that launches a ring's kernel, for a program with its own handler. It must launch
 * one block of `threads` threads in `stream`, which call cbx::serve_ring(port, handler) from
 * <cbx/ring.cuh>. It returns 0, or an error code for cbx to report. It must not call cbx or wait
 * for the GPU.
 *
 * cbx_ring_create calls it, and later so does any thread whose cbx call wakes the ring. Those calls
 * come one at a time, with the ring's context current. On the host back end it runs on a thread
 * that the ring owns, and must call cbx::serve_ring_on_host. */
typedef int32_t (*cbx_ring_launch)(void* port, uint32_t threads, cbx_stream stream,
                                   void* user_data);

/* Zero in a field gives its default. */
typedef struct cbx_ring_options {
  uint32_t struct_size;
  /* How many commands can be in flight, and how many results: a power of two from 2 to 2^20. The
   * default is 16384. */
  uint32_t capacity;
  /* The longest payload or result in bytes, at most 128 MiB. The default is 64 KiB. */
  uint32_t max_size;
  /* Bytes of room for payloads longer than CBX_RING_SHORT, and as many again for such results: from
   * max_size to 1 GiB. The default is the larger of 1 MiB and 4 x max_size. */
  uint32_t buffer_size;
  /* The kernel's threads: a multiple of 32, up to 1024. The default is 256, or 1024 for the
   * built-in kernel. */
  uint32_t threads;
  uint32_t reserved; /* zero */
  /* The idle time after which the kernel parks, or CBX_RING_FOREVER. The default is 10000. */
  int64_t idle_us;
  cbx_ring_launch launch; /* NULL for the built-in kernel */
  void* user_data;
} cbx_ring_options;

/* Makes a ring in the context that cbx_alloc would use, and launches its kernel. `options` may be
 * NULL. The device needs compute capability 7.0. */
CBX_API cbx_status cbx_ring_create(const cbx_ring_options* options, cbx_ring** ring);

/* Frees a ring that no other thread is using; NULL is fine. Commands in flight may or may not run,
 * so call cbx_ring_stop first to finish them. May wait for the whole device, as cbx_free does. If a
 * handler does not return within 5 s, it returns CBX_ERROR_TIMEOUT and leaves the ring's memory
 * allocated, since the kernel still uses it. The handle is invalid afterwards in either case. */
CBX_API cbx_status cbx_ring_destroy(cbx_ring* ring);

/* The opcodes of the built-in kernel. Its pointers are to device, managed or pinned memory, and are
 * not checked beyond NULL: a bad one is a fault in the context, as in any kernel. Copy and fill
 * share the work among the command's threads. */
enum {
  CBX_RING_ECHO = 1, /* the result is the payload */
  CBX_RING_COPY,     /* the payload is a cbx_chunk whose sides do not overlap */
  CBX_RING_FILL      /* the payload is a cbx_ring_fill */
};

typedef struct cbx_ring_fill {
  void* dst;
  uint64_t pattern; /* its eight bytes repeat from dst on */
  size_t size;      /* in bytes */
} cbx_ring_fill;

enum {
  /* The command may run at the same time as adjacent commands that also have this flag. */
  CBX_RING_INDEPENDENT = 1,
  /* The command has no result. If it fails, it is counted in cbx_ring_info's `silent_failures`. */
  CBX_RING_NO_RESULT = 2
};

typedef struct cbx_ring_command {
  const void* payload; /* read before the push returns */
  size_t size;
  uint32_t opcode;          /* below 65536 */
  uint32_t flags;           /* CBX_RING_INDEPENDENT, CBX_RING_NO_RESULT */
  uint32_t threads;         /* how many run the handler, up to the ring's; 0 means 1 */
  uint32_t result_capacity; /* bytes to keep for its result; it always has CBX_RING_SHORT */
} cbx_ring_command;

/* Pushes all the commands, with consecutive tickets, or none of them. `first_ticket` may be NULL.
 * If the ring is parked, the push launches the kernel. If that launch fails, the next call says so.
 *
 * It waits while the ring is full, and in the end returns CBX_ERROR_TIMEOUT, or CBX_ERROR_NOT_READY
 * if the timeout is 0. A command takes up room until it has run, and a result until it is taken.
 *
 * These are refused, with a message that gives "command N" and the cause: a null or oversized
 * payload, an unknown flag, too many threads, and too large an opcode or result capacity. So is a
 * list that would not fit in the empty ring. */
CBX_API cbx_status cbx_ring_push(cbx_ring* ring, const cbx_ring_command* commands, size_t count,
                                 int64_t timeout_us, uint64_t* first_ticket);

/* These push a command in two steps, so that its payload can be built in place. cbx_ring_reserve
 * ignores command->payload. It gives command->size bytes, aligned to 16, which the caller may write
 * until it commits or cancels the ticket. Later commands can be pushed meanwhile, but do not run
 * yet. A cancelled command does not run, and its result, if it has one, says CBX_RING_CANCELLED. */
CBX_API cbx_status cbx_ring_reserve(cbx_ring* ring, const cbx_ring_command* command,
                                    int64_t timeout_us, void** payload, uint64_t* ticket);
CBX_API cbx_status cbx_ring_commit(cbx_ring* ring, uint64_t ticket);
CBX_API cbx_status cbx_ring_cancel(cbx_ring* ring, uint64_t ticket);

/* How a command ended. The ring goes on after each of these. */
enum {
  CBX_RING_DONE,
  CBX_RING_UNKNOWN_OPCODE,
  CBX_RING_BAD_PAYLOAD,
  CBX_RING_RESULT_TOO_LONG, /* for the command's result_capacity */
  CBX_RING_CANCELLED,
  CBX_RING_FIRST_USER_OUTCOME = 256 /* from here on they are the handlers' own */
};

typedef struct cbx_ring_result {
  uint64_t ticket;
  size_t size; /* of its data */
  uint32_t opcode;
  uint32_t outcome; /* CBX_RING_DONE and so on */
} cbx_ring_result;

/* These take the oldest result, and copy its data to `data`. If the data is longer than `capacity`,
 * the call is refused and the result stays in the ring, but `result` is still filled in.
 *
 * If there is no result, cbx_ring_poll returns CBX_ERROR_NOT_READY. cbx_ring_wait spins at first,
 * sleeps later, and returns CBX_ERROR_TIMEOUT in the end. It returns that at once if the ring is
 * stopped and no result is still to come. */
CBX_API cbx_status cbx_ring_poll(cbx_ring* ring, cbx_ring_result* result, void* data,
                                 size_t capacity);
CBX_API cbx_status cbx_ring_wait(cbx_ring* ring, cbx_ring_result* result, void* data,
                                 size_t capacity, int64_t timeout_us);

/* Waits until every command that had a ticket when it was called has run. */
CBX_API cbx_status cbx_ring_drain(cbx_ring* ring, int64_t timeout_us);

/* cbx_ring_pause waits until the kernel has left the GPU. The kernel stays away until each pause
 * has had its resume. Commands can be pushed meanwhile, and wait in the ring. A pause that fails
 * needs no resume. */
CBX_API cbx_status cbx_ring_pause(cbx_ring* ring, int64_t timeout_us);
CBX_API cbx_status cbx_ring_resume(cbx_ring* ring);

/* Refuses all further commands, drains the ring and waits until the kernel has left. Results can
 * still be taken. After a timeout the ring still refuses commands, and the call can be repeated. */
CBX_API cbx_status cbx_ring_stop(cbx_ring* ring, int64_t timeout_us);

enum { CBX_RING_RUNNING, CBX_RING_PARKED, CBX_RING_PAUSED, CBX_RING_STOPPED, CBX_RING_FAILED };

typedef struct cbx_ring_info {
  uint32_t struct_size;
  uint32_t state;    /* CBX_RING_RUNNING and so on */
  uint32_t capacity; /* these five are the options, with the defaults filled in */
  uint32_t max_size;
  uint32_t buffer_size;
  uint32_t threads;
  int64_t idle_us;
  uint64_t pushed;          /* tickets given out */
  uint64_t completed;       /* commands known to have run; exact after a drain */
  uint64_t results_owed;    /* results that have not been taken, arrived or not */
  uint64_t silent_failures; /* CBX_RING_NO_RESULT commands that failed; exact after a drain */
  uint64_t launches;
} cbx_ring_info;

CBX_API cbx_status cbx_ring_get_info(cbx_ring* ring, cbx_ring_info* info);

/* ---- Settings, counters and the log ---------------------------------------------------------- */
/* Settings have the names of their environment variables, which are read once, at first use. Those
 * marked per_device also take a suffix: CBX_STAGING_LIMIT_DEV_1 is for device 1 alone. */

/* Changes a setting for later calls. A `value` of NULL restores the environment's value, or else
 * the default. An unknown name or a bad value is an error and changes nothing. CBX_BACKEND cannot
 * be changed once a device has been used. */
CBX_API cbx_status cbx_setting_set(const char* name, const char* value);

enum { CBX_ORIGIN_DEFAULT, CBX_ORIGIN_ENVIRONMENT, CBX_ORIGIN_CALL };

typedef struct cbx_setting {
  uint32_t struct_size;
  uint32_t origin;     /* CBX_ORIGIN_ */
  uint32_t per_device; /* 1 or 0 */
  uint32_t reserved;
  const char* name; /* these three live as long as the process */
  const char* default_value;
  const char* help;
  char value[256]; /* in a form that cbx_setting_set accepts */
} cbx_setting;

CBX_API cbx_status cbx_setting_get(const char* name, cbx_setting* setting);

/* Returns the name of setting number `index`, counted from 0, or NULL after the last. */
CBX_API const char* cbx_setting_name(size_t index);

/* Totals for the process. They only grow, except the last three. */
typedef struct cbx_counters {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t calls; /* copy calls, failed ones included */
  uint64_t failed_calls;
  uint64_t chunks; /* these two count calls that succeeded */
  uint64_t bytes;
  uint64_t transfers; /* these six are sums of cbx_report's */
  uint64_t batch_calls;
  uint64_t kernel_launches;
  uint64_t runs;
  uint64_t coalesced_chunks;
  uint64_t staged_bytes;
  uint64_t staging_waits; /* times a call waited for its stream because staging was at its cap */
  uint64_t staging_bytes; /* pinned memory that the staging pools hold now */
  uint64_t graph_bytes;   /* pinned memory that graphs hold now, or that is cached for them */
  uint64_t scratch_bytes; /* device memory that is held now for copies to pass through */
} cbx_counters;

CBX_API cbx_status cbx_counters_get(cbx_counters* counters);

enum { CBX_LOG_OFF, CBX_LOG_ERROR, CBX_LOG_WARNING, CBX_LOG_INFO, CBX_LOG_DEBUG };

typedef void (*cbx_log_callback)(uint32_t level, const char* message, void* user_data);

/* Sends the lines that CBX_LOG lets through to a callback instead of stderr; NULL undoes it. The
 * callback runs only on a thread that is inside a cbx call, on several at once if several are, and
 * must not call cbx. When this returns, the callback it replaced is no longer running. */
CBX_API cbx_status cbx_log_set_callback(cbx_log_callback callback, void* user_data);

/* These return the loaded library's CBX_VERSION, as a number and as "major.minor.patch". */
CBX_API uint32_t cbx_version(void);
CBX_API const char* cbx_version_string(void);

#ifdef __cplusplus
}
#endif

#endif /* CBX_CBX_H */

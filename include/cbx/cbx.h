/* cbx: many small copies between host and GPU, at close to the speed of one large copy.
 *
 *   cbx_chunk chunks[2] = {{device_a, host_a, 64}, {device_b, host_b, 4096}};
 *   if (cbx_copy_bytes_ex(chunks, 2, NULL, stream) != CBX_OK) puts(cbx_last_error());
 *
 * These hold for every function:
 *  - It is thread-safe, and never throws, aborts or exits. Like CUDA itself, it must not be called
 *    from a host function that a stream is running.
 *  - An error other than CBX_ERROR_PARTIAL means that nothing was queued. After any error the
 *    library stays usable, as far as the CUDA context does.
 *  - The calling thread's current CUDA context is left as it was found.
 *  - A struct that starts with `struct_size` may grow at its end. Zero it, then set `struct_size`
 *    to its sizeof. A shorter struct is accepted, a longer input only if its extra bytes are zero,
 *    and an output is written as far as both sides know it.
 *
 * Loading the library does nothing; the first call that needs a device opens the driver. A child
 * forked after that call gets CBX_ERROR_UNSUPPORTED, since CUDA does not survive a fork. On a
 * machine with no GPU the host back end runs: its "device" memory is ordinary memory, and its
 * streams finish their work during the call.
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
                          all memory must live until the stream has passed the call */
  CBX_ERROR_NOT_READY, /* the answer of a query; leaves cbx_last_error alone */
  CBX_ERROR_TIMEOUT,
  CBX_ERROR_INTERNAL /* later releases may add more */
};

/* This thread's last failure in words, or "". Valid until the thread's next failure. */
CBX_API const char* cbx_last_error(void);

/* "CBX_OK", "CBX_ERROR_DRIVER" and so on. Never NULL. */
CBX_API const char* cbx_status_name(cbx_status status);

/* ---- Copying -------------------------------------------------------------------------------- */

/* A cudaStream_t or CUstream. NULL is the legacy default stream, even in a program compiled for
 * per-thread default streams: pass cudaStreamPerThread for those. */
typedef void* cbx_stream;

/* A cudaEvent_t or CUevent. One that was never recorded counts as complete. */
typedef void* cbx_event;

/* Copies one range: a list of one chunk with the default options. Between host and device it
 * behaves as cudaMemcpyAsync does. From host to host it follows the table of orders below, whereas
 * cudaMemcpyAsync waits for the stream and finishes before it returns. */
CBX_API cbx_status cbx_copy_bytes(void* dst, const void* src, size_t size, cbx_stream stream);

typedef struct cbx_chunk {
  void* dst;
  const void* src;
  size_t size;
} cbx_chunk;

/* When host memory is touched. Device and managed memory, and pinned destinations, are always
 * touched in stream order.
 *
 *   order        pageable source     pinned source       pageable destination
 *   AUTO         read before return  stream order        filled before return
 *   STREAM       stream order        stream order        stream order
 *   DURING_CALL  read before return  read before return  filled before return
 *   ANY          until the copy ends until the copy ends as STREAM, or before return
 *
 * A read outside stream order need not see earlier work in the stream. Filling before return first
 * waits for the stream. Memory that is not finished with on return must live until the stream has
 * passed the copy. Every order holds on every route, driver and stream.
 *
 * STREAM and ANY calls, and AUTO calls with no pageable memory, do not wait for their stream. Other
 * calls may, when staging is at its cap or cannot grow. After cbx_warm_up, no copy and no making of
 * a plan waits for another stream, or for a host function of the program's. The driver sets these
 * limits on that:
 *  - A stream holds about 1,000 pieces of work, and then blocks the thread that adds more.
 *  - Kernels share CUDA_DEVICE_MAX_CONNECTIONS hardware queues, 8 by default. With that many
 *    streams stalled, any kernel can wait behind one. CBX_FLAG_NO_KERNEL avoids that.
 *  - While a thread is blocked inside the driver, nothing can be allocated. A copy then waits up to
 *    10 ms, and goes on with the staging that exists. It waits for longer only if it is captured,
 *    or if other streams hold all of that, the reserve included.
 *  - Graphs that need the CPU use host functions, and so does all work of the CPU in stream order
 *    on a device without stream memory operations, or beyond 16,384 pending calls.
 *
 * Under graph capture the copy becomes part of the graph. What is in stream order is read at each
 * replay, DURING_CALL host sources are copied into memory that the graph owns, and ANY means
 * STREAM. AUTO with pageable memory, and any filling before return, are refused with
 * CBX_ERROR_UNSUPPORTED; the capture stays valid. A graph holds pinned memory for every pageable
 * byte that it moves, outside the cap on staging. */
enum { CBX_ORDER_AUTO, CBX_ORDER_STREAM, CBX_ORDER_DURING_CALL, CBX_ORDER_ANY };

/* Where memory lives. As a promise in cbx_options, a space spares cbx its questions to the driver,
 * and the bounds check with them. PAGEABLE may be promised for any host memory, which is then
 * treated as pageable. DEVICE means the stream's own device; PINNED, memory that this device
 * reaches at the same address, and for a copy from host to host the CPU too. */
enum {
  CBX_SPACE_UNKNOWN,
  CBX_SPACE_PAGEABLE,
  CBX_SPACE_PINNED,
  CBX_SPACE_DEVICE,
  CBX_SPACE_MANAGED
};

/* How bytes move. AUTO takes the cheapest way for each part of the list.
 *
 *   ASYNC     one driver copy for each chunk
 *   BATCH     the driver's batch call
 *   COALESCE  chunks with close device addresses are packed into runs, one transfer for each
 *   KERNEL    one scatter/gather kernel for many chunks
 *
 * The kernel is light, and runs beside other kernels. Under AUTO alone, a large copy that is staged
 * during the call may cross the bus by driver copies, with the kernel working on the device in
 * scratch memory (CBX_SCRATCH_LIMIT). That is reported as KERNEL, with transfers.
 *
 * A chunk of at most CBX_COALESCE_MAX_CHUNK bytes (32 KiB) joins a run if its gap to the run's end,
 * on the device side, is under CBX_COALESCE_MAX_GAP (4 KiB). Runs form in device-address order and
 * never cross an allocation. On download any such gap is bridged. On upload only a gap that lies
 * inside `fresh` and holds no other chunk is, with zeros; elsewhere only touching chunks join.
 *
 * A route that was asked for falls back in these cases only:
 *  - BATCH to ASYNC: on drivers before 12.8, on the legacy default stream, and under capture.
 *  - COALESCE to ASYNC: for a chunk that joins no run, for one that is not between host and device,
 *    and where the order keeps the host side from being touched during the call.
 *  - KERNEL to what AUTO picks: with CBX_FLAG_NO_KERNEL or CBX_KERNEL=off, where the driver cannot
 *    load the kernel, and for memory that the stream's device does not reach at the same address.
 *  - Any route to KERNEL: for indices or a list on the device.
 *  - Chunks from host to host are copied by the CPU on every route, and reported as ASYNC. Under
 *    capture the GPU copies those that touch no pageable memory at a replay. */
enum { CBX_ROUTE_AUTO, CBX_ROUTE_ASYNC, CBX_ROUTE_BATCH, CBX_ROUTE_COALESCE, CBX_ROUTE_KERNEL };

enum {
  /* Also refuse overlapping destinations, a destination that overlaps a source, a source inside
   * `fresh` and a false promise. Costs a sort. Views that interleave are compared row by row, and
   * refused with CBX_ERROR_UNSUPPORTED beyond 2^23 rows. CBX_CHECK=1 sets it for every call. */
  CBX_FLAG_CHECK = 1,
  /* Launch no kernel, and use only driver copies. Those within the device may still wait for room
   * on the GPU. */
  CBX_FLAG_NO_KERNEL = 2
};

/* What one call did. Written on failure too. */
typedef struct cbx_report {
  uint32_t struct_size;
  uint32_t routes;    /* bit (1 << route) for each route used; a run sets only COALESCE */
  uint64_t transfers; /* driver copies of payload, each batch entry counted */
  uint64_t batch_calls;
  uint64_t kernel_launches;
  uint64_t runs;
  uint64_t coalesced_chunks;
  uint64_t staged_bytes; /* payload and bridged gaps */
  uint64_t failed_chunk; /* UINT64_MAX if none is at fault */
} cbx_report;

/* All zero but struct_size means the defaults. */
typedef struct cbx_options {
  uint32_t struct_size;
  uint32_t order;     /* CBX_ORDER_ */
  uint32_t dst_space; /* CBX_SPACE_: a promise about every destination */
  uint32_t src_space; /* and about every source */
  uint32_t route;     /* CBX_ROUTE_: a preference; the report says what ran */
  uint32_t flags;     /* CBX_FLAG_ */
  void* fresh;        /* a destination block whose uncovered bytes the caller gives up */
  size_t fresh_size;
  cbx_report* report; /* may be NULL */
} cbx_options;

/* Copies a list of chunks: any sizes, any alignments, any mix of directions and spaces. Only the
 * chunks' bytes change, except inside `fresh`. `options` may be NULL.
 *
 * The call is ordered in its stream as a whole; its chunks have no order among themselves, so no
 * destination may overlap another or a source. The list may be freed on return. Empty lists
 * succeed, and so do empty chunks, whatever their pointers.
 *
 * Refused before anything is queued, with "chunk N" and the cause: a null pointer, a range that
 * wraps, a chunk that runs past its device allocation, a destination that the driver knows to be
 * read-only, an unknown enum or flag, a count above 2^28.
 *
 * A chunk that runs past a host registration is split there. One that starts in pageable memory is
 * pageable throughout. A registration that lies inside one 4 KiB page and was not made by
 * cbx_host_register may be taken for pageable when the list also names unregistered bytes of that
 * page; CBX_ORDER_STREAM and CBX_ORDER_DURING_CALL read both kinds alike.
 *
 * Work uses the stream's context. A default stream belongs to the thread's current context, else
 * to the primary context of the device that the thread selected, else to that of the list's device
 * memory, else to device 0. */
CBX_API cbx_status cbx_copy_bytes_ex(const cbx_chunk* chunks, size_t count,
                                     const cbx_options* options, cbx_stream stream);

/* Says in words how cbx_copy_bytes_ex would move a list, and copies nothing. It refuses what that
 * call would refuse. Each line is one step of the copy. One that moves bytes names the route that
 * the report would show for it. CBX_LOG=debug prints the same lines as the steps run. The wording
 * may change between releases.
 *
 * Like snprintf, it writes at most `capacity` bytes, the last a NUL. `length`, which may be NULL,
 * receives the length of the whole text. */
CBX_API cbx_status cbx_copy_explain(const cbx_chunk* chunks, size_t count,
                                    const cbx_options* options, cbx_stream stream, char* text,
                                    size_t capacity, size_t* length);

/* ---- Shapes: copies that are described, not listed ------------------------------------------- */
/* All that holds for cbx_copy_bytes_ex holds for these, with `failed_chunk` the index of the view
 * or tensor pair at fault. They make no use of `fresh`. Their time on the CPU and their memory grow
 * with the description, unless the CPU itself must touch the bytes, a route other than the kernel
 * must serve, or CBX_FLAG_CHECK is set. A description on the device always takes the kernel route,
 * and CBX_FLAG_CHECK cannot see what it names. */

#define CBX_MAX_RANK 15

/* Element (i, j, ...) is at data + i * strides[0] + j * strides[1] + ... The order of the
 * dimensions does not matter. With rank 0 the view is one element. */
typedef struct cbx_view {
  void* data;
  size_t element_size;
  size_t rank;
  size_t shape[CBX_MAX_RANK];
  ptrdiff_t strides[CBX_MAX_RANK]; /* in bytes; may be negative, and zero in a source */
} cbx_view;

/* Copies srcs[n] to dsts[n], element by element, for each n below `count`. The two views of a pair
 * have one rank, shape and element size. A view of device memory lies within one allocation; a
 * view or tensor whose lowest byte is pageable may be treated as pageable throughout. Elements of a
 * destination must not overlap; without CBX_FLAG_CHECK only the plainest such cases are refused. */
CBX_API cbx_status cbx_copy_strided(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                    const cbx_options* options, cbx_stream stream);

/* Copies a long list of which only some items are strided, without two views for each of the
 * others. Each chunk whose size is CBX_NEXT_VIEW stands for the next pair of `dsts` and `srcs`, and
 * there must be `view_count` such chunks. All else is as if cbx_copy_strided had been given a pair
 * of views for every chunk, and so errors name positions in `chunks`. */
#define CBX_NEXT_VIEW SIZE_MAX
CBX_API cbx_status cbx_copy_mixed(const cbx_chunk* chunks, size_t count, const cbx_view* dsts,
                                  const cbx_view* srcs, size_t view_count,
                                  const cbx_options* options, cbx_stream stream);

/* Two tensors, each an array of blocks: block n of `dst` is at dst + n * dst_stride. */
typedef struct cbx_tensor_pair {
  void* dst;
  const void* src;
  size_t block_size;
  size_t dst_stride; /* in bytes; at least block_size */
  size_t src_stride;
  size_t dst_blocks; /* how many blocks each tensor has: the bound on its indices */
  size_t src_blocks;
} cbx_tensor_pair;

/* Indices in host memory are checked and read before return. Indices in device or managed memory
 * are read in stream order, so an earlier kernel may write them. Those need kernels, and tensors
 * that the GPU reaches: pageable tensors, CBX_ORDER_DURING_CALL and kernels off are refused with
 * CBX_ERROR_UNSUPPORTED. One of them that is out of range for a tensor pair moves nothing there.
 *
 * Events divide the tensor pairs into `event_count` equal groups of neighbours, such as the layers
 * of a cache. The groups move in order, and each event is recorded in the stream once its group has
 * arrived, even if that is empty. The events must belong to the stream's context, which cannot be
 * checked beforehand. Under capture they are recorded as by cudaEventRecord: other streams of that
 * capture can wait for them. */
typedef struct cbx_indices {
  uint32_t struct_size;
  uint32_t index_size; /* 4 or 8 bytes. Indices are signed, and a negative one is out of range */
  const void* dst;     /* NULL stands for 0, 1, 2, ... */
  const void* src;     /* likewise */
  size_t count;
  uint32_t* status; /* NULL, or device or pinned memory: set to 1, in stream order, if an index on
                       the device is out of range, and otherwise left as it is */
  /* From release 1.1: */
  const cbx_event* events; /* the array may be freed on return */
  size_t event_count;
  ptrdiff_t dst_stride;  /* bytes from one index in `dst` to the next, or 0 if they touch */
  ptrdiff_t src_stride;  /* likewise */
  size_t src_index_size; /* 4 or 8 bytes, or 0 if `index_size` holds for `src` too */
} cbx_indices;

/* In every pair of tensors, copies block src[i] to block dst[i], for each i below indices->count.
 * No index may appear twice in dst. A tensor in device memory lies within one allocation. */
CBX_API cbx_status cbx_copy_indexed(const cbx_tensor_pair* tensors, size_t tensor_count,
                                    const cbx_indices* indices, const cbx_options* options,
                                    cbx_stream stream);

/* The same for tensors of any layout. Dimension 0 of a view numbers its blocks, and may differ in
 * extent between dsts[n] and srcs[n]. The other dimensions are those of one block, which is copied
 * element by element, as by cbx_copy_strided. To index another axis, list it first: a cache of
 * shape [2, blocks, n] is the view of shape {blocks, 2, n}. */
CBX_API cbx_status cbx_copy_indexed_views(const cbx_view* dsts, const cbx_view* srcs, size_t count,
                                          const cbx_indices* indices, const cbx_options* options,
                                          cbx_stream stream);

/* These explain the three calls above, as cbx_copy_explain does a list. */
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
 * room for `capacity` chunks. The first `*count` are copied, or all if that is more or `count` is
 * NULL. Both point to device, managed or pinned memory.
 *
 * THE CHUNKS' POINTERS CANNOT BE CHECKED. Each must be one that a kernel on this device can use;
 * any other is a fault that ends the CUDA context. Promise CBX_SPACE_PINNED for a side in host
 * memory: the kernel then suits its accesses to the bus, and leaves the GPU to other kernels. A
 * promise of PAGEABLE, CBX_ORDER_DURING_CALL and kernels off are refused with
 * CBX_ERROR_UNSUPPORTED. */
CBX_API cbx_status cbx_copy_device_list(const cbx_chunk* chunks, const uint64_t* count,
                                        size_t capacity, const cbx_options* options,
                                        cbx_stream stream);

/* ---- Plans: a copy that is checked once and launched many times ------------------------------ */
/* A plan fixes addresses and options; each launch moves the data as it is then. The
 * description may be freed once the plan is made. The memory that it names (for a device-side list,
 * the list and its count too) must stay allocated, and of the same kind, until the streams have
 * passed the last launch and the last replay of a graph that captured one.
 *
 * At creation `stream` only names the context, and nothing is queued in it. A plan may be launched
 * on any stream of that context, on several at once, and under graph capture.
 *
 * Memory that a graph allocates is unknown to the driver until that graph first runs. Before then a
 * plan over it is refused, unless CBX_SPACE_DEVICE is promised or `stream` is capturing. */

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

/* A plan for cbx_copy_indexed_views. If `indices` is NULL, each launch gives its own. Otherwise
 * they are *fixed*, as in a committed MPI datatype, and must have no events. Lists in host memory
 * are checked and copied now, to the device if a kernel uses the tensors in place. Lists on the
 * device, and `status`, are memory that the plan names: each launch uses them in stream order. */
CBX_API cbx_status cbx_plan_create_indexed_views(const cbx_view* dsts, const cbx_view* srcs,
                                                 size_t count, const cbx_indices* indices,
                                                 const cbx_options* options, cbx_stream stream,
                                                 cbx_plan** plan);

/* An indexed plan takes the second, with new indices each time; every other plan takes the first,
 * and so does one with fixed indices. To give that one events, use the second, with `indices` that
 * hold nothing else. `report` may be NULL. */
CBX_API cbx_status cbx_plan_launch(const cbx_plan* plan, cbx_report* report, cbx_stream stream);
CBX_API cbx_status cbx_plan_launch_indexed(const cbx_plan* plan, const cbx_indices* indices,
                                           cbx_report* report, cbx_stream stream);

/* Explains a launch in this stream, as cbx_copy_explain does a list. `indices` are those of the
 * launch, or NULL for cbx_plan_launch. */
CBX_API cbx_status cbx_plan_explain(const cbx_plan* plan, const cbx_indices* indices,
                                    cbx_stream stream, char* text, size_t capacity, size_t* length);

/* Does not wait, and is safe while launches are in flight or captured in graphs. NULL is fine.
 * Its device memory is freed by a later call that makes or destroys a plan, or by cbx_trim. */
CBX_API cbx_status cbx_plan_destroy(cbx_plan* plan);

/* ---- Memory, streams and events -------------------------------------------------------------- */
/* Conveniences, for programs without CUDA's headers: the copy calls take CUDA's own memory and
 * streams just as well. They use the thread's current context, else the primary context of the
 * device that the thread selected, else that of device 0. */

/* Memory aligned to 256 bytes. A size of zero gives NULL. */
CBX_API cbx_status cbx_alloc(size_t size, uint32_t space, void** ptr);

/* Frees what cbx_alloc returned; NULL is fine. May wait for the whole device, as cudaFree does. */
CBX_API cbx_status cbx_free(void* ptr);

/* Pins existing host memory for every device, and undoes that. Memory that is mapped read-only is
 * pinned as a source. Unregistering may wait for the whole device. */
CBX_API cbx_status cbx_host_register(void* ptr, size_t size);
CBX_API cbx_status cbx_host_unregister(void* ptr);

/* The stream does not block on the legacy default stream. Destroying it lets its work finish. */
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

/* Loads cbx's kernels into the stream's context, and allocates its first staging: 16 MiB under the
 * default cap, of which 4 are a reserve for streams that hold none. After it no copy in that
 * context loads code, which can wait for running kernels, and staging grows on another thread.
 * cbx_trim frees the reserve too, so call this again after that. */
CBX_API cbx_status cbx_warm_up(cbx_stream stream);

/* Gives the memory that cbx has cached, and is not using, back to the driver, and frees the
 * working buffers of every thread that is not inside a call. May wait for the whole device. */
CBX_API cbx_status cbx_trim(void);

/* ---- Stream-ordered memory ------------------------------------------------------------------- */

/* Memory on the stream's device, aligned to 256 bytes, for work that is ordered after this call. It
 * comes from cbx's own pool, which cbx_trim empties. A size of zero gives NULL. Does not wait. */
CBX_API cbx_status cbx_alloc_async(size_t size, cbx_stream stream, void** ptr);

/* Frees what cbx_alloc_async returned, once the stream has got this far; NULL is fine. Any stream
 * will do that is ordered after the allocation and after every use. Does not wait.
 *
 * Under capture both calls become nodes of the graph, which cannot free memory from outside. */
CBX_API cbx_status cbx_free_async(void* ptr, cbx_stream stream);

/* ---- Memory spaces --------------------------------------------------------------------------- */

/* The device that work in this stream runs on. */
CBX_API cbx_status cbx_stream_device(cbx_stream stream, int32_t* device);

/* The space of the byte at `ptr`, and the device that owns it: -1 for pageable and pinned memory.
 * Either output may be NULL. An address that the driver does not know is called pageable, valid or
 * not; NULL, and a reserved device address with nothing mapped, are CBX_SPACE_UNKNOWN. */
CBX_API cbx_status cbx_pointer_space(const void* ptr, uint32_t* space, int32_t* device);

/* An executor is what runs code: the number of a device, or this. */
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

/* The CBX_ACCESS_ that the executor has now, at this very address: peer access counts only if it is
 * enabled, and pinned memory only if the device has it at the host's address. NONE for
 * CBX_SPACE_UNKNOWN. Starts the executor's primary context unless one of its own is current. */
CBX_API cbx_status cbx_can_use(int32_t executor, const void* ptr, uint32_t* access);

/* The same for memory that is yet to be allocated, on `device`, which is ignored for the host's two
 * spaces. Peer access counts if the program could enable it. */
CBX_API cbx_status cbx_can_use_space(int32_t executor, uint32_t space, int32_t device,
                                     uint32_t* access);

/* ---- Devices --------------------------------------------------------------------------------- */

/* The host back end has one device. */
CBX_API cbx_status cbx_device_count(int32_t* count);

/* Selects the device that this thread uses while it has no current CUDA context; -1 undoes it. */
CBX_API cbx_status cbx_device_select(int32_t device);

/* The device that this thread's allocations go to. */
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
/* What a runtime does around a kernel for `#pragma omp target map(...)`, and what a library does
 * with a scalar that it takes by reference:
 *
 *   cbx_variable variables[2] = {{&alpha, 8, 0, CBX_MAP_TO}, {&sum, 8, 0, CBX_MAP_FROM}};
 *   cbx_map(variables, 2, NULL, stream, addresses, NULL, &mapping);
 *   kernel<<<blocks, threads, 0, stream>>>(addresses[0], addresses[1]);
 *   cbx_unmap(mapping, NULL, stream);
 */

/* Which way a variable moves. Zero is no kind, so that a forgotten one is refused. */
enum {
  CBX_MAP_TO = 1, /* uploaded by cbx_map */
  CBX_MAP_FROM,   /* downloaded by cbx_unmap; undefined on the device until it is written */
  CBX_MAP_TOFROM, /* both */
  CBX_MAP_ALLOC,  /* neither. Its pointer may be NULL, for scratch space with no host copy. */
  CBX_MAP_VALUE   /* at most 8 bytes, which are its table entry, filled up with zeros */
};

/* What a variable's pointer is, and when its bytes are touched.
 *
 *   mode      points to         read                 written
 *   HOST      host memory       before return        before return, which waits for the stream
 *   DEVICE    device memory     by the caller's kernel, in place: the pointer is passed through
 *   DEFERRED  host memory       in stream order      in stream order
 *
 * Host memory may be pageable, pinned or managed. In mode DEFERRED it may hold the result of
 * earlier work in the stream, and must live until the stream has passed each call that touches it.
 * Mode DEVICE takes whatever the stream's device can use; a CBX_MAP_VALUE is read from it in stream
 * order. Uploads wait for the stream only as CBX_ORDER_DURING_CALL may, and never if there is no
 * table, by-value variable or variable in mode HOST. */
enum { CBX_POINTER_HOST, CBX_POINTER_DEVICE, CBX_POINTER_DEFERRED };

typedef struct cbx_variable {
  void* ptr; /* written through only by a download */
  size_t size;
  uint32_t alignment; /* of the device copy: a power of two, or 0 for that of `ptr`, up to 16 */
  uint16_t kind;      /* CBX_MAP_ */
  uint16_t mode;      /* CBX_POINTER_ */
} cbx_variable;

typedef struct cbx_mapping cbx_mapping;

/* Gives the variables one fresh block on the stream's device, and uploads them. The small ones lie
 * together and move as one transfer; those above CBX_COALESCE_MAX_CHUNK move on their own. The
 * block is allocated in stream order, so no call here waits for another stream or for the device.
 * The list may be freed on return.
 *
 * `addresses` may be NULL, or receives the device address of each of the `count` variables; that of
 * a CBX_MAP_VALUE is its table entry. `table` may be NULL, or receives the device address of
 * `count` 8-byte entries, each a variable's device address or its value, which go in the same
 * upload.
 *
 * A range that is given twice, or lies inside another, shares that device copy, and bytes move if
 * any variable that covers them says so. By-value and DEVICE variables share nothing. An empty
 * variable has its address in the variable that holds its pointer, else NULL.
 *
 * Refused before anything is queued, with "variable N" and the cause: an unknown kind or mode, a
 * bad size or alignment, a null pointer, a pointer that does not fit its mode, ranges that overlap
 * in part, and shared ranges that differ in mode or cannot all be aligned. `*mapping` is then NULL.
 *
 * `options` may be NULL, here and below. Its route, flags and report work as for a copy, and
 * failed_chunk is the variable at fault. Its order and `fresh` must be zero. The space of the host
 * side (src_space for an upload, dst_space for a download) may be promised PAGEABLE or PINNED; that
 * of the device side is not used.
 *
 * Under capture the graph owns the block and a copy of what is read before return. Downloads in
 * mode HOST are refused there, and so is ending a mapping that was made outside capture. One that
 * was made under capture can only be discarded outside it. */
CBX_API cbx_status cbx_map(const cbx_variable* variables, size_t count, const cbx_options* options,
                           cbx_stream stream, void** addresses, void** table,
                           cbx_mapping** mapping);

/* Copies `count` variables again, whatever their kinds: up for CBX_MAP_TO, down for CBX_MAP_FROM,
 * each as its mode says. `indices` are positions in cbx_map's list, in any order; NULL means 0 to
 * count - 1. By-value and DEVICE variables, and those with no host copy, are passed over.
 *
 * Here and below the stream may be any on the mapping's device that is ordered after cbx_map. */
CBX_API cbx_status cbx_mapping_update(cbx_mapping* mapping, uint32_t direction,
                                      const size_t* indices, size_t count,
                                      const cbx_options* options, cbx_stream stream);

/* Downloads the FROM and TOFROM variables, the small ones as one transfer, and frees the block in
 * stream order. Waits for the stream only to fill variables in mode HOST. After an error the
 * mapping is still there, to be discarded or, unless freeing is what failed, unmapped again. */
CBX_API cbx_status cbx_unmap(cbx_mapping* mapping, const cbx_options* options, cbx_stream stream);

/* Frees the block in stream order, on any device's stream, and downloads nothing; NULL is fine.
 * Does not wait. After an error the mapping is still there. One that is gone is refused by every
 * call. */
CBX_API cbx_status cbx_mapping_discard(cbx_mapping* mapping, cbx_stream stream);

/* ---- Rings ----------------------------------------------------------------------------------- */
/* Commands from the CPU to a resident kernel, and results back, with no driver call:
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
 * Each command gets a ticket: 0, 1, 2 and so on. Commands run once, in ticket order, and results
 * come back in that order. A handler sees what the pushing thread wrote before the push and what
 * earlier commands wrote; whoever takes its result, or drains the ring, sees what it wrote (the
 * handler can waive the first). A ring is ordered with no stream.
 *
 * A kernel that is idle for `idle_us` leaves the GPU ("parks"), and the next push launches it
 * again. Until then it holds up cudaFree, cudaDeviceSynchronize and the first launch of a lazily
 * loaded kernel; cbx_ring_pause sends it away at once. cbx does that itself where it needs to.
 *
 * Timeouts are in microseconds; a negative one never ends. A call that times out has changed
 * nothing, unless it says otherwise. If the kernel traps or cannot be launched, the ring has
 * failed: results that had arrived can still be taken, and whatever else needs the kernel returns
 * CBX_ERROR_DRIVER. */
typedef struct cbx_ring cbx_ring;

enum {
  CBX_RING_FOREVER = -1,
  /* A command whose payload and result capacity are at most this many bytes travels fastest, and
   * takes no buffer space. */
  CBX_RING_SHORT = 24
};

/* Launches a kernel that calls cbx::serve_ring(port, handler) of <cbx/ring.cuh>, as one block of
 * `threads` threads in `stream`. Returns 0, or an error code for cbx to report. It is called with
 * the ring's context current, by cbx_ring_create and then by any thread whose cbx call wakes the
 * ring, one at a time. It must not call cbx or wait for the GPU.
 *
 * On the host back end it runs on a thread of the ring's, and calls cbx::serve_ring_on_host. */
typedef int32_t (*cbx_ring_launch)(void* port, uint32_t threads, cbx_stream stream,
                                   void* user_data);

/* All zero but struct_size means the defaults. */
typedef struct cbx_ring_options {
  uint32_t struct_size;
  uint32_t capacity;      /* commands in flight, and results: a power of two, 2 to 2^20; 16384 */
  uint32_t max_size;      /* the longest payload or result, at most 128 MiB; 64 KiB */
  uint32_t buffer_size;   /* bytes of longer-than-short payloads in flight, and as many of results:
                             from max_size to 1 GiB; the larger of 1 MiB and 4 x max_size */
  uint32_t threads;       /* of the kernel: a multiple of 32 up to 1024; 256, or 1024 if built in */
  uint32_t reserved;      /* zero */
  int64_t idle_us;        /* 10000; CBX_RING_FOREVER never parks */
  cbx_ring_launch launch; /* NULL for the built-in kernel */
  void* user_data;
} cbx_ring_options;

/* Makes a ring in the context that cbx_alloc would use, and launches its kernel. `options` may be
 * NULL. The device needs compute capability 7.0. */
CBX_API cbx_status cbx_ring_create(const cbx_ring_options* options, cbx_ring** ring);

/* Frees a ring that no other thread is using; NULL is fine. Commands in flight may or may not run:
 * call cbx_ring_stop first to finish them. May wait for the whole device, as cbx_free does. If a
 * handler does not return within 5 s, gives CBX_ERROR_TIMEOUT and leaves the ring's memory to the
 * kernel. The handle is gone either way. */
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
  /* May run together with its neighbours that also have this flag. */
  CBX_RING_INDEPENDENT = 1,
  /* Gives no result. If it fails, it is counted in cbx_ring_info's `silent_failures`. */
  CBX_RING_NO_RESULT = 2
};

typedef struct cbx_ring_command {
  const void* payload; /* read before the push returns */
  size_t size;
  uint32_t opcode;          /* below 65536 */
  uint32_t flags;           /* CBX_RING_INDEPENDENT, CBX_RING_NO_RESULT */
  uint32_t threads;         /* that run the handler together, up to the ring's; 0 means 1 */
  uint32_t result_capacity; /* room to keep for its result; CBX_RING_SHORT is always there */
} cbx_ring_command;

/* Pushes all the commands, with consecutive tickets, or none. `first_ticket` may be NULL.
 *
 * A push that finds the ring parked launches the kernel; if that fails, the next call says so.
 *
 * Waits while the ring is full, then gives CBX_ERROR_TIMEOUT, or CBX_ERROR_NOT_READY if the timeout
 * is 0. A command holds its room until it has run, and a result until it is taken. Refused, with
 * "command N" and the cause: a null or oversized payload, an unknown flag, too many threads, too
 * large an opcode or result capacity. So is a list that would not fit in the empty ring. */
CBX_API cbx_status cbx_ring_push(cbx_ring* ring, const cbx_ring_command* commands, size_t count,
                                 int64_t timeout_us, uint64_t* first_ticket);

/* Pushes a command in two steps, so that its payload can be built in place. Reserving ignores
 * command->payload, and gives command->size bytes, aligned to 16, to be written until the ticket is
 * committed or cancelled. Later commands can be pushed meanwhile, but do not run. A cancelled
 * command does not run; its result, if it has one, says CBX_RING_CANCELLED. */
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

/* Takes the oldest result, and copies its data to `data`. If that is longer than `capacity`, the
 * call is refused, `result` is filled all the same, and the result stays in the ring. With no
 * result to take, polling gives CBX_ERROR_NOT_READY; waiting gives CBX_ERROR_TIMEOUT in the end,
 * and at once if the ring is stopped and owes none. A wait spins at first, and sleeps later. */
CBX_API cbx_status cbx_ring_poll(cbx_ring* ring, cbx_ring_result* result, void* data,
                                 size_t capacity);
CBX_API cbx_status cbx_ring_wait(cbx_ring* ring, cbx_ring_result* result, void* data,
                                 size_t capacity, int64_t timeout_us);

/* Waits until every command that had a ticket when it was called has run. */
CBX_API cbx_status cbx_ring_drain(cbx_ring* ring, int64_t timeout_us);

/* Waits until the kernel has left the GPU, and keeps it away until each pause has had its resume.
 * Commands can be pushed meanwhile, and wait in the ring. A pause that fails needs no resume. */
CBX_API cbx_status cbx_ring_pause(cbx_ring* ring, int64_t timeout_us);
CBX_API cbx_status cbx_ring_resume(cbx_ring* ring);

/* Refuses new commands for good, drains the ring and waits until the kernel has left. Results can
 * still be taken. After a timeout the ring stays closed, and the call can be repeated. */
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

/* Takes effect for later calls. NULL goes back to the environment's value or the default. An
 * unknown name or a bad value is an error and changes nothing. CBX_BACKEND is fixed once a device
 * has been used. */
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

/* The name of each setting in turn, from 0; NULL after the last. */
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

/* The loaded library's CBX_VERSION, and the same as "1.1.0". */
CBX_API uint32_t cbx_version(void);
CBX_API const char* cbx_version_string(void);

#ifdef __cplusplus
}
#endif

#endif /* CBX_CBX_H */

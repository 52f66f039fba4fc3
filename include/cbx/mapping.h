/* Stream-ordered memory, memory spaces, and mapping variables with their pointer modes. The rules
 * at the top of cbx.h hold here too. */
#ifndef CBX_MAPPING_H
#define CBX_MAPPING_H

#include <cbx/cbx.h>

#ifdef __cplusplus
extern "C" {
#endif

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
 * mapping is still there, to be unmapped again or discarded. */
CBX_API cbx_status cbx_unmap(cbx_mapping* mapping, const cbx_options* options, cbx_stream stream);

/* Frees the block in stream order, on any device's stream, and downloads nothing; NULL is fine.
 * Does not wait. After an error the mapping is still there. One that is gone is refused by every
 * call. */
CBX_API cbx_status cbx_mapping_discard(cbx_mapping* mapping, cbx_stream stream);

#ifdef __cplusplus
}
#endif

#endif /* CBX_MAPPING_H */

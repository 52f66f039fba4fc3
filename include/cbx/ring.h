/* cbx rings: commands from the CPU to a resident kernel, and results back, with no driver call.
 *
 *   cbx_ring* ring;
 *   cbx_ring_command command = {"hello", 5, CBX_RING_ECHO, 0, 0, 0};
 *   cbx_ring_result result;
 *   char reply[CBX_RING_SHORT];
 *   cbx_ring_create(NULL, &ring);
 *   cbx_ring_push(ring, &command, 1, CBX_RING_FOREVER, NULL);
 *   cbx_ring_wait(ring, &result, reply, sizeof reply, 1000000);
 *   cbx_ring_destroy(ring);
 */
#ifndef CBX_RING_H
#define CBX_RING_H

#include <cbx/cbx.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Rings ----------------------------------------------------------------------------------- */
/* Each command gets a ticket: 0, 1, 2 and so on. Commands run once, in ticket order, and results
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

#ifdef __cplusplus
}
#endif

#endif /* CBX_RING_H */

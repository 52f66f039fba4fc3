/* Loaded in front of libcbx with LD_PRELOAD, this plants the fault that FAULT names, to show that
 * the benchmark notices it. The build that --against loads is not affected.
 *
 *   short    leaves out the last byte of each list
 *   long     copies one byte more
 *   shifted  reads the last chunk one byte late
 *   slow     makes each copy, plan launch and mapping take 30% longer, to the stream synchronised
 */
#define _GNU_SOURCE

#include <cbx/cbx.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Declares `real`, the library's own function of this name. */
#define FIND_REAL(name)                                             \
  static __thread __typeof__(&(name)) real;                         \
  if (real == NULL) {                                               \
    real = __extension__(__typeof__(real)) dlsym(RTLD_NEXT, #name); \
  }

static const char* fault = "";

__attribute__((constructor)) static void read_fault(void) {
  const char* named = getenv("FAULT");
  fault = named != NULL ? named : "";
}

static int planted(const char* name) { return strcmp(fault, name) == 0; }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int is_capturing(cbx_stream stream) {
  static __thread int (*ask)(cbx_stream, int*);
  void* driver = ask == NULL ? dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) : NULL;
  if (driver != NULL) {
    ask = __extension__(__typeof__(ask)) dlsym(driver, "cuStreamIsCapturing");
  }
  int status = 0;
  return ask != NULL && ask(stream, &status) == 0 && status != 0;
}

/* Ends a call that began at `start`. A captured call runs nothing, so it cannot be slowed. */
static cbx_status finish(cbx_status status, double start, cbx_stream stream) {
  if (status == CBX_OK && planted("slow") && !is_capturing(stream)) {
    status = cbx_stream_sync(stream);
    for (const double until = start + 1.3 * (now() - start); now() < until;) {
    }
  }
  return status;
}

cbx_status cbx_copy_bytes_ex(const cbx_chunk* chunks, size_t count, const cbx_options* options,
                             cbx_stream stream) {
  FIND_REAL(cbx_copy_bytes_ex)
  const double start = now();
  if (planted("slow")) {
    return finish(real(chunks, count, options, stream), start, stream);
  }
  const cbx_status status = real(chunks, count - 1, options, stream);
  cbx_chunk last = chunks[count - 1];
  last.size = last.size + (size_t)planted("long") - (size_t)planted("short");
  last.src = (const char*)last.src + planted("shifted");
  return status != CBX_OK ? status : real(&last, 1, options, stream);
}

/* Defines a function that only passes its arguments on, and may be slowed. */
#define PASS_ON(name, parameters, arguments)      \
  cbx_status name parameters {                    \
    FIND_REAL(name)                               \
    const double start = now();                   \
    return finish(real arguments, start, stream); \
  }

PASS_ON(cbx_copy_bytes, (void* dst, const void* src, size_t size, cbx_stream stream),
        (dst, src, size, stream))
PASS_ON(cbx_copy_strided,
        (const cbx_view* dsts, const cbx_view* srcs, size_t count, const cbx_options* options,
         cbx_stream stream),
        (dsts, srcs, count, options, stream))
PASS_ON(cbx_copy_indexed,
        (const cbx_tensor_pair* tensors, size_t tensor_count, const cbx_indices* indices,
         const cbx_options* options, cbx_stream stream),
        (tensors, tensor_count, indices, options, stream))
PASS_ON(cbx_copy_device_list,
        (const cbx_chunk* chunks, const uint64_t* count, size_t capacity,
         const cbx_options* options, cbx_stream stream),
        (chunks, count, capacity, options, stream))
PASS_ON(cbx_plan_launch, (const cbx_plan* plan, cbx_report* report, cbx_stream stream),
        (plan, report, stream))
PASS_ON(cbx_plan_launch_indexed,
        (const cbx_plan* plan, const cbx_indices* indices, cbx_report* report, cbx_stream stream),
        (plan, indices, report, stream))
PASS_ON(cbx_map,
        (const cbx_variable* variables, size_t count, const cbx_options* options, cbx_stream stream,
         void** addresses, void** table, cbx_mapping** mapping),
        (variables, count, options, stream, addresses, table, mapping))
PASS_ON(cbx_unmap, (cbx_mapping * mapping, const cbx_options* options, cbx_stream stream),
        (mapping, options, stream))

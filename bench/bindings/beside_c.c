/* Times a binding's calls beside C's, in one process and on the same host memory.
 *
 * Each time runs from the call to the stream synchronised, and is the median of many rounds. The
 * rows are shuffled in each round, and each follows a pause in which cbx's workers fall asleep.
 * A row's bytes are checked on its first run. */
#include <cbx/cbx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { blocks = 4096, block_size = 64, most_rows = 16, pause_us = 300 };

/* The rows of C, which come first. The bindings name them by these numbers. */
enum { c_chunks, c_plan, c_mapping };

typedef struct row {
  char name[64];
  void (*run)(void);
  int peer;
  void** dsts; /* where its blocks land; NULL if they come back to where they were */
  double* times;
} row;

static row rows[most_rows];
static int row_count;

static cbx_stream stream;
static cbx_plan* plan;
static cbx_chunk chunks[blocks];
static cbx_view dst_views[blocks];
static cbx_view src_views[blocks];
static cbx_variable variables[blocks];
static void* slots[blocks];
static char expected[blocks][block_size];

static void check(cbx_status status) {
  if (status != CBX_OK) {
    fprintf(stderr, "%s\n", cbx_last_error());
    exit(status == CBX_ERROR_NO_DEVICE ? 77 : 1);
  }
}

static void run_chunks(void) {
  check(cbx_copy_bytes_ex(chunks, blocks, NULL, stream));
  check(cbx_stream_sync(stream));
}

static void run_plan(void) {
  check(cbx_plan_launch(plan, NULL, stream));
  check(cbx_stream_sync(stream));
}

static void run_mapping(void) {
  static void* addresses[blocks];
  cbx_mapping* mapping = NULL;
  check(cbx_map(variables, blocks, NULL, stream, addresses, NULL, &mapping));
  check(cbx_unmap(mapping, NULL, stream));
  check(cbx_stream_sync(stream));
}

static void run_views(void) {
  check(cbx_copy_strided(dst_views, src_views, blocks, NULL, stream));
  check(cbx_stream_sync(stream));
}

/* `run` synchronises its stream, and is compared with the C row `peer`. `dsts` must stay alive. */
void bench_add(const char* name, void (*run)(void), int peer, void** dsts) {
  if (row_count == most_rows) {
    abort();
  }
  rows[row_count] = (row){.run = run, .peer = peer, .dsts = dsts};
  snprintf(rows[row_count++].name, sizeof rows->name, "%s", name);
}

/* `sources` are the binding's 4,096 pageable blocks of 64 bytes. */
void bench_begin(void* const* sources) {
  void* pool = NULL;
  check(cbx_stream_create(&stream));
  check(cbx_alloc((size_t)2 * blocks * block_size, CBX_SPACE_DEVICE, &pool));
  for (size_t n = 0; n < blocks; ++n) {
    memcpy(expected[n], sources[n], block_size);
    slots[n] = (char*)pool + 2 * n * block_size;
    chunks[n] = (cbx_chunk){slots[n], sources[n], block_size};
    dst_views[n] = src_views[n] = (cbx_view){slots[n], 8, 1, {block_size / 8}, {8}};
    src_views[n].data = sources[n];
    variables[n] = (cbx_variable){sources[n], block_size, 0, CBX_MAP_TOFROM, CBX_POINTER_HOST};
  }
  check(cbx_plan_create(chunks, blocks, NULL, stream, &plan));
  bench_add("C, a list of chunks", run_chunks, c_chunks, slots);
  bench_add("C, a plan", run_plan, c_plan, slots);
  bench_add("C, map and unmap", run_mapping, c_mapping, NULL);
  bench_add("C, contiguous views", run_views, c_chunks, slots);
}

static void check_bytes(const row* it) {
  static char seen[blocks][block_size];
  static cbx_chunk clear[blocks];
  static cbx_chunk fetch[blocks];
  memset(seen, 0, sizeof seen);
  for (size_t n = 0; n < blocks; ++n) {
    clear[n] = (cbx_chunk){it->dsts ? it->dsts[n] : slots[n], seen[n], block_size};
    fetch[n] = (cbx_chunk){seen[n], it->dsts ? it->dsts[n] : chunks[n].src, block_size};
  }
  check(cbx_copy_bytes_ex(clear, blocks, NULL, stream));
  check(cbx_stream_sync(stream));
  it->run();
  check(cbx_copy_bytes_ex(fetch, blocks, NULL, stream));
  if (memcmp(seen, expected, sizeof seen) != 0) {
    fprintf(stderr, "%s: wrong bytes\n", it->name);
    exit(1);
  }
}

static double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int ascending(const void* left, const void* right) {
  const double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

void bench_run(int rounds) {
  row* order[most_rows] = {NULL};
  unsigned seed = 1;
  for (int n = 0; n < row_count; ++n) {
    order[n] = &rows[n];
    rows[n].times = calloc((size_t)rounds, sizeof(double));
    if (rounds < 1 || rows[n].times == NULL) {
      fprintf(stderr, "cannot time %d rounds\n", rounds);
      exit(1);
    }
    check_bytes(&rows[n]);
  }
  for (int round = 0; round < rounds; ++round) {
    for (int left = row_count; left > 0; --left) {
      const int drawn = rand_r(&seed) % left;
      row* const it = order[drawn];
      order[drawn] = order[left - 1];
      order[left - 1] = it;
      for (const double end = now_us() + pause_us; now_us() < end;) {
      }
      const double start = now_us();
      it->run();
      it->times[round] = now_us() - start;
    }
  }
  for (int n = 0; n < row_count; ++n) {
    const row* const peer = &rows[rows[n].peer];
    qsort(rows[n].times, (size_t)rounds, sizeof(double), ascending);
    const double median = rows[n].times[rounds / 2];
    printf("%-44s %8.1f us %6.2f x %s\n", rows[n].name, median, median / peer->times[rounds / 2],
           peer->name);
  }
  fflush(stdout);
}

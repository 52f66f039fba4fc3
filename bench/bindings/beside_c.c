/* Times a binding's calls beside C's, in one process and on the same host memory.
 *
 * Each time runs from the call to the stream synchronised, and is the median of many rounds. The
 * rows are shuffled in each round, and each follows a pause in which cbx's workers fall asleep.
 * A row's bytes are checked on its first run. With --check, each row that has a limit is judged. */
#include <cbx/cbx.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { blocks = 4096, block_size = 64, most_rows = 20, pause_us = 300 };

/* In the lists with strided items, the first of each 1,024 blocks has gaps in its source. */
enum { strided_every = 1024, strided = blocks / strided_every };

/* The rows of C, which come first. The bindings name them by these numbers. */
enum { c_chunks, c_plan, c_mapping, c_views, c_strided_alone };

typedef struct row {
  char name[64];
  void (*run)(void);
  int peer;
  double limit;     /* on its time over the peer's, or 0 */
  bool has_strided; /* the time of the strided items alone counts with the peer's */
  int stride;       /* it moves one block in so many */
  void** dsts;      /* where its blocks land; NULL if they come back to where they were */
  double* times;
} row;

static row rows[most_rows];
static int row_count;

static cbx_stream stream;
static cbx_plan* plan;
static cbx_chunk chunks[blocks];
static cbx_view dst_views[blocks];
static cbx_view src_views[blocks];
static cbx_view strided_dsts[strided];
static cbx_view strided_srcs[strided];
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

static void run_strided_alone(void) {
  check(cbx_copy_strided(strided_dsts, strided_srcs, strided, NULL, stream));
  check(cbx_stream_sync(stream));
}

/* These two change the usual lists for the length of a call. A list of their own would be colder.
 */
static void run_mixed_views(void) {
  cbx_view usual[strided];
  for (size_t n = 0; n < strided; ++n) {
    usual[n] = src_views[n * strided_every];
    src_views[n * strided_every] = strided_srcs[n];
  }
  run_views();
  for (size_t n = 0; n < strided; ++n) {
    src_views[n * strided_every] = usual[n];
  }
}

static void run_mixed_chunks(void) {
  for (size_t n = 0; n < blocks; n += strided_every) {
    chunks[n].size = CBX_NEXT_VIEW;
  }
  check(cbx_copy_mixed(chunks, blocks, strided_dsts, strided_srcs, strided, NULL, stream));
  check(cbx_stream_sync(stream));
  for (size_t n = 0; n < blocks; n += strided_every) {
    chunks[n].size = block_size;
  }
}

/* `run` synchronises its stream, and is compared with row `peer`. `dsts` must stay alive. Returns
 * the row's number. */
int bench_add(const char* name, void (*run)(void), int peer, double limit, void** dsts) {
  if (row_count == most_rows) {
    abort();
  }
  rows[row_count] = (row){.run = run, .peer = peer, .limit = limit, .stride = 1, .dsts = dsts};
  snprintf(rows[row_count].name, sizeof rows->name, "%s", name);
  return row_count++;
}

/* The list of row `without`, with its strided items. They must cost the others nothing. */
void bench_add_strided(const char* name, void (*run)(void), int without) {
  rows[bench_add(name, run, without, 1.1, rows[without].dsts)].has_strided = true;
}

static void make_strided_items(void) {
  static uint64_t spread_out[strided][block_size / 8][2];
  for (size_t n = 0; n < strided; ++n) {
    const size_t block = n * strided_every;
    for (size_t word = 0; word < block_size / 8; ++word) {
      memcpy(spread_out[n][word], &expected[block][8 * word], 8);
    }
    strided_dsts[n] = dst_views[block];
    strided_srcs[n] = (cbx_view){spread_out[n], 8, 1, {block_size / 8}, {16}};
  }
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
  make_strided_items();
  bench_add("C, a list of chunks", run_chunks, c_chunks, 0, slots);
  bench_add("C, a plan", run_plan, c_plan, 0, slots);
  bench_add("C, map and unmap", run_mapping, c_mapping, 0, NULL);
  bench_add("C, contiguous views", run_views, c_chunks, 3, slots);
  bench_add("C, the 4 strided items alone", run_strided_alone, c_strided_alone, 0, slots);
  rows[c_strided_alone].stride = strided_every;
  bench_add_strided("C, views, 4 of them strided", run_mixed_views, c_views);
  bench_add_strided("C, chunks and 4 strided views", run_mixed_chunks, c_chunks);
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
  for (int n = 0; n < blocks; n += it->stride) {
    if (memcmp(seen[n], expected[n], block_size) != 0) {
      fprintf(stderr, "%s: wrong bytes\n", it->name);
      exit(1);
    }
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

/* Returns false if the row is judged, and is over its limit. */
static bool print_row(const row* it, int middle, bool judged) {
  const row* const peer = &rows[it->peer];
  const double added = it->has_strided ? rows[c_strided_alone].times[middle] : 0;
  const double ratio = it->times[middle] / (peer->times[middle] + added);
  const bool met = !judged || it->limit == 0 || ratio <= it->limit;
  printf("%-40s %8.1f us %6.2f x %s%s", it->name, it->times[middle], ratio, peer->name,
         it->has_strided ? " + the 4 alone" : "");
  if (judged && it->limit != 0) {
    printf(": %s %g", met ? "within" : "OVER", it->limit);
  }
  putchar('\n');
  return met;
}

/* `argument` is empty, a number of rounds, or --check. Returns the program's exit status. */
int bench_run(const char* argument) {
  const bool judged = strcmp(argument, "--check") == 0;
  const int rounds = judged || argument[0] == '\0' ? 201 : (int)strtol(argument, NULL, 10);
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
  bool met = true;
  for (int n = 0; n < row_count; ++n) {
    qsort(rows[n].times, (size_t)rounds, sizeof(double), ascending);
    met = print_row(&rows[n], rounds / 2, judged) && met;
  }
  fflush(stdout);
  return met ? 0 : 1;
}

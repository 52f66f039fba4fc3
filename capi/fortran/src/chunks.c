/* The quick way through a long list. It is in C because the loop waits on memory, and Fortran
 * cannot prefetch. */
#include "array.h"

/* These match cbx_chunk, and the types in lists.f90. */
typedef struct chunk {
  void* dst;
  void* src;
  int64_t size;
} chunk;

typedef struct location {
  int32_t space;
  int32_t device;
} location;

typedef struct pair_list {
  array dsts;
  array srcs;
  int64_t count;
  location to;
  location from;
} pair_list;

enum { unknown_space = 0, items_ahead = 20 };

static const array* item(const array* list, int64_t n) {
  return (const array*)((const char*)list->data + n * list->axes[0].stride);
}

static void prefetch(const array* it) {
  __builtin_prefetch(it);
  __builtin_prefetch(&it->axes[0].stride);
}

static void merge(location* side, const array* it) {
  side->space = side->space == it->space ? side->space : unknown_space;
  side->device = side->device == it->device ? side->device : any_device;
}

/* -1 unless the two are contiguous and of one type and shape. */
static int64_t chunk_size(const array* dst, const array* src) {
  int64_t bytes = dst->element_size;
  if (bytes != src->element_size || (dst->type != src->type && dst->type != 0 && src->type != 0)) {
    return -1;
  }
  for (int n = 0; n < dst->rank || n < src->rank; ++n) {
    const int64_t extent = n < dst->rank ? dst->axes[n].extent : 1;
    if (extent != (n < src->rank ? src->axes[n].extent : 1) ||
        (extent != 1 && (dst->axes[n].stride != bytes || src->axes[n].stride != bytes))) {
      return -1;
    }
    bytes *= extent;
  }
  return bytes;
}

/* Notes where the two sides are, and makes a chunk of each pair that plainly is one. Any other pair
 * gets a size of -1, and may be right or wrong. Returns how many those are. */
int64_t cbx_fortran_find_chunks(pair_list* pairs, chunk* chunks) {
  if (pairs->count == 0) {
    return 0;
  }
  const span returned = cbx_fortran_returned_stack();
  location to = {item(&pairs->dsts, 0)->space, item(&pairs->dsts, 0)->device};
  location from = {item(&pairs->srcs, 0)->space, item(&pairs->srcs, 0)->device};
  int64_t others = 0;
  for (int64_t n = 0; n < pairs->count; ++n) {
    const array* const dst = item(&pairs->dsts, n);
    const array* const src = item(&pairs->srcs, n);
    if (n + items_ahead < pairs->count) {
      prefetch(item(&pairs->dsts, n + items_ahead));
      prefetch(item(&pairs->srcs, n + items_ahead));
      /* Separate allocations each have a lease, which an item that has arrived points to. */
      __builtin_prefetch(item(&pairs->dsts, n + items_ahead / 2)->lease);
      __builtin_prefetch(item(&pairs->srcs, n + items_ahead / 2)->lease);
    }
    merge(&to, dst);
    merge(&from, src);
    const bool usable = fault_of(dst, returned) == no_fault && fault_of(src, returned) == no_fault;
    chunks[n] = (chunk){dst->data, src->data, usable ? chunk_size(dst, src) : -1};
    others += chunks[n].size < 0;
  }
  pairs->to = to;
  pairs->from = from;
  return others;
}

/* Tells, where that is possible, that the memory of a cbx_array has gone. Fortran copies a
 * cbx_array at each assignment, so it can outlive the memory that it describes. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <pthread.h>
#include <stdlib.h>

#include "array.h"

static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static lease* spare;

/* Leases are made many at a time, so that checking a long list of allocations reads few pages. */
static lease* make_spares(void) {
  enum { count = 256 };
  lease* const made = calloc(count, sizeof(lease));
  for (int n = 0; made != NULL && n + 1 < count; ++n) {
    made[n].next = &made[n + 1];
  }
  return made;
}

bool cbx_fortran_begin_lease(array* owner) {
  pthread_mutex_lock(&spare_lock);
  owner->lease = spare != NULL ? spare : make_spares();
  spare = owner->lease != NULL ? owner->lease->next : NULL;
  pthread_mutex_unlock(&spare_lock);
  if (owner->lease == NULL) {
    return false;
  }
  owner->generation = owner->lease->generation;
  return true;
}

void cbx_fortran_end_lease(const array* owner) {
  ++owner->lease->generation;
  pthread_mutex_lock(&spare_lock);
  owner->lease->next = spare;
  spare = owner->lease;
  pthread_mutex_unlock(&spare_lock);
}

/* A stack with no limit is reported to reach down to the next mapping, which may grow. */
enum { deepest_stack = 1 << 30 };

/* This thread's stack; empty if the system cannot tell. */
static span whole_stack(void) {
  static _Thread_local span stack;
  if (stack.end == 0) {
    pthread_attr_t attributes;
    void* begin = NULL;
    size_t size = 0;
    stack.begin = stack.end = 1;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &begin, &size);
      pthread_attr_destroy(&attributes);
      stack.end = (uintptr_t)begin + size;
      stack.begin = stack.end - (size < deepest_stack ? size : deepest_stack);
    }
  }
  return stack;
}

/* The stack grows downwards. A fibre has a stack of its own, of which nothing is known. */
span cbx_fortran_returned_stack(void) {
  const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
  const span stack = whole_stack();
  return (span){stack.begin, is_within(frame, stack) ? frame : stack.begin};
}

bool cbx_fortran_on_stack(const void* address) {
  return is_within((uintptr_t)address, whole_stack());
}

bool cbx_fortran_has_returned(const void* address) {
  return is_within((uintptr_t)address, cbx_fortran_returned_stack());
}

int32_t cbx_fortran_fault(const array* it) { return fault_of(it, cbx_fortran_returned_stack()); }

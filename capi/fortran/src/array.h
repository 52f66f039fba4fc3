/* cbx_array, for the module's C files. It matches arrays.f90. */
#ifndef CBX_FORTRAN_ARRAY_H
#define CBX_FORTRAN_ARRAY_H

#include <stdbool.h>
#include <stdint.h>

enum { max_rank = 15, on_host = -1, any_device = -2 };
enum { no_fault, fault_assumed_size, fault_rank, fault_descriptor, fault_freed, fault_returned };

/* Each allocation holds a lease, whose generation changes when the memory is freed. Leases are
 * reused and never freed, so that an old cbx_array can always look at its own. */
typedef struct lease {
  _Atomic uint32_t generation;
  struct lease* next;
} lease;

typedef struct array {
  void* data;
  int64_t element_size;
  lease* lease;
  uint32_t generation;
  int32_t rank;
  int32_t type;
  int32_t space;
  int32_t device;
  int32_t owner;
  int32_t fault;
  int32_t fault_dimension;
  struct {
    int64_t extent;
    int64_t stride;
    int64_t lower;
  } axes[max_rank];
} array;

typedef struct span {
  uintptr_t begin;
  uintptr_t end;
} span;

static inline bool is_within(uintptr_t address, span range) {
  return range.begin <= address && address < range.end;
}

/* The part of this thread's stack that belongs to no running procedure. */
span cbx_fortran_returned_stack(void);

static inline int32_t fault_of(const array* it, span returned) {
  if (it->fault != no_fault) {
    return it->fault;
  }
  if (it->lease != 0) {
    return it->lease->generation == it->generation ? no_fault : fault_freed;
  }
  bool is_gone = is_within((uintptr_t)it->data, returned) && it->element_size != 0;
  /* An empty array may have any address. */
  for (int n = 0; is_gone && n < it->rank; ++n) {
    is_gone = it->axes[n].extent != 0;
  }
  return is_gone ? fault_returned : no_fault;
}

#endif

/* The procedures that take the caller's own arrays. They are in C because only there does every
 * section arrive as it is: gfortran gives a Fortran procedure a temporary for `particles%x` and
 * a length of 1 for a string, or, with bind(C), wrong strides for `names(:)(2:3)`. */
#include <ISO_Fortran_binding.h>
#include <stddef.h>
#include <stdint.h>

/* These match arrays.f90. */
enum { max_rank = 15, fault_assumed_size = 2, fault_rank = 3 };

typedef struct array {
  void* data;
  int64_t element_size;
  int64_t shape[max_rank];
  int64_t strides[max_rank];
  int64_t lower[max_rank];
  int32_t rank;
  int32_t type;
  int32_t space;
  int32_t owner;
  int32_t fault;
  int32_t fault_dimension;
} array;

/* In copy.f90 and memory.f90. */
void cbx_fortran_copy(const array* dst, const array* src, const void* stream, const void* options,
                      void* report, int* stat, char* message, size_t length);
void cbx_fortran_alloc(array* made, const array* mold, const array* lower, const array* upper,
                       const int* space, const void* stream, int* stat, char* message,
                       size_t length);

static char* text_of(const CFI_cdesc_t* errmsg) { return errmsg ? errmsg->base_addr : NULL; }
static size_t length_of(const CFI_cdesc_t* errmsg) { return errmsg ? errmsg->elem_len : 0; }

array cbx_fortran_view(const CFI_cdesc_t* from) {
  array view = {.data = from->base_addr, .element_size = (int64_t)from->elem_len};
  if (from->rank > max_rank) {
    view.fault = fault_rank;
    return view;
  }
  view.rank = (uint8_t)from->rank;
  view.type = from->type;
  for (int n = 0; n < view.rank; ++n) {
    view.shape[n] = from->dim[n].extent < 0 ? 0 : from->dim[n].extent;
    view.strides[n] = from->dim[n].sm;
    view.lower[n] = 1;
  }
  if (view.rank > 0 && from->dim[view.rank - 1].extent == -1) {
    view.fault = fault_assumed_size;
  }
  return view;
}

/* gfortran describes an empty `a(5:3)` as it does an assumed-size array. Beside an empty array it
 * makes no difference which it is. */
static array view_beside(const CFI_cdesc_t* from, const array* other) {
  array view = cbx_fortran_view(from);
  for (int n = 0; n < other->rank && view.fault == fault_assumed_size; ++n) {
    view.fault = other->shape[n] == 0 ? 0 : view.fault;
  }
  return view;
}

void cbx_fortran_upload(const array* dst, const CFI_cdesc_t* src, const void* stream,
                        const void* options, void* report, int* stat, CFI_cdesc_t* errmsg) {
  const array view = view_beside(src, dst);
  cbx_fortran_copy(dst, &view, stream, options, report, stat, text_of(errmsg), length_of(errmsg));
}

void cbx_fortran_download(const CFI_cdesc_t* dst, const array* src, const void* stream,
                          const void* options, void* report, int* stat, CFI_cdesc_t* errmsg) {
  const array view = view_beside(dst, src);
  cbx_fortran_copy(&view, src, stream, options, report, stat, text_of(errmsg), length_of(errmsg));
}

void cbx_fortran_alloc_like(array* made, const CFI_cdesc_t* mold, const int* space,
                            const void* stream, int* stat, CFI_cdesc_t* errmsg) {
  const array view = cbx_fortran_view(mold);
  cbx_fortran_alloc(made, &view, NULL, NULL, space, stream, stat, text_of(errmsg),
                    length_of(errmsg));
}

void cbx_fortran_alloc_64(array* made, const CFI_cdesc_t* mold, const CFI_cdesc_t* lower,
                          const CFI_cdesc_t* upper, const int* space, const void* stream, int* stat,
                          CFI_cdesc_t* errmsg) {
  const array views[] = {cbx_fortran_view(mold), cbx_fortran_view(lower), cbx_fortran_view(upper)};
  cbx_fortran_alloc(made, &views[0], &views[1], &views[2], space, stream, stat, text_of(errmsg),
                    length_of(errmsg));
}

/* Fortran wants a name for each kind of bounds; their descriptors say which it is. */
void cbx_fortran_alloc_32(array* made, const CFI_cdesc_t* mold, const CFI_cdesc_t* lower,
                          const CFI_cdesc_t* upper, const int* space, const void* stream, int* stat,
                          CFI_cdesc_t* errmsg) {
  cbx_fortran_alloc_64(made, mold, lower, upper, space, stream, stat, errmsg);
}

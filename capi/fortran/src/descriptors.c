/* The procedures that use the caller's own arrays in place. They are in C because gfortran gives a
 * Fortran procedure a temporary for `particles%x`, or, with bind(C), wrong strides for
 * `names(:)(2:3)`. */
#include <ISO_Fortran_binding.h>
#include <stddef.h>

#include "array.h"

/* In copy.f90 and memory.f90. `space` and `stat` are default integers, of either size. */
void cbx_fortran_copy(const array* dst, const array* src, const void* stream, const void* options,
                      void* report, void* stat, char* message, size_t length);
void cbx_fortran_alloc(array* made, const array* mold, const array* lower, const array* upper,
                       const void* space, const void* stream, void* stat, char* message,
                       size_t length);

static char* text_of(const CFI_cdesc_t* errmsg) { return errmsg ? errmsg->base_addr : NULL; }
static size_t length_of(const CFI_cdesc_t* errmsg) { return errmsg ? errmsg->elem_len : 0; }

array cbx_fortran_view(const CFI_cdesc_t* from) {
  /* Nothing reads the axes beyond the rank, and clearing them would take most of the time. */
  array view;
  view.data = from->base_addr;
  view.element_size = (int64_t)from->elem_len;
  view.lease = NULL;
  view.generation = 0;
  view.rank = view.type = view.space = view.owner = view.fault = view.fault_dimension = 0;
  view.device = on_host;
  view.axes[0].stride = 0;
  /* Only the fields up to `version` are in the same place with every compiler. */
  if (from->version != CFI_VERSION || from->rank > max_rank) {
    view.fault = from->version != CFI_VERSION ? fault_descriptor : fault_rank;
    return view;
  }
  view.rank = (uint8_t)from->rank;
  view.type = from->type;
  for (int n = 0; n < view.rank; ++n) {
    view.axes[n].extent = from->dim[n].extent < 0 ? 0 : from->dim[n].extent;
    view.axes[n].stride = from->dim[n].sm;
    view.axes[n].lower = 1;
  }
  if (view.rank > 0 && from->dim[view.rank - 1].extent == -1) {
    view.fault = fault_assumed_size;
  }
  return view;
}

/* gfortran describes an empty `a(5:3)` as it does an assumed-size array. Beside an empty array it
 * makes no difference which it is. */
array cbx_fortran_view_beside(const CFI_cdesc_t* from, const array* other) {
  array view = cbx_fortran_view(from);
  for (int n = 0; n < other->rank && view.fault == fault_assumed_size; ++n) {
    view.fault = other->axes[n].extent == 0 ? no_fault : view.fault;
  }
  return view;
}

void cbx_fortran_upload(const array* dst, const CFI_cdesc_t* src, const void* stream,
                        const void* options, void* report, void* stat, CFI_cdesc_t* errmsg) {
  const array view = cbx_fortran_view_beside(src, dst);
  cbx_fortran_copy(dst, &view, stream, options, report, stat, text_of(errmsg), length_of(errmsg));
}

void cbx_fortran_download(const CFI_cdesc_t* dst, const array* src, const void* stream,
                          const void* options, void* report, void* stat, CFI_cdesc_t* errmsg) {
  const array view = cbx_fortran_view_beside(dst, src);
  cbx_fortran_copy(&view, src, stream, options, report, stat, text_of(errmsg), length_of(errmsg));
}

void cbx_fortran_alloc_shaped(array* made, const CFI_cdesc_t* mold, const void* space,
                              const void* stream, void* stat, CFI_cdesc_t* errmsg) {
  const array view = cbx_fortran_view(mold);
  cbx_fortran_alloc(made, &view, NULL, NULL, space, stream, stat, text_of(errmsg),
                    length_of(errmsg));
}

void cbx_fortran_alloc_64(array* made, const CFI_cdesc_t* mold, const CFI_cdesc_t* lower,
                          const CFI_cdesc_t* upper, const void* space, const void* stream,
                          void* stat, CFI_cdesc_t* errmsg) {
  const array views[] = {cbx_fortran_view(mold), cbx_fortran_view(lower), cbx_fortran_view(upper)};
  cbx_fortran_alloc(made, &views[0], &views[1], &views[2], space, stream, stat, text_of(errmsg),
                    length_of(errmsg));
}

/* Fortran wants a name for each kind of bounds; their descriptors say which it is. */
void cbx_fortran_alloc_32(array* made, const CFI_cdesc_t* mold, const CFI_cdesc_t* lower,
                          const CFI_cdesc_t* upper, const void* space, const void* stream,
                          void* stat, CFI_cdesc_t* errmsg) {
  cbx_fortran_alloc_64(made, mold, lower, upper, space, stream, stat, errmsg);
}

!> cbx for Fortran: many small copies between host and GPU, at close to the speed of one.
!>
!> This module is the whole public interface; those named cbx__ may change. The contracts are those
!> of cbx.h. Every subroutine ends with the optional arguments `stat` and `errmsg`, which work as
!> they do in ALLOCATE: without `stat`, a failure stops the program with its message.
module cbx
  use cbx__constants
  use cbx__structs, only: cbx_chunk, cbx_options, cbx_report, cbx_capabilities, cbx_counters, &
                          cbx_ring_options, cbx_ring_result, cbx_ring_info
  use cbx__arrays, only: cbx_array, cbx_view, cbx_wrap, cbx_section, cbx_address, cbx_shape, &
                         cbx_lbound, cbx_ubound, cbx_element_size
  use cbx__streams
  use cbx__memory
  use cbx__copy
  use cbx__indirect, only: cbx_indices, cbx_host_indices, cbx_device_indices, cbx_copy_indexed, &
                           cbx_copy_indexed_explain, cbx_copy_device_list
  use cbx__plans
  use cbx__mapping
  use cbx__ring
  use cbx__settings
  implicit none
  private :: handle_of, finish_query
end module

!> The signatures of the C functions. Some serve several. gfortran lets these names clash with the
!> caller's own, private or not, hence the prefix.
module cbx__signatures
  use cbx__structs
  implicit none

  abstract interface
    integer(c_int32_t) function cbx__no_argument() bind(C)
      import
    end function
    integer(c_int32_t) function cbx__by_handle(handle) bind(C)
      import
      type(c_ptr), value :: handle
    end function
    integer(c_int32_t) function cbx__by_two_handles(first, second) bind(C)
      import
      type(c_ptr), value :: first, second
    end function
    integer(c_int32_t) function cbx__new_handle(handle) bind(C)
      import
      type(c_ptr) :: handle
    end function
    integer(c_int32_t) function cbx__by_number(number) bind(C)
      import
      integer(c_int32_t), value :: number
    end function
    integer(c_int32_t) function cbx__get_number(number) bind(C)
      import
      integer(c_int32_t) :: number
    end function
    integer(c_int32_t) function cbx__with_timeout(ring, timeout_us) bind(C)
      import
      type(c_ptr), value :: ring
      integer(c_int64_t), value :: timeout_us
    end function
    type(c_ptr) function cbx__get_text() bind(C)
      import
    end function
    integer(c_int32_t) function cbx__copy_bytes_ex(chunks, count, options, stream) bind(C)
      import
      type(cbx_chunk) :: chunks(*)
      integer(c_size_t), value :: count
      type(cbx_options) :: options
      type(c_ptr), value :: stream
    end function
    integer(c_int32_t) function cbx__copy_explain( &
      chunks, count, options, stream, text, capacity, length) bind(C)
      import
      type(cbx_chunk) :: chunks(*)
      integer(c_size_t), value :: count, capacity
      type(cbx_options) :: options
      type(c_ptr), value :: stream
      character(kind=c_char) :: text(*)
      integer(c_size_t) :: length
    end function
    integer(c_int32_t) function cbx__copy_mixed( &
      chunks, count, dsts, srcs, view_count, options, stream) bind(C)
      import
      type(cbx_chunk) :: chunks(*)
      type(c_view) :: dsts(*), srcs(*)
      integer(c_size_t), value :: count, view_count
      type(cbx_options) :: options
      type(c_ptr), value :: stream
    end function
    integer(c_int32_t) function cbx__copy_indexed_views( &
      dsts, srcs, count, indices, options, stream) bind(C)
      import
      type(c_view) :: dsts(*), srcs(*)
      integer(c_size_t), value :: count
      type(c_indices) :: indices
      type(cbx_options) :: options
      type(c_ptr), value :: stream
    end function
    integer(c_int32_t) function cbx__copy_strided_explain( &
      dsts, srcs, count, options, stream, text, capacity, length) bind(C)
      import
      type(c_view) :: dsts(*), srcs(*)
      integer(c_size_t), value :: count, capacity
      type(cbx_options) :: options
      type(c_ptr), value :: stream
      character(kind=c_char) :: text(*)
      integer(c_size_t) :: length
    end function
    integer(c_int32_t) function cbx__copy_indexed_views_explain( &
      dsts, srcs, count, indices, options, stream, text, capacity, length) bind(C)
      import
      type(c_view) :: dsts(*), srcs(*)
      integer(c_size_t), value :: count, capacity
      type(c_indices) :: indices
      type(cbx_options) :: options
      type(c_ptr), value :: stream
      character(kind=c_char) :: text(*)
      integer(c_size_t) :: length
    end function
    integer(c_int32_t) function cbx__plan_explain( &
      plan, indices, stream, text, capacity, length) bind(C)
      import
      type(c_ptr), value :: plan, indices, stream
      integer(c_size_t), value :: capacity
      character(kind=c_char) :: text(*)
      integer(c_size_t) :: length
    end function
    integer(c_int32_t) function cbx__copy_device_list( &
      chunks, count, capacity, options, stream) bind(C)
      import
      type(c_ptr), value :: chunks, count, stream
      integer(c_size_t), value :: capacity
      type(cbx_options) :: options
    end function
    integer(c_int32_t) function cbx__plan_create(chunks, count, options, stream, plan) bind(C)
      import
      type(cbx_chunk) :: chunks(*)
      integer(c_size_t), value :: count
      type(cbx_options) :: options
      type(c_ptr), value :: stream
      type(c_ptr) :: plan
    end function
    integer(c_int32_t) function cbx__plan_create_strided( &
      dsts, srcs, count, options, stream, plan) bind(C)
      import
      type(c_view) :: dsts(*), srcs(*)
      integer(c_size_t), value :: count
      type(cbx_options) :: options
      type(c_ptr), value :: stream
      type(c_ptr) :: plan
    end function
    integer(c_int32_t) function cbx__plan_create_indexed_views( &
      dsts, srcs, count, indices, options, stream, plan) bind(C)
      import
      type(c_view) :: dsts(*), srcs(*)
      integer(c_size_t), value :: count
      type(cbx_options) :: options
      type(c_ptr), value :: indices, stream
      type(c_ptr) :: plan
    end function
    integer(c_int32_t) function cbx__plan_create_device_list( &
      chunks, count, capacity, options, stream, plan) bind(C)
      import
      type(c_ptr), value :: chunks, count, stream
      integer(c_size_t), value :: capacity
      type(cbx_options) :: options
      type(c_ptr) :: plan
    end function
    integer(c_int32_t) function cbx__plan_launch(plan, report, stream) bind(C)
      import
      type(c_ptr), value :: plan, report, stream
    end function
    integer(c_int32_t) function cbx__plan_launch_indexed(plan, indices, report, stream) bind(C)
      import
      type(c_ptr), value :: plan, report, stream
      type(c_indices) :: indices
    end function
    integer(c_int32_t) function cbx__alloc(size, space, ptr) bind(C)
      import
      integer(c_size_t), value :: size
      integer(c_int32_t), value :: space
      type(c_ptr) :: ptr
    end function
    integer(c_int32_t) function cbx__alloc_async(size, stream, ptr) bind(C)
      import
      integer(c_size_t), value :: size
      type(c_ptr), value :: stream
      type(c_ptr) :: ptr
    end function
    integer(c_int32_t) function cbx__host_register(ptr, size) bind(C)
      import
      type(c_ptr), value :: ptr
      integer(c_size_t), value :: size
    end function
    integer(c_int32_t) function cbx__stream_device(stream, device) bind(C)
      import
      type(c_ptr), value :: stream
      integer(c_int32_t) :: device
    end function
    integer(c_int32_t) function cbx__pointer_space(ptr, space, device) bind(C)
      import
      type(c_ptr), value :: ptr
      integer(c_int32_t) :: space, device
    end function
    integer(c_int32_t) function cbx__can_use(executor, ptr, access) bind(C)
      import
      integer(c_int32_t), value :: executor
      type(c_ptr), value :: ptr
      integer(c_int32_t) :: access
    end function
    integer(c_int32_t) function cbx__can_use_space(executor, space, device, access) bind(C)
      import
      integer(c_int32_t), value :: executor, space, device
      integer(c_int32_t) :: access
    end function
    integer(c_int32_t) function cbx__device_capabilities(device, capabilities) bind(C)
      import
      integer(c_int32_t), value :: device
      type(cbx_capabilities) :: capabilities
    end function
    integer(c_int32_t) function cbx__setting_set(name, value) bind(C)
      import
      character(kind=c_char) :: name(*)
      type(c_ptr), value :: value
    end function
    integer(c_int32_t) function cbx__setting_get(name, setting) bind(C)
      import
      character(kind=c_char) :: name(*)
      type(c_setting) :: setting
    end function
    type(c_ptr) function cbx__setting_name(index) bind(C)
      import
      integer(c_size_t), value :: index
    end function
    integer(c_int32_t) function cbx__counters_get(counters) bind(C)
      import
      type(cbx_counters) :: counters
    end function
    integer(c_int32_t) function cbx__map( &
      variables, count, options, stream, addresses, table, mapping) bind(C)
      import
      type(c_variable) :: variables(*)
      integer(c_size_t), value :: count
      type(cbx_options) :: options
      type(c_ptr), value :: stream, table
      type(c_ptr) :: addresses(*), mapping
    end function
    integer(c_int32_t) function cbx__mapping_update( &
      mapping, direction, indices, count, options, stream) bind(C)
      import
      type(c_ptr), value :: mapping, stream
      integer(c_int32_t), value :: direction
      integer(c_size_t) :: indices(*)
      integer(c_size_t), value :: count
      type(cbx_options) :: options
    end function
    integer(c_int32_t) function cbx__unmap(mapping, options, stream) bind(C)
      import
      type(c_ptr), value :: mapping, stream
      type(cbx_options) :: options
    end function
    integer(c_int32_t) function cbx__ring_create(options, ring) bind(C)
      import
      type(cbx_ring_options) :: options
      type(c_ptr) :: ring
    end function
    integer(c_int32_t) function cbx__ring_push( &
      ring, commands, count, timeout_us, first_ticket) bind(C)
      import
      type(c_ptr), value :: ring
      type(c_ring_command) :: commands(*)
      integer(c_size_t), value :: count
      integer(c_int64_t), value :: timeout_us
      integer(c_int64_t) :: first_ticket
    end function
    integer(c_int32_t) function cbx__ring_poll(ring, result, data, capacity) bind(C)
      import
      type(c_ptr), value :: ring, data
      type(cbx_ring_result) :: result
      integer(c_size_t), value :: capacity
    end function
    integer(c_int32_t) function cbx__ring_wait(ring, result, data, capacity, timeout_us) bind(C)
      import
      type(c_ptr), value :: ring, data
      type(cbx_ring_result) :: result
      integer(c_size_t), value :: capacity
      integer(c_int64_t), value :: timeout_us
    end function
    integer(c_int32_t) function cbx__ring_get_info(ring, info) bind(C)
      import
      type(c_ptr), value :: ring
      type(cbx_ring_info) :: info
    end function
  end interface
end module

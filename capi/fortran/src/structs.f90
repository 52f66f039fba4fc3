!> The structs of cbx.h. Those named c_ stay inside the binding, which also sets each struct_size.
module cbx__structs
  use, intrinsic :: iso_c_binding
  use cbx__constants, only: CBX_MAX_RANK
  implicit none

  ! For a default integer in a bind(C) procedure. A compiler's flag can make it 8 bytes long.
  integer, parameter :: default_int = merge(c_int64_t, c_int32_t, kind(0) == c_int64_t)

  type, bind(C) :: cbx_chunk
    type(c_ptr) :: dst, src
    integer(c_size_t) :: size
  end type

  type, bind(C) :: cbx_report
    integer(c_int32_t) :: struct_size = 0, routes = 0
    integer(c_int64_t) :: transfers = 0, batch_calls = 0, kernel_launches = 0, runs = 0
    integer(c_int64_t) :: coalesced_chunks = 0, staged_bytes = 0, failed_chunk = -1
  end type

  type, bind(C) :: cbx_options
    integer(c_int32_t) :: struct_size = 0, order = 0, dst_space = 0, src_space = 0
    integer(c_int32_t) :: route = 0, flags = 0
    type(c_ptr) :: fresh = c_null_ptr
    integer(c_size_t) :: fresh_size = 0
    type(c_ptr) :: report = c_null_ptr
  end type

  type, bind(C) :: c_view
    type(c_ptr) :: data
    integer(c_size_t) :: element_size, rank, shape(CBX_MAX_RANK)
    integer(c_ptrdiff_t) :: strides(CBX_MAX_RANK)
  end type

  type, bind(C) :: c_tensor_pair
    type(c_ptr) :: dst, src
    integer(c_size_t) :: block_size, dst_stride, src_stride, dst_blocks, src_blocks
  end type

  type, bind(C) :: c_indices
    integer(c_int32_t) :: struct_size = 0, index_size = 8
    type(c_ptr) :: dst = c_null_ptr, src = c_null_ptr
    integer(c_size_t) :: count = 0
    type(c_ptr) :: status = c_null_ptr, events = c_null_ptr
    integer(c_size_t) :: event_count = 0
    integer(c_ptrdiff_t) :: dst_stride = 0, src_stride = 0
    integer(c_size_t) :: src_index_size = 0
  end type

  type, bind(C) :: cbx_capabilities
    integer(c_int32_t) :: struct_size = 0, backend = 0, driver_version = 0, routes = 0
    integer(c_int32_t) :: compute_capability = 0, multiprocessors = 0, numa_node = 0, reserved = 0
    integer(c_int64_t) :: memory_bytes = 0
    character(kind=c_char) :: name(128) = ' ', why_no_batch(256) = ' ', why_no_kernel(256) = ' '
  end type

  type, bind(C) :: c_setting
    integer(c_int32_t) :: struct_size = 0, origin = 0, per_device = 0, reserved = 0
    type(c_ptr) :: name = c_null_ptr, default_value = c_null_ptr, help = c_null_ptr
    character(kind=c_char) :: value(256) = c_null_char
  end type

  type, bind(C) :: cbx_counters
    integer(c_int32_t) :: struct_size = 0, reserved = 0
    integer(c_int64_t) :: calls = 0, failed_calls = 0, chunks = 0, bytes = 0, transfers = 0
    integer(c_int64_t) :: batch_calls = 0, kernel_launches = 0, runs = 0, coalesced_chunks = 0
    integer(c_int64_t) :: staged_bytes = 0, staging_waits = 0, staging_bytes = 0, graph_bytes = 0
    integer(c_int64_t) :: scratch_bytes = 0
  end type

  type, bind(C) :: c_variable
    type(c_ptr) :: ptr
    integer(c_size_t) :: size
    integer(c_int32_t) :: alignment
    integer(c_int16_t) :: kind, mode
  end type

  type, bind(C) :: cbx_ring_options
    integer(c_int32_t) :: struct_size = 0, capacity = 0, max_size = 0, buffer_size = 0
    integer(c_int32_t) :: threads = 0, reserved = 0
    integer(c_int64_t) :: idle_us = 0
    type(c_ptr) :: launch = c_null_ptr, user_data = c_null_ptr
  end type

  type, bind(C) :: c_ring_fill
    type(c_ptr) :: dst
    integer(c_int64_t) :: pattern
    integer(c_size_t) :: size
  end type

  type, bind(C) :: c_ring_command
    type(c_ptr) :: payload = c_null_ptr
    integer(c_size_t) :: size = 0
    integer(c_int32_t) :: opcode = 0, flags = 0, threads = 0, result_capacity = 0
  end type

  type, bind(C) :: cbx_ring_result
    integer(c_int64_t) :: ticket = 0
    integer(c_size_t) :: size = 0
    integer(c_int32_t) :: opcode = 0, outcome = 0
  end type

  type, bind(C) :: cbx_ring_info
    integer(c_int32_t) :: struct_size = 0, state = 0, capacity = 0, max_size = 0
    integer(c_int32_t) :: buffer_size = 0, threads = 0
    integer(c_int64_t) :: idle_us = 0, pushed = 0, completed = 0, results_owed = 0
    integer(c_int64_t) :: silent_failures = 0, launches = 0
  end type
end module

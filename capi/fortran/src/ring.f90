!> Rings that run the built-in kernel. Timeouts are in microseconds; an absent one never ends.
module cbx__ring
  use cbx__arrays
  use cbx__checks
  use cbx__constants
  use cbx__errors
  use cbx__library, only: lib
  use cbx__streams, only: finish_query
  use cbx__structs
  implicit none
  private
  public :: cbx_ring_create, cbx_ring_destroy, cbx_ring_push_echo, cbx_ring_push_copy
  public :: cbx_ring_push_fill, cbx_ring_poll, cbx_ring_wait, cbx_ring_drain, cbx_ring_pause
  public :: cbx_ring_resume, cbx_ring_stop, cbx_ring_get_info

  type, public :: cbx_ring
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

contains

  subroutine cbx_ring_create(ring, options, stat, errmsg)
    type(cbx_ring), intent(inout) :: ring
    type(cbx_ring_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(cbx_ring_options) :: complete
    if (c_associated(ring%handle)) problem = 'the ring exists already; destroy it first'
    if (refused('cbx_ring_create', problem, stat, errmsg)) return
    if (present(options)) complete = options
    complete%struct_size = c_sizeof(complete)
    call finish(lib%ring_create(complete, ring%handle), stat, errmsg)
  end subroutine

  subroutine cbx_ring_destroy(ring, stat, errmsg)
    type(cbx_ring), intent(inout) :: ring
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%ring_destroy(ring%handle), stat, errmsg)
    ring%handle = c_null_ptr
  end subroutine

  pure integer(c_int64_t) function limit(timeout_us)
    integer, intent(in), optional :: timeout_us
    limit = CBX_RING_FOREVER
    if (present(timeout_us)) limit = timeout_us
  end function

  !> The kernel would fault on pageable memory, and the CPU on device memory. The driver is asked
  !> only about memory that cbx did not allocate.
  subroutine check_reach(array, name, out_of_reach, problem)
    type(cbx_array), intent(in) :: array
    character(*), intent(in) :: name
    integer, intent(in) :: out_of_reach
    character(:), allocatable, intent(inout) :: problem
    integer(c_int32_t) :: space, device
    call check_contiguous(array, name, problem)
    if (allocated(problem) .or. bytes_of(array) == 0) return
    space = to_c(space_of(array))
    if (space == CBX_SPACE_UNKNOWN .and. out_of_reach == CBX_SPACE_PAGEABLE) then
      if (lib%pointer_space(cbx_address(array), space, device) /= CBX_OK) return
    end if
    if (space /= out_of_reach) return
    if (space == CBX_SPACE_PAGEABLE) then
      problem = name//' is pageable; the kernel needs device, managed or pinned memory'
    else
      problem = name//' is on the device, and must be in host memory'
    end if
  end subroutine

  subroutine push(ring, opcode, payload, bytes, flags, threads, timeout_us, ticket, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    integer, intent(in) :: opcode
    type(c_ptr), intent(in) :: payload
    integer(c_size_t), intent(in) :: bytes
    integer, intent(in), optional :: flags, threads, timeout_us
    integer(c_int64_t), intent(out), optional :: ticket
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ring_command) :: command(1)
    integer(c_int64_t) :: first
    integer(c_int32_t) :: status
    command = c_ring_command(payload, bytes, to_c(opcode))
    if (present(flags)) command%flags = to_c(flags)
    if (present(threads)) command%threads = to_c(threads)
    if (opcode == CBX_RING_ECHO) &
      command%result_capacity = int(min(bytes, int(huge(status), c_size_t)), c_int32_t)
    first = -1
    status = lib%ring_push(ring%handle, command, 1_c_size_t, limit(timeout_us), first)
    if (present(ticket)) ticket = first
    if (status == CBX_ERROR_NOT_READY) then
      call fail(CBX_ERROR_NOT_READY, 'cbx_ring_push: the ring is full', stat, errmsg)
    else
      call finish(status, stat, errmsg)
    end if
  end subroutine

  !> The result of this command is `payload`, which is read before return.
  subroutine cbx_ring_push_echo(ring, payload, flags, timeout_us, ticket, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    type(cbx_array), intent(in) :: payload
    integer, intent(in), optional :: flags, timeout_us
    integer(c_int64_t), intent(out), optional :: ticket
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    call check_reach(payload, 'the payload', CBX_SPACE_DEVICE, problem)
    if (refused('cbx_ring_push_echo', problem, stat, errmsg)) return
    call push(ring, CBX_RING_ECHO, cbx_address(payload), bytes_of(payload), flags, 1, timeout_us, &
              ticket, stat, errmsg)
  end subroutine

  subroutine cbx_ring_push_copy(ring, dst, src, flags, threads, timeout_us, ticket, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    type(cbx_array), intent(in) :: dst, src
    integer, intent(in), optional :: flags, threads, timeout_us
    integer(c_int64_t), intent(out), optional :: ticket
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(cbx_chunk), target :: chunk
    if (unavailable(stat, errmsg)) return
    call check_pair(dst, src, problem)
    call check_reach(dst, 'dst', CBX_SPACE_PAGEABLE, problem)
    call check_reach(src, 'src', CBX_SPACE_PAGEABLE, problem)
    if (refused('cbx_ring_push_copy', problem, stat, errmsg)) return
    chunk = cbx_chunk(cbx_address(dst), cbx_address(src), bytes_of(src))
    call push(ring, CBX_RING_COPY, c_loc(chunk), c_sizeof(chunk), flags, threads, timeout_us, &
              ticket, stat, errmsg)
  end subroutine

  !> Sets each element of `dst` to `value`: a view of one element, of 1, 2, 4 or 8 bytes.
  subroutine cbx_ring_push_fill(ring, dst, value, flags, threads, timeout_us, ticket, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    type(cbx_array), intent(in) :: dst, value
    integer, intent(in), optional :: flags, threads, timeout_us
    integer(c_int64_t), intent(out), optional :: ticket
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_ring_fill), target :: fill
    integer(c_int8_t), pointer :: bytes(:)
    integer(c_int64_t) :: no_bounds(0)
    integer :: n

    if (unavailable(stat, errmsg)) return
    call check_reach(dst, 'dst', CBX_SPACE_PAGEABLE, problem)
    call check_pair(shaped_like(dst, no_bounds, no_bounds), value, problem)
    call check_reach(value, 'the value', CBX_SPACE_DEVICE, problem)
    if (.not. allocated(problem) .and. all(bytes_of(value) /= [1, 2, 4, 8])) &
      problem = 'the value must have 1, 2, 4 or 8 bytes'
    if (refused('cbx_ring_push_fill', problem, stat, errmsg)) return
    call c_f_pointer(cbx_address(value), bytes, [bytes_of(value)])
    fill = c_ring_fill(cbx_address(dst), &
                       transfer([(bytes(mod(n, size(bytes)) + 1), n=0, 7)], 0_c_int64_t), &
                       bytes_of(dst))
    call push(ring, CBX_RING_FILL, c_loc(fill), c_sizeof(fill), flags, threads, timeout_us, &
              ticket, stat, errmsg)
  end subroutine

  subroutine describe_reply(reply, address, capacity, problem)
    type(cbx_array), intent(in), optional :: reply
    type(c_ptr), intent(out) :: address
    integer(c_size_t), intent(out) :: capacity
    character(:), allocatable, intent(inout) :: problem
    address = c_null_ptr
    capacity = 0
    if (.not. present(reply)) return
    call check_reach(reply, 'the reply', CBX_SPACE_DEVICE, problem)
    address = cbx_address(reply)
    capacity = bytes_of(reply)
  end subroutine

  !> Takes the oldest result if it has arrived, and copies its data to `reply`.
  subroutine cbx_ring_poll(ring, result, arrived, reply, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    type(cbx_ring_result), intent(out) :: result
    logical, intent(out) :: arrived
    type(cbx_array), intent(in), optional :: reply
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_ptr) :: address
    integer(c_size_t) :: capacity
    arrived = .false.
    call describe_reply(reply, address, capacity, problem)
    if (refused('cbx_ring_poll', problem, stat, errmsg)) return
    call finish_query(lib%ring_poll(ring%handle, result, address, capacity), arrived, stat, errmsg)
  end subroutine

  subroutine cbx_ring_wait(ring, result, reply, timeout_us, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    type(cbx_ring_result), intent(out) :: result
    type(cbx_array), intent(in), optional :: reply
    integer, intent(in), optional :: timeout_us
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_ptr) :: address
    integer(c_size_t) :: capacity
    call describe_reply(reply, address, capacity, problem)
    if (refused('cbx_ring_wait', problem, stat, errmsg)) return
    call finish(lib%ring_wait(ring%handle, result, address, capacity, limit(timeout_us)), stat, &
                errmsg)
  end subroutine

  subroutine cbx_ring_drain(ring, timeout_us, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    integer, intent(in), optional :: timeout_us
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%ring_drain(ring%handle, limit(timeout_us)), stat, errmsg)
  end subroutine

  subroutine cbx_ring_pause(ring, timeout_us, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    integer, intent(in), optional :: timeout_us
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%ring_pause(ring%handle, limit(timeout_us)), stat, errmsg)
  end subroutine

  subroutine cbx_ring_resume(ring, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%ring_resume(ring%handle), stat, errmsg)
  end subroutine

  subroutine cbx_ring_stop(ring, timeout_us, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    integer, intent(in), optional :: timeout_us
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%ring_stop(ring%handle, limit(timeout_us)), stat, errmsg)
  end subroutine

  subroutine cbx_ring_get_info(ring, info, stat, errmsg)
    type(cbx_ring), intent(in) :: ring
    type(cbx_ring_info), intent(out) :: info
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    info%struct_size = c_sizeof(info)
    call finish(lib%ring_get_info(ring%handle, info), stat, errmsg)
  end subroutine
end module

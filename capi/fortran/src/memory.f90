!> Allocating and pinning memory, and asking who can use it.
module cbx__memory
  use cbx__arrays
  use cbx__checks
  use cbx__constants
  use cbx__errors
  use cbx__library, only: lib
  use cbx__streams
  use cbx__structs
  implicit none
  private
  public :: cbx_alloc, cbx_alloc_like, cbx_free, cbx_host_register, cbx_host_unregister, cbx_trim
  public :: cbx_pointer_space, cbx_can_use, cbx_can_use_space

  !> Allocates elements of the type of `mold`, in its shape or with the given bounds. The space is
  !> the device's by default. With a stream, device memory is allocated in that stream's order.
  interface cbx_alloc
    subroutine alloc_shaped(array, mold, space, stream, stat, errmsg) &
      bind(C, name='cbx_fortran_alloc_shaped')
      import
      type(cbx_array), intent(inout) :: array
      type(*), dimension(..), intent(in) :: mold
      integer(default_int), intent(in), optional :: space
      type(cbx_stream), intent(in), optional :: stream
      integer(default_int), intent(out), optional :: stat
      character(*, c_char), intent(inout), optional :: errmsg
    end subroutine

    subroutine alloc_32(array, mold, lower, upper, space, stream, stat, errmsg) &
      bind(C, name='cbx_fortran_alloc_32')
      import
      type(cbx_array), intent(inout) :: array
      type(*), dimension(..), intent(in) :: mold
      integer(c_int32_t), intent(in) :: lower(:), upper(:)
      integer(default_int), intent(in), optional :: space
      type(cbx_stream), intent(in), optional :: stream
      integer(default_int), intent(out), optional :: stat
      character(*, c_char), intent(inout), optional :: errmsg
    end subroutine

    subroutine alloc_64(array, mold, lower, upper, space, stream, stat, errmsg) &
      bind(C, name='cbx_fortran_alloc_64')
      import
      type(cbx_array), intent(inout) :: array
      type(*), dimension(..), intent(in) :: mold
      integer(c_int64_t), intent(in) :: lower(:), upper(:)
      integer(default_int), intent(in), optional :: space
      type(cbx_stream), intent(in), optional :: stream
      integer(default_int), intent(out), optional :: stat
      character(*, c_char), intent(inout), optional :: errmsg
    end subroutine
  end interface

  interface
    logical(c_bool) function begin_lease(array) bind(C, name='cbx_fortran_begin_lease')
      import
      type(cbx_array), intent(inout) :: array
    end function
    subroutine end_lease(array) bind(C, name='cbx_fortran_end_lease')
      import
      type(cbx_array), intent(in) :: array
    end subroutine
  end interface

contains

  !> Where descriptors.c goes on with cbx_alloc. The bounds are views of integers, or absent.
  subroutine alloc_from_c(array, mold, lower, upper, space, stream, stat, message, length) &
    bind(C, name='cbx_fortran_alloc')
    type(cbx_array), intent(inout) :: array
    type(cbx_array), intent(in) :: mold
    type(cbx_array), intent(in), optional :: lower, upper
    integer(default_int), intent(in), optional :: space
    type(cbx_stream), intent(in), optional :: stream
    integer(default_int), intent(out), optional :: stat
    type(c_ptr), value :: message
    integer(c_size_t), value :: length
    character(length), pointer :: errmsg
    type(cbx_array) :: layout
    errmsg => null()
    if (c_associated(message)) call c_f_pointer(message, errmsg)
    if (fault_of(mold) == fault_descriptor) then
      layout = mold
    else if (present(lower)) then
      layout = shaped_like(mold, integers_in(lower), integers_in(upper))
    else
      layout = shaped_like(mold, cbx_lbound(mold), cbx_ubound(mold))
    end if
    call alloc(array, layout, space, stream, stat, errmsg)
  end subroutine

  !> Allocates elements with the type and bounds of another cbx_array.
  subroutine cbx_alloc_like(array, other, space, stream, stat, errmsg)
    type(cbx_array), intent(inout) :: array
    type(cbx_array), intent(in) :: other
    integer, intent(in), optional :: space
    type(cbx_stream), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    call alloc(array, shaped_like(other, cbx_lbound(other), cbx_ubound(other)), space, stream, &
               stat, errmsg)
  end subroutine

  function integers_in(list) result(values)
    type(cbx_array), intent(in) :: list
    integer(c_int64_t), allocatable :: values(:)
    integer(c_int32_t), pointer :: narrow
    integer(c_int64_t), pointer :: wide
    integer :: n
    allocate (values(product(cbx_shape(list))))
    do n = 1, size(values)
      if (cbx_element_size(list) == 4) then
        call c_f_pointer(item_address(list, n), narrow)
        values(n) = narrow
      else
        call c_f_pointer(item_address(list, n), wide)
        values(n) = wide
      end if
    end do
  end function

  subroutine alloc(array, layout, space, stream, stat, errmsg)
    type(cbx_array), intent(inout) :: array
    type(cbx_array), intent(in) :: layout
    integer, intent(in), optional :: space
    type(cbx_stream), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_ptr) :: address
    type(cbx_array) :: made
    integer(c_int32_t) :: status, chosen, device

    chosen = CBX_SPACE_DEVICE
    if (present(space)) chosen = to_c(space)
    if (owner_of(array) /= not_owned) problem = 'the array is already allocated'
    if (present(stream) .and. chosen /= CBX_SPACE_DEVICE) &
      problem = 'only device memory can be allocated in a stream'
    call check_array(layout, 'the array', problem)
    if (refused('cbx_alloc', problem, stat, errmsg)) return

    made = layout
    if (.not. begin_lease(made)) then
      call fail(CBX_ERROR_OUT_OF_MEMORY, 'cbx_alloc: out of host memory', stat, errmsg)
      return
    end if
    if (present(stream)) then
      status = lib%stream_device(stream%handle, device)
      if (status == CBX_OK) status = lib%alloc_async(bytes_of(made), stream%handle, address)
    else
      status = CBX_OK
      device = on_host
      if (chosen == CBX_SPACE_DEVICE .or. chosen == CBX_SPACE_MANAGED) &
        status = lib%device_current(device)
      if (status == CBX_OK) status = lib%alloc(bytes_of(made), chosen, address)
    end if
    if (status == CBX_OK) then
      array = owned(made, address, chosen, device, &
                    merge(from_alloc_async, from_alloc, present(stream)))
    else
      call end_lease(made)
    end if
    call finish(status, stat, errmsg)
  end subroutine

  !> An array that was allocated in a stream is freed in one, without waiting.
  subroutine cbx_free(array, stream, stat, errmsg)
    type(cbx_array), intent(inout) :: array
    type(cbx_stream), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(cbx_array) :: unset
    integer(c_int32_t) :: status

    call check_array(array, 'the array', problem)
    if (.not. allocated(problem)) then
      if (owner_of(array) == not_owned) then
        problem = 'the array is a view or a section; pass the one that cbx_alloc made'
      else if (present(stream) .neqv. owner_of(array) == from_alloc_async) then
        problem = 'pass a stream if, and only if, the array was allocated in one'
      end if
    end if
    if (refused('cbx_free', problem, stat, errmsg)) return

    if (present(stream)) then
      status = lib%free_async(cbx_address(array), stream%handle)
    else
      status = lib%free(cbx_address(array))
    end if
    if (status == CBX_OK) then
      call end_lease(array)
      array = unset
    end if
    call finish(status, stat, errmsg)
  end subroutine

  subroutine cbx_host_register(array, stat, errmsg)
    type(cbx_array), intent(in) :: array
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    call check_contiguous(array, 'the array', problem)
    if (refused('cbx_host_register', problem, stat, errmsg)) return
    call finish(lib%host_register(cbx_address(array), bytes_of(array)), stat, errmsg)
  end subroutine

  subroutine cbx_host_unregister(array, stat, errmsg)
    type(cbx_array), intent(in) :: array
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    call check_array(array, 'the array', problem)
    if (refused('cbx_host_unregister', problem, stat, errmsg)) return
    call finish(lib%host_unregister(cbx_address(array)), stat, errmsg)
  end subroutine

  subroutine cbx_trim(stat, errmsg)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%trim(), stat, errmsg)
  end subroutine

  subroutine cbx_pointer_space(array, space, device, stat, errmsg)
    type(cbx_array), intent(in) :: array
    integer, intent(out) :: space
    integer, intent(out), optional :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    integer(c_int32_t) :: found, owner
    call check_array(array, 'the array', problem)
    if (refused('cbx_pointer_space', problem, stat, errmsg)) return
    call finish(lib%pointer_space(cbx_address(array), found, owner), stat, errmsg)
    space = found
    if (present(device)) device = owner
  end subroutine

  subroutine cbx_can_use(executor, array, access, stat, errmsg)
    integer, intent(in) :: executor
    type(cbx_array), intent(in) :: array
    integer, intent(out) :: access
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    integer(c_int32_t) :: found
    call check_array(array, 'the array', problem)
    if (refused('cbx_can_use', problem, stat, errmsg)) return
    call finish(lib%can_use(to_c(executor), cbx_address(array), found), stat, errmsg)
    access = found
  end subroutine

  subroutine cbx_can_use_space(executor, space, device, access, stat, errmsg)
    integer, intent(in) :: executor, space, device
    integer, intent(out) :: access
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: found
    if (unavailable(stat, errmsg)) return
    call finish(lib%can_use_space(to_c(executor), to_c(space), to_c(device), found), stat, errmsg)
    access = found
  end subroutine
end module

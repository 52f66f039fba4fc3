!> cbx_array: where the elements of an array are, in any memory.
module cbx__arrays
  use, intrinsic :: iso_c_binding
  use cbx__constants
  use cbx__structs, only: c_view
  implicit none
  private
  public :: cbx_view, cbx_wrap, cbx_section, cbx_address, cbx_shape, cbx_lbound, cbx_ubound
  public :: cbx_element_size
  public :: view_beside, fault_of, fault_dimension_of, shaped_like, owned, owner_of, space_of
  public :: bytes_of, is_dense, first_block, block_stride, item_address, fill_view, same_type
  public :: layout_length, store_layout, stored_layout

  integer, parameter :: i4 = c_int32_t, i8 = c_int64_t

  integer(i4), parameter, public :: not_owned = 0, from_alloc = 1, from_alloc_async = 2

  ! In place of a device's number.
  integer(i4), parameter, public :: on_host = -1, any_device = -2

  ! A function has no stat, so what was wrong with its arguments waits in the array for its use.
  integer(i4), parameter, public :: &
    no_fault = 0, fault_assumed_size = 1, fault_rank = 2, fault_descriptor = 3, fault_freed = 4, &
    fault_returned = 5, fault_unset = 6, fault_bound_count = 7, fault_step = 8, fault_bounds = 9, &
    fault_element_size = 10, fault_too_large = 11

  type, bind(C) :: axis
    integer(i8) :: extent = 0, stride = 0, lower = 0
  end type

  ! Matches array.h. The axes come last, so that a long list reads only the start of each item.
  type, bind(C), public :: cbx_array
    private
    type(c_ptr) :: data = c_null_ptr
    integer(i8) :: element_size = 0
    type(c_ptr) :: lease = c_null_ptr ! see lifetimes.c
    integer(i4) :: generation = 0, rank = 0
    integer(i4) :: type = 0 ! the descriptor's code, or 0 if it is not known
    integer(i4) :: space = CBX_SPACE_UNKNOWN, device = any_device, owner = not_owned
    integer(i4) :: fault = fault_unset, fault_dimension = 0
    type(axis) :: axes(CBX_MAX_RANK)
  end type

  interface
    !> A Fortran variable or section of any type and rank, in place, with lower bounds of 1.
    type(cbx_array) function cbx_view(variable) bind(C, name='cbx_fortran_view')
      import
      type(*), dimension(..), asynchronous, target :: variable
    end function

    type(cbx_array) function view_beside(variable, other) bind(C, name='cbx_fortran_view_beside')
      import
      type(*), dimension(..) :: variable
      type(cbx_array), intent(in) :: other
    end function

    !> Why the array cannot be used now, or no_fault.
    pure integer(i4) function fault_of(array) bind(C, name='cbx_fortran_fault')
      import
      type(cbx_array), intent(in) :: array
    end function
  end interface

  !> Contiguous memory that someone else owns.
  interface cbx_wrap
    module procedure wrap_32, wrap_64
  end interface

  !> array(lower(1):upper(1):step(1), ...), with lower bounds of 1.
  interface cbx_section
    module procedure section_32, section_64
  end interface

contains

  pure type(cbx_array) function wrap_64(address, element_size, lower, upper) result(array)
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: element_size
    integer(i8), intent(in) :: lower(:), upper(:)
    array%data = address
    array%element_size = element_size
    array%fault = merge(no_fault, fault_element_size, element_size > 0)
    array = shaped_like(array, lower, upper)
  end function

  pure type(cbx_array) function wrap_32(address, element_size, lower, upper)
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: element_size
    integer(c_int32_t), intent(in) :: lower(:), upper(:)
    wrap_32 = wrap_64(address, element_size, int(lower, i8), int(upper, i8))
  end function

  !> A contiguous array with the address and element type of `mold`.
  pure type(cbx_array) function shaped_like(mold, lower, upper) result(array)
    type(cbx_array), intent(in) :: mold
    integer(i8), intent(in) :: lower(:), upper(:)
    integer(i8) :: stride
    integer :: n
    array = mold
    if (size(lower) /= size(upper)) array%fault = fault_bound_count
    if (size(lower) > CBX_MAX_RANK) array%fault = fault_rank
    if (array%fault /= no_fault) return
    array%rank = size(lower, kind=i4)
    stride = array%element_size
    do n = 1, array%rank
      ! In floating point, where it cannot overflow.
      if ((real(upper(n), c_double) - real(lower(n), c_double) + 1) * real(stride, c_double) &
          > 2.0_c_double**62) then
        array%fault = fault_too_large
        return
      end if
      array%axes(n)%lower = lower(n)
      array%axes(n)%extent = 0
      if (upper(n) >= lower(n)) array%axes(n)%extent = upper(n) - lower(n) + 1
      array%axes(n)%stride = stride
      stride = stride * array%axes(n)%extent
    end do
  end function

  pure type(cbx_array) function section_64(array, lower, upper, step) result(part)
    type(cbx_array), intent(in) :: array
    integer(i8), intent(in) :: lower(:), upper(:)
    integer(i8), intent(in), optional :: step(:)
    integer(i8) :: by, last, top, offset
    integer :: n
    part = array
    part%owner = not_owned
    if (part%fault /= no_fault) return
    if (size(lower) /= array%rank .or. size(upper) /= array%rank) part%fault = fault_bound_count
    if (present(step)) then
      if (size(step) /= array%rank) part%fault = fault_bound_count
    end if
    if (part%fault /= no_fault) return
    offset = 0
    do n = 1, array%rank
      by = 1
      if (present(step)) by = step(n)
      part%fault_dimension = int(n, i4)
      part%axes(n)%lower = 1
      part%axes(n)%extent = 0
      if (by == 0) then
        part%fault = fault_step
        return
      end if
      if (merge(upper(n) < lower(n), upper(n) > lower(n), by > 0)) cycle
      top = array%axes(n)%lower + array%axes(n)%extent - 1
      last = lower(n) + (upper(n) - lower(n)) / by * by
      if (min(lower(n), last) < array%axes(n)%lower .or. max(lower(n), last) > top) then
        part%fault = fault_bounds
        return
      end if
      part%axes(n)%extent = (last - lower(n)) / by + 1
      if (part%axes(n)%extent > 1) part%axes(n)%stride = array%axes(n)%stride * by
      offset = offset + (lower(n) - array%axes(n)%lower) * array%axes(n)%stride
    end do
    part%data = moved(array%data, offset)
  end function

  pure type(cbx_array) function section_32(array, lower, upper, step) result(part)
    type(cbx_array), intent(in) :: array
    integer(c_int32_t), intent(in) :: lower(:), upper(:)
    integer(c_int32_t), intent(in), optional :: step(:)
    if (present(step)) then
      part = section_64(array, int(lower, i8), int(upper, i8), int(step, i8))
    else
      part = section_64(array, int(lower, i8), int(upper, i8))
    end if
  end function

  !> The address of the first element; null for an array that cannot be used.
  pure type(c_ptr) function cbx_address(array)
    type(cbx_array), intent(in) :: array
    cbx_address = c_null_ptr
    if (array%fault == no_fault) cbx_address = array%data
  end function

  pure integer(i8) function cbx_element_size(array)
    type(cbx_array), intent(in) :: array
    cbx_element_size = array%element_size
  end function

  pure function cbx_shape(array)
    type(cbx_array), intent(in) :: array
    integer(i8), allocatable :: cbx_shape(:)
    cbx_shape = array%axes(:array%rank)%extent
  end function

  pure function cbx_lbound(array)
    type(cbx_array), intent(in) :: array
    integer(i8), allocatable :: cbx_lbound(:)
    cbx_lbound = array%axes(:array%rank)%lower
  end function

  pure function cbx_ubound(array)
    type(cbx_array), intent(in) :: array
    integer(i8), allocatable :: cbx_ubound(:)
    cbx_ubound = array%axes(:array%rank)%lower + array%axes(:array%rank)%extent - 1
  end function

  pure integer function fault_dimension_of(array)
    type(cbx_array), intent(in) :: array
    fault_dimension_of = array%fault_dimension
  end function

  !> The same layout in memory that cbx has allocated.
  pure type(cbx_array) function owned(array, address, space, device, owner)
    type(cbx_array), intent(in) :: array
    type(c_ptr), intent(in) :: address
    integer(i4), intent(in) :: space, device, owner
    owned = array
    owned%data = address
    owned%space = space
    owned%device = device
    owned%owner = owner
  end function

  pure integer function owner_of(array)
    type(cbx_array), intent(in) :: array
    owner_of = array%owner
  end function

  !> Known only for memory that cbx allocated.
  pure integer function space_of(array)
    type(cbx_array), intent(in) :: array
    space_of = array%space
  end function

  pure integer(c_size_t) function bytes_of(array)
    type(cbx_array), intent(in) :: array
    bytes_of = array%element_size * product(array%axes(:array%rank)%extent)
  end function

  pure logical function is_dense(array)
    type(cbx_array), intent(in) :: array
    integer(i8) :: stride
    integer :: n
    is_dense = .true.
    stride = array%element_size
    do n = 1, array%rank
      if (array%axes(n)%extent > 1 .and. array%axes(n)%stride /= stride) is_dense = .false.
      stride = stride * array%axes(n)%extent
    end do
    if (stride == 0) is_dense = .true.
  end function

  !> Where element n of an array of rank 0 or 1 is, counted from 1.
  pure type(c_ptr) function item_address(list, n)
    type(cbx_array), intent(in) :: list
    integer, intent(in) :: n
    item_address = moved(list%data, (n - 1) * list%axes(1)%stride)
  end function

  pure type(c_ptr) function moved(address, bytes)
    type(c_ptr), intent(in) :: address
    integer(i8), intent(in) :: bytes
    moved = transfer(transfer(address, 0_c_intptr_t) + bytes, c_null_ptr)
  end function

  !> array(:, ..., :, 1) of an array whose rank is at least 1.
  pure type(cbx_array) function first_block(array)
    type(cbx_array), intent(in) :: array
    first_block = array
    first_block%rank = array%rank - 1_i4
  end function

  pure integer(i8) function block_stride(array)
    type(cbx_array), intent(in) :: array
    block_stride = array%axes(array%rank)%stride
    if (array%axes(array%rank)%extent <= 1) block_stride = bytes_of(first_block(array))
  end function

  !> Leaves out dimensions of extent 1, so that a(1:1, :) pairs with b(:).
  pure subroutine fill_view(view, array)
    type(c_view), intent(out) :: view
    type(cbx_array), intent(in) :: array
    integer :: n
    view%data = array%data
    view%element_size = array%element_size
    view%rank = 0
    do n = 1, array%rank
      if (array%axes(n)%extent == 1) cycle
      view%rank = view%rank + 1
      view%shape(view%rank) = array%axes(n)%extent
      view%strides(view%rank) = array%axes(n)%stride
    end do
  end subroutine

  pure logical function same_type(dst, src)
    type(cbx_array), intent(in) :: dst, src
    same_type = dst%type == src%type .or. dst%type == 0 .or. src%type == 0
  end function

  !> The type and bounds of a contiguous array fit in this many words, far fewer than a cbx_array.
  pure integer function layout_length(array)
    type(cbx_array), intent(in) :: array
    layout_length = 2 + 2 * array%rank
  end function

  pure subroutine store_layout(array, words)
    type(cbx_array), intent(in) :: array
    integer(i8), intent(out) :: words(2, 0:array%rank)
    words(1, 0) = array%element_size
    words(2, 0) = array%type
    words(1, 1:) = array%axes(:array%rank)%lower
    words(2, 1:) = array%axes(:array%rank)%extent
  end subroutine

  pure type(cbx_array) function stored_layout(words, address) result(array)
    integer(i8), intent(in) :: words(:)
    type(c_ptr), intent(in) :: address
    array%data = address
    array%element_size = words(1)
    array%type = int(words(2), i4)
    array%fault = no_fault
    array = shaped_like(array, words(3::2), words(3::2) + words(4::2) - 1)
  end function
end module

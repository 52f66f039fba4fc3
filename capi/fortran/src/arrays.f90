!> cbx_array: where the elements of an array are, in any memory.
module cbx__arrays
  use, intrinsic :: iso_c_binding
  use cbx__constants
  use cbx__errors, only: text_of
  use cbx__structs, only: c_view
  implicit none
  private
  public :: cbx_view, cbx_wrap, cbx_section, cbx_address, cbx_shape, cbx_lbound, cbx_ubound
  public :: cbx_element_size
  public :: shaped_like, placed, owner_of, space_of, bytes_of, is_dense, first_block
  public :: item_address, block_stride, c_view_of, check_array, check_contiguous, check_pair

  integer, parameter :: i8 = c_int64_t

  integer, parameter, public :: not_owned = 0, from_alloc = 1, from_alloc_async = 2

  ! A function has no stat, so what was wrong with its arguments waits in the array for its use.
  enum, bind(C)
    enumerator :: no_fault, fault_unset, fault_assumed_size, fault_rank, fault_bound_count
    enumerator :: fault_step, fault_bounds, fault_element_size, fault_too_large
  end enum

  ! Matches descriptors.c.
  type, bind(C), public :: cbx_array
    private
    type(c_ptr) :: data = c_null_ptr
    integer(i8) :: element_size = 0
    integer(i8), dimension(CBX_MAX_RANK) :: shape = 0, strides = 0, lower = 0
    integer(c_int32_t) :: rank = 0
    integer(c_int32_t) :: type = 0 ! the descriptor's code, or 0 if it is not known
    integer(c_int32_t) :: space = CBX_SPACE_UNKNOWN, owner = not_owned
    integer(c_int32_t) :: fault = fault_unset, fault_dimension = 0
  end type

  interface
    !> A Fortran variable or section of any type and rank, in place, with lower bounds of 1.
    type(cbx_array) function cbx_view(variable) bind(C, name='cbx_fortran_view')
      import
      type(*), dimension(..), asynchronous, target :: variable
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
    array%rank = size(lower)
    stride = array%element_size
    do n = 1, array%rank
      ! In floating point, where it cannot overflow.
      if ((real(upper(n), c_double) - real(lower(n), c_double) + 1) * real(stride, c_double) &
          > 2.0_c_double**62) then
        array%fault = fault_too_large
        return
      end if
      array%lower(n) = lower(n)
      array%shape(n) = 0
      if (upper(n) >= lower(n)) array%shape(n) = upper(n) - lower(n) + 1
      array%strides(n) = stride
      stride = stride * array%shape(n)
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
      part%fault_dimension = n
      part%lower(n) = 1
      part%shape(n) = 0
      if (by == 0) then
        part%fault = fault_step
        return
      end if
      if (merge(upper(n) < lower(n), upper(n) > lower(n), by > 0)) cycle
      top = array%lower(n) + array%shape(n) - 1
      last = lower(n) + (upper(n) - lower(n)) / by * by
      if (min(lower(n), last) < array%lower(n) .or. max(lower(n), last) > top) then
        part%fault = fault_bounds
        return
      end if
      part%shape(n) = (last - lower(n)) / by + 1
      if (part%shape(n) > 1) part%strides(n) = array%strides(n) * by
      offset = offset + (lower(n) - array%lower(n)) * array%strides(n)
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
    cbx_shape = array%shape(:array%rank)
  end function

  pure function cbx_lbound(array)
    type(cbx_array), intent(in) :: array
    integer(i8), allocatable :: cbx_lbound(:)
    cbx_lbound = array%lower(:array%rank)
  end function

  pure function cbx_ubound(array)
    type(cbx_array), intent(in) :: array
    integer(i8), allocatable :: cbx_ubound(:)
    cbx_ubound = array%lower(:array%rank) + array%shape(:array%rank) - 1
  end function

  !> The same layout at another address.
  pure type(cbx_array) function placed(array, address, space, owner)
    type(cbx_array), intent(in) :: array
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: space, owner
    placed = array
    placed%data = address
    placed%space = space
    placed%owner = owner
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
    bytes_of = array%element_size * product(array%shape(:array%rank))
  end function

  elemental logical function is_dense(array)
    type(cbx_array), intent(in) :: array
    integer(i8) :: stride
    integer :: n
    is_dense = .true.
    stride = array%element_size
    do n = 1, array%rank
      if (array%shape(n) > 1 .and. array%strides(n) /= stride) is_dense = .false.
      stride = stride * array%shape(n)
    end do
    if (stride == 0) is_dense = .true.
  end function

  !> Where element n of an array of rank 0 or 1 is, counted from 1.
  pure type(c_ptr) function item_address(list, n)
    type(cbx_array), intent(in) :: list
    integer, intent(in) :: n
    item_address = moved(list%data, (n - 1) * list%strides(1))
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
    first_block%rank = array%rank - 1
  end function

  pure integer(i8) function block_stride(array)
    type(cbx_array), intent(in) :: array
    block_stride = array%strides(array%rank)
    if (array%shape(array%rank) <= 1) block_stride = bytes_of(first_block(array))
  end function

  !> Leaves out dimensions of extent 1, so that a(1:1, :) pairs with b(:).
  elemental type(c_view) function c_view_of(array) result(view)
    type(cbx_array), intent(in) :: array
    integer :: n
    view = c_view(array%data, array%element_size, 0, 0, 0)
    do n = 1, array%rank
      if (array%shape(n) == 1) cycle
      view%rank = view%rank + 1
      view%shape(view%rank) = array%shape(n)
      view%strides(view%rank) = array%strides(n)
    end do
  end function

  !> Like each check, this allocates `problem` if it finds one, and keeps an earlier one.
  pure subroutine check_array(array, name, problem)
    type(cbx_array), intent(in) :: array
    character(*), intent(in) :: name
    character(:), allocatable, intent(inout) :: problem
    if (allocated(problem)) return
    select case (array%fault)
    case (fault_unset)
      problem = name//' has not been allocated, or has been freed'
    case (fault_assumed_size)
      problem = name//' is an assumed-size array, or an empty one such as a(5:3); '// &
                'pass a section with all its bounds, or a(5:4)'
    case (fault_rank)
      problem = name//' has more than 15 dimensions'
    case (fault_bound_count)
      problem = name//' needs one lower bound, upper bound and step for each dimension'
    case (fault_step)
      problem = name//' has a step of 0 in dimension '//trim(text_of(array%fault_dimension))
    case (fault_bounds)
      problem = name//' is a section outside the bounds of its array in dimension '// &
                trim(text_of(array%fault_dimension))
    case (fault_element_size)
      problem = name//' has an element size of '//trim(text_of(array%element_size))
    case (fault_too_large)
      problem = name//' is larger than the address space'
    end select
  end subroutine

  pure subroutine check_contiguous(array, name, problem)
    type(cbx_array), intent(in) :: array
    character(*), intent(in) :: name
    character(:), allocatable, intent(inout) :: problem
    call check_array(array, name, problem)
    if (allocated(problem)) return
    if (.not. is_dense(array)) problem = name//' is not contiguous'
  end subroutine

  pure subroutine check_pair(dst, src, problem)
    type(cbx_array), intent(in) :: dst, src
    character(:), allocatable, intent(inout) :: problem
    type(c_view) :: to, from
    call check_array(dst, 'dst', problem)
    call check_array(src, 'src', problem)
    if (allocated(problem)) return
    to = c_view_of(dst)
    from = c_view_of(src)
    if (dst%element_size /= src%element_size) then
      problem = 'dst has elements of '//trim(text_of(dst%element_size))//' bytes, and src of '// &
                trim(text_of(src%element_size))
    else if (dst%type /= src%type .and. dst%type /= 0 .and. src%type /= 0) then
      problem = 'dst and src differ in type'
    else if (to%rank /= from%rank .or. any(to%shape /= from%shape)) then
      problem = 'dst has shape '//trim(shape_text(dst))//', and src '//trim(shape_text(src))
    end if
  end subroutine

  pure character(22 * CBX_MAX_RANK) function shape_text(array) result(text)
    type(cbx_array), intent(in) :: array
    integer :: n
    text = ''
    do n = 1, array%rank
      text = trim(text)//','//text_of(array%shape(n))
    end do
    text = '['//trim(text(2:))//']'
  end function
end module

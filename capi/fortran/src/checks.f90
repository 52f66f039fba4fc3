!> What the binding refuses in arrays and pairs of them, and in which words.
!>
!> Each check allocates `problem` if it finds one, and keeps an earlier one.
module cbx__checks
  use cbx__arrays
  use cbx__errors, only: text_of
  use cbx__structs
  implicit none
  private
  public :: check_array, check_contiguous, check_pair, fill_views, name_item
  public :: note_depth, check_depth

  character(*), parameter :: returned = &
    'a local variable or a temporary of a procedure that has returned'

  interface
    logical(c_bool) function on_stack(address) bind(C, name='cbx_fortran_on_stack')
      import
      type(c_ptr), value :: address
    end function
    logical(c_bool) function has_returned(address) bind(C, name='cbx_fortran_has_returned')
      import
      type(c_ptr), value :: address
    end function
  end interface

contains

  pure subroutine check_array(array, name, problem)
    type(cbx_array), intent(in) :: array
    character(*), intent(in) :: name
    character(:), allocatable, intent(inout) :: problem
    if (allocated(problem)) return
    select case (fault_of(array))
    case (fault_unset)
      problem = name//' has not been allocated, or has been freed'
    case (fault_freed)
      problem = name//' is in memory that has been freed'
    case (fault_returned)
      problem = name//' is '//returned
    case (fault_descriptor)
      problem = name//" has another compiler's descriptor; build the module's C files with the "// &
                "Fortran compiler's own ISO_Fortran_binding.h"
    case (fault_assumed_size)
      problem = name//' is an assumed-size array, or an empty one such as a(5:3); '// &
                'pass a section with all its bounds, or a(5:4)'
    case (fault_rank)
      problem = name//' has more than 15 dimensions'
    case (fault_bound_count)
      problem = name//' needs one lower bound, upper bound and step for each dimension'
    case (fault_step)
      problem = name//' has a step of 0 in dimension '//trim(text_of(fault_dimension_of(array)))
    case (fault_bounds)
      problem = name//' is a section outside the bounds of its array in dimension '// &
                trim(text_of(fault_dimension_of(array)))
    case (fault_element_size)
      problem = name//' has an element size of '//trim(text_of(cbx_element_size(array)))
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
    call fill_views(to, from, dst, src)
    if (to%element_size /= from%element_size) then
      problem = 'dst has elements of '//trim(text_of(to%element_size))//' bytes, and src of '// &
                trim(text_of(from%element_size))
    else if (.not. same_type(dst, src)) then
      problem = 'dst and src differ in type'
    else if (.not. same_shape(to, from)) then
      problem = 'dst has shape '//trim(shape_text(dst))//', and src '//trim(shape_text(src))
    end if
  end subroutine

  pure subroutine fill_views(to, from, dst, src)
    type(c_view), intent(out) :: to, from
    type(cbx_array), intent(in) :: dst, src
    call fill_view(to, dst)
    call fill_view(from, src)
    call fold(to, from)
    call fold(from, to)
  end subroutine

  !> A view of rank 1 takes the shape of one with as many elements, in array element order.
  pure subroutine fold(flat, other)
    type(c_view), intent(inout) :: flat
    type(c_view), intent(in) :: other
    integer(c_size_t) :: n
    if (flat%rank /= 1 .or. other%rank <= 1) return
    if (flat%shape(1) /= product(other%shape(:other%rank))) return
    flat%rank = other%rank
    flat%shape(:flat%rank) = other%shape(:flat%rank)
    do n = 2, flat%rank
      flat%strides(n) = flat%strides(n - 1) * flat%shape(n - 1)
    end do
  end subroutine

  pure logical function same_shape(to, from)
    type(c_view), intent(in) :: to, from
    same_shape = to%rank == from%rank
    if (same_shape) same_shape = all(to%shape(:to%rank) == from%shape(:to%rank))
  end function

  pure character(320) function shape_text(array) result(text)
    type(cbx_array), intent(in) :: array
    integer :: n
    text = ''
    associate (extents => cbx_shape(array))
      do n = 1, size(extents)
        text = trim(text)//','//text_of(extents(n))
      end do
    end associate
    text = '['//trim(text(2:))//']'
  end function

  subroutine name_item(n, count, problem)
    integer, intent(in) :: n, count
    character(:), allocatable, intent(inout) :: problem
    if (count > 1) problem = 'item '//trim(text_of(n))//': '//problem
  end subroutine

  !> Keeps the address that lies deepest in this thread's stack, which is the first to go.
  subroutine note_depth(deepest, address)
    type(c_ptr), intent(inout) :: deepest
    type(c_ptr), intent(in) :: address
    if (.not. on_stack(address)) return
    if (.not. c_associated(deepest)) deepest = address
    if (transfer(address, 0_c_intptr_t) < transfer(deepest, 0_c_intptr_t)) deepest = address
  end subroutine

  subroutine check_depth(deepest, name, problem)
    type(c_ptr), intent(in) :: deepest
    character(*), intent(in) :: name
    character(:), allocatable, intent(inout) :: problem
    if (allocated(problem)) return
    if (has_returned(deepest)) problem = name//' uses '//returned
  end subroutine
end module

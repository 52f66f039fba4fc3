!> Turns the arguments of a copy into what the C functions take.
module cbx__lists
  use cbx__arrays
  use cbx__errors, only: text_of
  use cbx__structs
  implicit none
  private
  public :: list_pairs, describe, name_item, options_for, report_address

  !> A list of chunks if every array is contiguous, else two lists of views.
  type, public :: description
    type(cbx_chunk), allocatable :: chunks(:)
    type(c_view), allocatable :: dsts(:), srcs(:)
    integer(c_size_t) :: count = 0
  end type

contains

  ! Not by SELECT RANK, which in gfortran 12 misplaces the elements of an array constructor.
  subroutine list_one_side(given, list)
    type(cbx_array), intent(in), target :: given(..)
    type(cbx_array), allocatable, intent(out) :: list(:)
    type(cbx_array), pointer :: item
    type(cbx_array) :: items
    integer :: n
    if (rank(given) > 1) return
    items = cbx_view(given)
    allocate (list(size(given)))
    do n = 1, size(list)
      call c_f_pointer(item_address(items, n), item)
      list(n) = item
    end do
  end subroutine

  subroutine list_pairs(dst, src, dsts, srcs, problem)
    type(cbx_array), intent(in) :: dst(..), src(..)
    type(cbx_array), allocatable, intent(out) :: dsts(:), srcs(:)
    character(:), allocatable, intent(inout) :: problem
    call list_one_side(dst, dsts)
    call list_one_side(src, srcs)
    if (.not. (allocated(dsts) .and. allocated(srcs))) then
      problem = 'dst and src must each be one cbx_array, or a list of rank 1'
    else if (size(dsts) /= size(srcs)) then
      problem = 'dst lists '//trim(text_of(size(dsts)))//' arrays, and src '// &
                trim(text_of(size(srcs)))
    end if
  end subroutine

  subroutine name_item(n, count, problem)
    integer, intent(in) :: n, count
    character(:), allocatable, intent(inout) :: problem
    if (count > 1) problem = 'item '//trim(text_of(n))//': '//problem
  end subroutine

  subroutine describe(dst, src, copy, problem)
    type(cbx_array), intent(in) :: dst(..), src(..)
    type(description), intent(out) :: copy
    character(:), allocatable, intent(inout) :: problem
    type(cbx_array), allocatable :: dsts(:), srcs(:)
    integer :: n

    call list_pairs(dst, src, dsts, srcs, problem)
    if (allocated(problem)) return
    do n = 1, size(dsts)
      call check_pair(dsts(n), srcs(n), problem)
      if (.not. allocated(problem)) cycle
      call name_item(n, size(dsts), problem)
      return
    end do

    copy%count = size(dsts)
    if (all(is_dense(dsts)) .and. all(is_dense(srcs))) then
      allocate (copy%chunks(size(dsts)))
      do n = 1, size(dsts)
        copy%chunks(n) = cbx_chunk(cbx_address(dsts(n)), cbx_address(srcs(n)), bytes_of(srcs(n)))
      end do
    else
      copy%dsts = c_view_of(dsts)
      copy%srcs = c_view_of(srcs)
    end if
  end subroutine

  !> The caller's `report` must be a target too.
  type(c_ptr) function report_address(report)
    type(cbx_report), intent(inout), optional, target :: report
    report_address = c_null_ptr
    if (.not. present(report)) return
    report%struct_size = c_sizeof(report)
    report_address = c_loc(report)
  end function

  type(cbx_options) function options_for(options, report) result(complete)
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(inout), optional, target :: report
    complete = cbx_options()
    if (present(options)) complete = options
    complete%struct_size = c_sizeof(complete)
    complete%report = report_address(report)
  end function
end module

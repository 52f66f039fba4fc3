!> Turns the arguments of a copy into what the C functions take.
module cbx__lists
  use cbx__arrays
  use cbx__checks
  use cbx__constants
  use cbx__errors, only: text_of
  use cbx__library, only: lib
  use cbx__streams, only: cbx_stream, handle_of
  use cbx__structs
  implicit none
  private
  public :: list_pairs, locate, pair_at, describe, make_all_views
  public :: options_for, promising, report_address

  !> Where all the arrays on one side of a list are, as far as that is known and they agree.
  type, bind(C) :: location
    integer(c_int32_t) :: space = CBX_SPACE_UNKNOWN, device = on_host
  end type

  !> Two lists of cbx_arrays, where they lie. The caller's own arguments must be targets.
  type, bind(C), public :: pair_list
    type(cbx_array) :: dsts, srcs
    integer(c_int64_t) :: count = 0
    type(location) :: to, from
  end type

  !> A chunk for each pair. A strided pair's has a size of -1, which is CBX_NEXT_VIEW, and its views
  !> of dst and src are a row of `views`.
  type, public :: description
    type(pair_list) :: pairs
    type(cbx_chunk), allocatable :: chunks(:)
    type(c_view), allocatable :: views(:, :)
    integer(c_size_t) :: count = 0, view_count = 0
  end type

  interface
    !> See chunks.c.
    integer(c_int64_t) function find_chunks(pairs, chunks) bind(C, name='cbx_fortran_find_chunks')
      import
      type(pair_list), intent(inout) :: pairs
      type(cbx_chunk), intent(out) :: chunks(*)
    end function
  end interface

contains

  ! Not by SELECT RANK, which in gfortran 12 misplaces the elements of an array constructor.
  subroutine list_pairs(dst, src, pairs, problem)
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(pair_list), intent(out) :: pairs
    character(:), allocatable, intent(inout) :: problem
    if (allocated(problem)) return
    if (rank(dst) > 1 .or. rank(src) > 1) then
      problem = 'dst and src must each be one cbx_array, or a list of rank 1'
    else if (max(size(dst), 0) /= max(size(src), 0)) then
      problem = 'dst lists '//trim(text_of(size(dst)))//' arrays, and src '// &
                trim(text_of(size(src)))
    else if (size(dst) > 0) then
      pairs%dsts = cbx_view(dst)
      pairs%srcs = cbx_view(src)
      pairs%count = size(dst)
      call check_array(pairs%dsts, 'dst', problem)
    end if
  end subroutine

  !> Notes where the two sides are, for `promising`.
  subroutine locate(pairs)
    type(pair_list), intent(inout) :: pairs
    type(cbx_chunk), allocatable :: unused(:)
    allocate (unused(pairs%count))
    if (find_chunks(pairs, unused) == 0) return
  end subroutine

  subroutine pair_at(pairs, n, dst, src)
    type(pair_list), intent(in) :: pairs
    integer, intent(in) :: n
    type(cbx_array), pointer, intent(out) :: dst, src
    call c_f_pointer(item_address(pairs%dsts, n), dst)
    call c_f_pointer(item_address(pairs%srcs, n), src)
  end subroutine

  subroutine describe(dst, src, copy, problem)
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(description), intent(out) :: copy
    character(:), allocatable, intent(inout) :: problem
    type(cbx_array), pointer :: to, from
    integer(c_int64_t) :: others
    integer :: n

    call list_pairs(dst, src, copy%pairs, problem)
    if (allocated(problem)) return
    copy%count = copy%pairs%count
    allocate (copy%chunks(copy%count))
    others = find_chunks(copy%pairs, copy%chunks)
    if (others == 0) return
    allocate (copy%views(others, 2))
    do n = 1, size(copy%chunks)
      if (copy%chunks(n)%size >= 0) cycle
      call pair_at(copy%pairs, n, to, from)
      call check_pair(to, from, problem)
      if (allocated(problem)) then
        call name_item(n, size(copy%chunks), problem)
        return
      end if
      if (is_dense(to) .and. is_dense(from)) then
        copy%chunks(n)%size = bytes_of(from)
      else
        copy%view_count = copy%view_count + 1
        call fill_views(copy%views(copy%view_count, 1), copy%views(copy%view_count, 2), to, from)
      end if
    end do
  end subroutine

  !> Gives every pair a row of `views`, for plans and explanations.
  subroutine make_all_views(copy)
    type(description), intent(inout) :: copy
    type(c_view), allocatable :: strided(:, :)
    integer :: n, taken
    call move_alloc(copy%views, strided)
    allocate (copy%views(copy%count, 2))
    taken = 0
    do n = 1, size(copy%chunks)
      if (copy%chunks(n)%size < 0) then
        taken = taken + 1
        copy%views(n, :) = strided(taken, :)
      else
        ! As one large element, which leaves the rest of each view untouched.
        copy%views(n, 1)%data = copy%chunks(n)%dst
        copy%views(n, 2)%data = copy%chunks(n)%src
        copy%views(n, :)%element_size = copy%chunks(n)%size
        copy%views(n, :)%rank = 0
      end if
    end do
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

  !> The same, with a promise for each side that lies wholly in memory from cbx_alloc. That spares
  !> the library its bounds check too, which cbx_section has made already.
  type(cbx_options) function promising(pairs, stream, options, report) result(complete)
    type(pair_list), intent(in) :: pairs
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(inout), optional, target :: report
    complete = options_for(options, report)
    ! The library's quickest way with one chunk is for calls with no options.
    if (pairs%count <= 1) return
    if (complete%dst_space == CBX_SPACE_UNKNOWN) &
      complete%dst_space = promise(pairs%to, pairs%from, handle_of(stream))
    if (complete%src_space == CBX_SPACE_UNKNOWN) &
      complete%src_space = promise(pairs%from, pairs%to, handle_of(stream))
  end function

  integer(c_int32_t) function promise(side, other, stream)
    type(location), intent(in) :: side, other
    type(c_ptr), intent(in) :: stream
    integer, parameter :: last_default_stream = 2 ! cudaStreamPerThread
    integer(c_int32_t) :: own
    promise = CBX_SPACE_UNKNOWN
    if (side%space == CBX_SPACE_PINNED) promise = CBX_SPACE_PINNED
    if (side%space /= CBX_SPACE_DEVICE) return
    if (lib%stream_device(stream, own) /= CBX_OK) return
    ! A default stream with no context takes its device from either side's memory.
    if (transfer(stream, 0_c_intptr_t) <= last_default_stream .and. &
        other%device /= on_host .and. other%device /= own) return
    if (side%device == own) promise = CBX_SPACE_DEVICE
  end function
end module

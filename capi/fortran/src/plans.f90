!> Plans: copies that are checked once and launched many times.
module cbx__plans
  use cbx__arrays
  use cbx__checks
  use cbx__errors
  use cbx__explain
  use cbx__indirect
  use cbx__library, only: lib
  use cbx__lists
  use cbx__streams
  use cbx__structs
  implicit none
  private
  public :: cbx_plan_create, cbx_plan_create_indexed, cbx_plan_create_device_list
  public :: cbx_plan_launch, cbx_plan_explain, cbx_plan_destroy

  type, public :: cbx_plan
    private
    type(c_ptr) :: handle = c_null_ptr
    type(c_ptr) :: deepest = c_null_ptr ! see note_depth
  end type

  !> With `indices` they are fixed, and a launch gives none.
  interface cbx_plan_create_indexed
    module procedure create_indexed, create_with_indices
  end interface

  character(*), parameter :: in_use = 'the plan exists already; destroy it first'

contains

  subroutine cbx_plan_create(plan, dst, src, stream, options, stat, errmsg)
    type(cbx_plan), intent(inout) :: plan
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(description) :: copy
    if (c_associated(plan%handle)) problem = in_use
    call describe(dst, src, copy, problem)
    if (refused('cbx_plan_create', problem, stat, errmsg)) return
    call note_depths(plan, copy%pairs)
    if (copy%view_count == 0) then
      call finish(lib%plan_create(copy%chunks, copy%count, promising(copy%pairs, stream, options), &
                                  handle_of(stream), plan%handle), stat, errmsg)
    else
      call make_all_views(copy)
      call finish(lib%plan_create_strided(copy%views(:, 1), copy%views(:, 2), copy%count, &
                                          promising(copy%pairs, stream, options), &
                                          handle_of(stream), plan%handle), stat, errmsg)
    end if
  end subroutine

  subroutine note_depths(plan, pairs)
    type(cbx_plan), intent(out) :: plan
    type(pair_list), intent(in) :: pairs
    type(cbx_array), pointer :: dst, src
    integer :: n
    do n = 1, int(pairs%count)
      call pair_at(pairs, n, dst, src)
      if (bytes_of(dst) > 0) call note_depth(plan%deepest, cbx_address(dst))
      if (bytes_of(src) > 0) call note_depth(plan%deepest, cbx_address(src))
    end do
  end subroutine

  subroutine create_indexed(plan, dst, src, stream, options, stat, errmsg)
    type(cbx_plan), intent(inout) :: plan
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    call plan_tensors(plan, dst, src, c_null_ptr, problem, stream, options, stat, errmsg)
  end subroutine

  subroutine create_with_indices(plan, dst, src, indices, stream, options, stat, errmsg)
    type(cbx_plan), intent(inout) :: plan
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(cbx_indices), intent(in), target :: indices
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_indices), target :: raw
    call describe_indices(indices, raw, problem)
    call plan_tensors(plan, dst, src, c_loc(raw), problem, stream, options, stat, errmsg)
  end subroutine

  subroutine plan_tensors(plan, dst, src, indices, problem, stream, options, stat, errmsg)
    type(cbx_plan), intent(inout) :: plan
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(c_ptr), intent(in) :: indices
    character(:), allocatable, intent(inout) :: problem
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_view), allocatable :: tensors(:, :)
    type(pair_list) :: pairs
    if (c_associated(plan%handle)) problem = in_use
    call describe_tensors(dst, src, pairs, tensors, problem)
    if (refused('cbx_plan_create_indexed', problem, stat, errmsg)) return
    call note_depths(plan, pairs)
    call finish(lib%plan_create_indexed_views(tensors(:, 1), tensors(:, 2), pairs%count, indices, &
                                              promising(pairs, stream, options), &
                                              handle_of(stream), plan%handle), stat, errmsg)
  end subroutine

  subroutine cbx_plan_create_device_list(plan, chunks, count, stream, options, stat, errmsg)
    type(cbx_plan), intent(inout) :: plan
    type(cbx_array), intent(in) :: chunks
    type(cbx_array), intent(in), optional :: count
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_ptr) :: count_address
    integer(c_size_t) :: capacity
    if (c_associated(plan%handle)) problem = in_use
    call describe_device_list(chunks, count, count_address, capacity, problem)
    if (refused('cbx_plan_create_device_list', problem, stat, errmsg)) return
    plan = cbx_plan()
    call finish(lib%plan_create_device_list(cbx_address(chunks), count_address, capacity, &
                                            options_for(options), handle_of(stream), plan%handle), &
                stat, errmsg)
  end subroutine

  !> An indexed plan takes `indices` unless its own are fixed, and no other does.
  subroutine cbx_plan_launch(plan, stream, indices, report, stat, errmsg)
    type(cbx_plan), intent(in) :: plan
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_indices), intent(in), optional, target :: indices
    type(cbx_report), intent(out), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_indices) :: raw
    call check_launch(plan, indices, raw, problem)
    if (refused('cbx_plan_launch', problem, stat, errmsg)) return
    if (present(indices)) then
      call finish(lib%plan_launch_indexed(plan%handle, raw, report_address(report), &
                                          handle_of(stream)), stat, errmsg)
    else
      call finish(lib%plan_launch(plan%handle, report_address(report), handle_of(stream)), stat, &
                  errmsg)
    end if
  end subroutine

  !> Says in words what cbx_plan_launch would do, and copies nothing.
  subroutine cbx_plan_explain(plan, text, stream, indices, stat, errmsg)
    type(cbx_plan), intent(in) :: plan
    character(:), allocatable, intent(out) :: text
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_indices), intent(in), optional, target :: indices
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_indices), target :: raw
    type(explanation) :: it
    text = ''
    call check_launch(plan, indices, raw, problem)
    if (refused('cbx_plan_explain', problem, stat, errmsg)) return
    do while (must_ask(it, text, stat, errmsg))
      it%status = lib%plan_explain(plan%handle, merge(c_loc(raw), c_null_ptr, present(indices)), &
                                   handle_of(stream), it%buffer, it%capacity, it%length)
    end do
  end subroutine

  subroutine check_launch(plan, indices, raw, problem)
    type(cbx_plan), intent(in) :: plan
    type(cbx_indices), intent(in), optional, target :: indices
    type(c_indices), intent(out) :: raw
    character(:), allocatable, intent(inout) :: problem
    if (.not. c_associated(plan%handle)) problem = 'the plan has not been created'
    call check_depth(plan%deepest, 'the plan', problem)
    if (present(indices)) call describe_indices(indices, raw, problem)
  end subroutine

  subroutine cbx_plan_destroy(plan, stat, errmsg)
    type(cbx_plan), intent(inout) :: plan
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%plan_destroy(plan%handle), stat, errmsg)
    plan = cbx_plan()
  end subroutine
end module

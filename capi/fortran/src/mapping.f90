!> Mapping: many host variables get one device block and one upload.
module cbx__mapping
  use cbx__arrays
  use cbx__checks
  use cbx__constants
  use cbx__errors
  use cbx__library, only: lib
  use cbx__lists
  use cbx__streams
  use cbx__structs
  implicit none
  private
  public :: cbx_map, cbx_mapped, cbx_mapping_update, cbx_unmap, cbx_mapping_discard

  type, public :: cbx_variable
    type(cbx_array) :: array
    integer :: kind
    integer :: mode = CBX_POINTER_HOST
    integer :: alignment = 0
  end type

  type, public :: cbx_mapping
    private
    type(c_ptr) :: handle = c_null_ptr
    type(c_variable), allocatable :: variables(:)
    type(c_ptr), allocatable :: addresses(:)
    ! The layout of variable n is layouts(ends(n - 1) + 1:ends(n)).
    integer(c_int64_t), allocatable :: layouts(:), ends(:)
  end type

  character(*), parameter :: not_mapped = 'the mapping has not been made, or has ended'

contains

  !> `table` receives the device address of one 8-byte entry for each variable.
  subroutine cbx_map(mapping, variables, table, stream, options, report, stat, errmsg)
    type(cbx_mapping), intent(inout) :: mapping
    type(cbx_variable), intent(in) :: variables(:)
    type(c_ptr), intent(out), optional, target :: table
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(out), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_ptr) :: table_address
    integer(c_int32_t) :: status

    if (c_associated(mapping%handle)) then
      problem = 'the mapping exists already; unmap it first'
    else
      call describe_variables(mapping, variables, problem)
    end if
    if (refused('cbx_map', problem, stat, errmsg)) return

    table_address = c_null_ptr
    if (present(table)) table_address = c_loc(table)
    status = lib%map(mapping%variables, size(variables, kind=c_size_t), &
                     options_for(options, report), handle_of(stream), mapping%addresses, &
                     table_address, mapping%handle)
    call finish(status, stat, errmsg)
  end subroutine

  subroutine describe_variables(mapping, variables, problem)
    type(cbx_mapping), intent(out) :: mapping
    type(cbx_variable), intent(in) :: variables(:)
    character(:), allocatable, intent(inout) :: problem
    integer :: n, count
    count = size(variables)
    allocate (mapping%variables(count), mapping%addresses(count), mapping%ends(0:count))
    mapping%ends(0) = 0
    do n = 1, count
      associate (it => variables(n))
        call check_contiguous(it%array, 'the variable', problem)
        if (allocated(problem)) then
          call name_item(n, count, problem)
          return
        end if
        mapping%variables(n) = c_variable(cbx_address(it%array), bytes_of(it%array), &
                                          to_c(it%alignment), narrowed(it%kind), narrowed(it%mode))
        mapping%ends(n) = mapping%ends(n - 1) + layout_length(it%array)
      end associate
    end do
    allocate (mapping%layouts(mapping%ends(count)))
    do n = 1, count
      call store_layout(variables(n)%array, mapping%layouts(mapping%ends(n - 1) + 1))
    end do
  end subroutine

  subroutine check_variable(variable, problem)
    type(c_variable), intent(in) :: variable
    character(:), allocatable, intent(inout) :: problem
    if (variable%size == 0 .or. variable%kind == CBX_MAP_VALUE) return
    call check_depth(variable%ptr, 'the mapping', problem)
  end subroutine

  !> Saturates, so that a bad value stays bad.
  pure integer(c_int16_t) function narrowed(value)
    integer, intent(in) :: value
    narrowed = int(max(-1, min(value, int(huge(narrowed)))), c_int16_t)
  end function

  !> The device copy of variable `n`, until the mapping ends.
  pure type(cbx_array) function cbx_mapped(mapping, n) result(array)
    type(cbx_mapping), intent(in) :: mapping
    integer, intent(in) :: n
    if (.not. c_associated(mapping%handle)) return
    if (n < 1 .or. n > size(mapping%addresses)) return
    array = stored_layout(mapping%layouts(mapping%ends(n - 1) + 1:mapping%ends(n)), &
                          mapping%addresses(n))
  end function

  !> Copies the variables at positions `which`, or all, up (CBX_MAP_TO) or down (CBX_MAP_FROM).
  subroutine cbx_mapping_update(mapping, direction, which, stream, options, report, stat, errmsg)
    type(cbx_mapping), intent(in) :: mapping
    integer, intent(in) :: direction
    integer, intent(in), optional :: which(:)
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(out), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    integer(c_size_t), allocatable :: indices(:)
    integer(c_size_t) :: n
    if (.not. c_associated(mapping%handle)) then
      problem = not_mapped
    else if (present(which)) then
      indices = which - 1_c_size_t
      if (any(which < 1 .or. which > size(mapping%variables))) &
        problem = 'positions go from 1 to '//trim(text_of(size(mapping%variables)))
    else
      indices = [(n - 1, n=1, size(mapping%variables))]
    end if
    if (.not. allocated(problem)) then
      do n = 1, size(indices)
        call check_variable(mapping%variables(indices(n) + 1), problem)
      end do
    end if
    if (refused('cbx_mapping_update', problem, stat, errmsg)) return
    call finish(lib%mapping_update(mapping%handle, to_c(direction), indices, &
                                   size(indices, kind=c_size_t), options_for(options, report), &
                                   handle_of(stream)), stat, errmsg)
  end subroutine

  subroutine cbx_unmap(mapping, stream, options, report, stat, errmsg)
    type(cbx_mapping), intent(inout) :: mapping
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(out), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    integer :: n
    if (c_associated(mapping%handle)) then
      do n = 1, size(mapping%variables)
        associate (it => mapping%variables(n))
          if (it%kind == CBX_MAP_FROM .or. it%kind == CBX_MAP_TOFROM) &
            call check_variable(it, problem)
        end associate
      end do
    else
      problem = not_mapped
    end if
    if (refused('cbx_unmap', problem, stat, errmsg)) return
    call end_mapping(lib%unmap(mapping%handle, options_for(options, report), handle_of(stream)), &
                     mapping, stat, errmsg)
  end subroutine

  subroutine cbx_mapping_discard(mapping, stream, stat, errmsg)
    type(cbx_mapping), intent(inout) :: mapping
    type(cbx_stream), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call end_mapping(lib%mapping_discard(mapping%handle, handle_of(stream)), mapping, stat, errmsg)
  end subroutine

  subroutine end_mapping(status, mapping, stat, errmsg)
    integer(c_int32_t), intent(in) :: status
    type(cbx_mapping), intent(inout) :: mapping
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (status == CBX_OK) mapping = cbx_mapping()
    call finish(status, stat, errmsg)
  end subroutine
end module

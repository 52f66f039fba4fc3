!> Mapping: many host variables get one device block and one upload.
module cbx__mapping
  use cbx__arrays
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
    type(cbx_array), allocatable :: on_device(:)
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
    type(c_variable), allocatable :: raw(:)
    type(c_ptr), allocatable :: addresses(:)
    type(c_ptr) :: table_address
    integer(c_int32_t) :: status
    integer :: n

    allocate (raw(size(variables)), addresses(size(variables)))
    do n = 1, size(variables)
      associate (it => variables(n))
        call check_contiguous(it%array, 'the variable', problem)
        if (allocated(problem)) then
          call name_item(n, size(variables), problem)
          exit
        end if
        raw(n) = c_variable(cbx_address(it%array), bytes_of(it%array), it%alignment, &
                            narrowed(it%kind), narrowed(it%mode))
      end associate
    end do
    if (c_associated(mapping%handle)) problem = 'the mapping exists already; unmap it first'
    if (refused('cbx_map', problem, stat, errmsg)) return

    table_address = c_null_ptr
    if (present(table)) table_address = c_loc(table)
    status = lib%map(raw, size(raw, kind=c_size_t), options_for(options, report), &
                     handle_of(stream), addresses, table_address, mapping%handle)
    if (status == CBX_OK) mapping%on_device = &
      [(placed(variables(n)%array, addresses(n), CBX_SPACE_UNKNOWN, not_owned), n=1, size(raw))]
    call finish(status, stat, errmsg)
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
    if (.not. allocated(mapping%on_device)) return
    if (n >= 1 .and. n <= size(mapping%on_device)) array = mapping%on_device(n)
  end function

  !> Copies the variables at positions `which`, or all, up (CBX_MAP_TO) or down (CBX_MAP_FROM).
  subroutine cbx_mapping_update(mapping, direction, which, stream, options, report, stat, errmsg)
    type(cbx_mapping), intent(in) :: mapping
    integer(c_int32_t), intent(in) :: direction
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
      if (any(which < 1 .or. which > size(mapping%on_device))) &
        problem = 'positions go from 1 to '//trim(text_of(size(mapping%on_device)))
    else
      indices = [(n - 1, n=1, size(mapping%on_device))]
    end if
    if (refused('cbx_mapping_update', problem, stat, errmsg)) return
    call finish(lib%mapping_update(mapping%handle, direction, indices, &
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
    if (.not. c_associated(mapping%handle)) problem = not_mapped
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

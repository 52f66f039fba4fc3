!> What belongs to the process: the version, devices, settings and counters.
module cbx__settings
  use cbx__constants
  use cbx__errors
  use cbx__library, only: lib
  use cbx__structs
  implicit none
  private
  public :: cbx_version, cbx_device_count, cbx_device_select, cbx_device_current
  public :: cbx_device_capabilities, cbx_setting_set, cbx_setting_get, cbx_setting_name
  public :: cbx_counters_get

contains

  !> 10203 for 1.2.3. With `stat`, this also tells whether the library can be loaded.
  subroutine cbx_version(version, stat, errmsg)
    integer, intent(out) :: version
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    version = 0
    if (unavailable(stat, errmsg)) return
    version = lib%version()
  end subroutine

  subroutine cbx_device_count(count, stat, errmsg)
    integer, intent(out) :: count
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: number
    if (unavailable(stat, errmsg)) return
    call finish(lib%device_count(number), stat, errmsg)
    count = number
  end subroutine

  !> Devices count from 0, as in CUDA.
  subroutine cbx_device_select(device, stat, errmsg)
    integer, intent(in) :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%device_select(to_c(device)), stat, errmsg)
  end subroutine

  subroutine cbx_device_current(device, stat, errmsg)
    integer, intent(out) :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: number
    if (unavailable(stat, errmsg)) return
    call finish(lib%device_current(number), stat, errmsg)
    device = number
  end subroutine

  !> Its texts are padded with blanks.
  subroutine cbx_device_capabilities(device, capabilities, stat, errmsg)
    integer, intent(in) :: device
    type(cbx_capabilities), intent(out) :: capabilities
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    capabilities%struct_size = c_sizeof(capabilities)
    call finish(lib%device_capabilities(to_c(device), capabilities), stat, errmsg)
    call pad(capabilities%name)
    call pad(capabilities%why_no_batch)
    call pad(capabilities%why_no_kernel)
  end subroutine

  pure subroutine pad(letters)
    character(kind=c_char), intent(inout) :: letters(:)
    integer :: first
    first = findloc(letters == c_null_char, .true., 1)
    if (first > 0) letters(first:) = ' '
  end subroutine

  !> Without a value, the setting goes back to the environment's or the default.
  subroutine cbx_setting_set(name, value, stat, errmsg)
    character(*), intent(in) :: name
    character(*), intent(in), optional :: value
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(kind=c_char), allocatable, target :: letters(:)
    type(c_ptr) :: address
    if (unavailable(stat, errmsg)) return
    address = c_null_ptr
    if (present(value)) then
      allocate (letters, source=transfer(trim(value)//c_null_char, [c_null_char]))
      address = c_loc(letters)
    end if
    call finish(lib%setting_set(trim(name)//c_null_char, address), stat, errmsg)
  end subroutine

  subroutine cbx_setting_get(name, value, origin, help, stat, errmsg)
    character(*), intent(in) :: name
    character(:), allocatable, intent(out) :: value
    integer, intent(out), optional :: origin
    character(:), allocatable, intent(out), optional :: help
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_setting), target :: setting
    type(c_ptr) :: address
    character(:), allocatable :: text
    integer(c_int32_t) :: status
    value = ''
    if (unavailable(stat, errmsg)) return
    setting%struct_size = c_sizeof(setting)
    status = lib%setting_get(trim(name)//c_null_char, setting)
    call finish(status, stat, errmsg)
    if (status /= CBX_OK) return
    ! As an argument, c_loc of characters would bring a hidden length with it in gfortran 12.
    address = c_loc(setting%value)
    call read_c_string(address, value)
    call read_c_string(setting%help, text)
    if (present(origin)) origin = setting%origin
    if (present(help)) help = text
  end subroutine

  !> The name of each setting in turn, from 1; empty after the last.
  subroutine cbx_setting_name(n, name, stat, errmsg)
    integer, intent(in) :: n
    character(:), allocatable, intent(out) :: name
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: address
    name = ''
    if (unavailable(stat, errmsg)) return
    address = lib%setting_name(n - 1_c_size_t)
    if (c_associated(address)) call read_c_string(address, name)
  end subroutine

  subroutine cbx_counters_get(counters, stat, errmsg)
    type(cbx_counters), intent(out) :: counters
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    counters%struct_size = c_sizeof(counters)
    call finish(lib%counters_get(counters), stat, errmsg)
  end subroutine
end module

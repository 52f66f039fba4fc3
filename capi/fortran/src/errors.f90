!> Reports failures as Fortran's own statements do: through stat and errmsg, or by stopping.
!>
!> No function in the binding returns a string of deferred length: gfortran keeps such a length in a
!> static variable, which threads would share.
module cbx__errors
  use, intrinsic :: iso_c_binding
  use cbx__constants
  use cbx__library, only: lib
  implicit none
  private
  public :: unavailable, refused, finish, fail, read_c_string, text_of, to_c

  interface
    type(c_ptr) function load() bind(C, name='cbx_fortran_load')
      import
    end function
    integer(c_size_t) function strlen(string) bind(C)
      import
      type(c_ptr), value :: string
    end function
  end interface

  interface text_of
    module procedure text_of_32, text_of_64
  end interface

contains

  !> Loads the library. If that fails, reports it and is true.
  logical function unavailable(stat, errmsg)
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr) :: problem
    character(:), allocatable :: message
    if (present(stat)) stat = CBX_OK
    problem = load()
    unavailable = c_associated(problem)
    if (.not. unavailable) return
    call read_c_string(problem, message)
    call fail(CBX_ERROR_UNSUPPORTED, message, stat, errmsg)
  end function

  !> The same, and then reports a problem with the arguments if one has been allocated.
  logical function refused(routine, problem, stat, errmsg)
    character(*), intent(in) :: routine
    character(:), allocatable, intent(in) :: problem
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    refused = unavailable(stat, errmsg)
    if (refused .or. .not. allocated(problem)) return
    refused = .true.
    call fail(CBX_ERROR_INVALID_ARGUMENT, routine//': '//problem, stat, errmsg)
  end function

  !> Reports what a C function returned.
  subroutine finish(status, stat, errmsg)
    integer(c_int32_t), intent(in) :: status
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message
    if (present(stat)) stat = status
    if (status == CBX_OK) return
    call read_c_string(lib%last_error(), message)
    call fail(int(status), message, stat, errmsg)
  end subroutine

  subroutine fail(status, message, stat, errmsg)
    integer, intent(in) :: status
    character(*), intent(in) :: message
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (.not. present(stat)) error stop message
    stat = status
    if (present(errmsg)) errmsg = message
  end subroutine

  !> A default integer for a C function. Saturates, so that a bad value stays bad.
  pure integer(c_int32_t) function to_c(value)
    integer, intent(in) :: value
    to_c = int(max(-int(huge(to_c)), min(value, int(huge(to_c)))), c_int32_t)
  end function

  subroutine read_c_string(address, string)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: string
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(address, letters, [strlen(address)])
    allocate (character(size(letters)) :: string)
    if (size(letters) > 0) string = transfer(letters, string)
  end subroutine

  !> The digits, padded with blanks. Uses no I/O statement, since the caller may be inside one.
  pure recursive character(20) function text_of_64(number) result(text)
    integer(c_int64_t), intent(in) :: number
    text = achar(iachar('0') + abs(mod(number, 10_c_int64_t)))
    if (number / 10 /= 0) then
      text = trim(text_of_64(number / 10))//text(1:1)
    else if (number < 0) then
      text = '-'//text(1:1)
    end if
  end function

  pure character(20) function text_of_32(number)
    integer(c_int32_t), intent(in) :: number
    text_of_32 = text_of_64(int(number, c_int64_t))
  end function
end module

!> The text of an explain call, whose length is known only once the call has been made.
module cbx__explain
  use, intrinsic :: iso_c_binding
  use cbx__constants
  use cbx__errors
  implicit none
  private
  public :: must_ask

  type, public :: explanation
    character(:), allocatable :: buffer
    integer(c_size_t) :: capacity = 0, length = 0
    integer(c_int32_t) :: status = CBX_OK
  end type

contains

  !> For a loop around the C call. When it is false, `text`, `stat` and `errmsg` have the answer.
  logical function must_ask(answer, text, stat, errmsg)
    type(explanation), intent(inout) :: answer
    character(:), allocatable, intent(inout) :: text
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    must_ask = answer%status == CBX_OK .and. answer%length >= answer%capacity
    if (must_ask) then
      answer%capacity = answer%length + 1
      answer%buffer = repeat(' ', answer%capacity)
    else if (answer%status == CBX_OK) then
      text = answer%buffer(:answer%length)
    end if
    call finish(answer%status, stat, errmsg)
  end function
end module

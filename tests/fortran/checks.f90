module checks
  use cbx
  implicit none

  integer :: stat = 0, checks_made = 0, failures = 0
  character(400) :: errmsg = ''

contains

  subroutine check(holds, claim)
    logical, intent(in) :: holds
    character(*), intent(in) :: claim
    checks_made = checks_made + 1
    if (holds) return
    failures = failures + 1
    print '(2a)', 'FAILED: ', claim
  end subroutine

  !> The last call that was given `stat` and `errmsg` failed with these words.
  subroutine check_refusal(words, status)
    character(*), intent(in) :: words
    integer, intent(in), optional :: status
    integer :: expected
    expected = CBX_ERROR_INVALID_ARGUMENT
    if (present(status)) expected = status
    call check(stat == expected .and. index(errmsg, words) > 0, &
               'expected "'//words//'", got "'//trim(errmsg)//'"')
    stat = 0
    errmsg = ''
  end subroutine

  function counting(count)
    integer, intent(in) :: count
    integer, allocatable :: counting(:)
    integer :: n
    counting = [(n, n=1, count)]
  end function

  subroutine put(array, values, space)
    type(cbx_array), intent(inout) :: array
    integer, intent(in) :: values(:)
    integer, intent(in), optional :: space
    call cbx_alloc(array, values, space)
    call cbx_upload(array, values)
    call cbx_stream_sync()
  end subroutine

  !> Whether an array of integers with at most one dimension longer than 1 holds these values.
  logical function holds(array, expected)
    type(cbx_array), intent(in) :: array
    integer, intent(in) :: expected(:)
    integer :: found(size(expected))
    found = -huge(0)
    call cbx_download(found, array)
    holds = all(found == expected)
  end function
end module

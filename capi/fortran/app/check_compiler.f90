! Prints which forms of argument this compiler passes to cbx wrongly. Build it with the flags of
! your own program. It needs no GPU, and fails only if a form that the manual calls safe is wrong.
program check_compiler
  use, intrinsic :: iso_c_binding, only: c_associated, c_loc
  use, intrinsic :: iso_fortran_env, only: compiler_version
  use cbx
  implicit none

  type :: point
    integer :: x, y
  end type
  type, extends(point) :: charge
    integer :: z
  end type

  ! Every form names two elements of a longer array, so that even a wrong read stays inside it.
  type(point), target :: points(8)
  type(charge), target :: charges(8)
  character(:), allocatable, save :: deferred(:)
  type(cbx_array) :: numbers(2), words(2)
  integer :: stat(2), n
  logical :: safe_forms_hold = .true.
  character(*), parameter :: row = '(a, t62, a, t72, a)'

  points = [(point(-n, n), n=1, 8)]
  charges = [(charge(-n, n, 0), n=1, 8)]
  allocate (character(0) :: deferred(4))
  call cbx_setting_set('CBX_BACKEND', 'host')
  do n = 1, 2
    call cbx_alloc(numbers(n), 0, [1], [2])
    call cbx_alloc(words(n), 'ab', [1], [2])
  end do

  print '(a, /)', compiler_version()
  print row, '', 'cbx_put', 'cbx_upload'
  print row, 'form', 'cbx_get', 'cbx_download, cbx_view'
  call components()
  call polymorphic_dummy(charges(2:3))
  call polymorphic_pointer()
  call strings(deferred)
  call target_dummy(points%y)
  call judge_view('  cbx_view(a%y), passed on in its place', cbx_view(points%y), .true.)
  if (.not. safe_forms_hold) error stop 'a form that should be safe is not; please report this'

contains

  subroutine components()
    integer, pointer :: ys(:)
    call cbx_put(numbers(1), points(2:3)%y, stat=stat(1))
    call cbx_upload(numbers(2), points(2:3)%y, stat=stat(2))
    call judge_numbers('a(2:3)%y', safe=[.true., .true.])
    associate (q => points%y)
      call cbx_put(numbers(1), q(2:3), stat=stat(1))
      call cbx_upload(numbers(2), q(2:3), stat=stat(2))
    end associate
    call judge_numbers('q(2:3), in associate (q => a%y)', safe=[.true., .false.])
    ys => points%y
    call cbx_put(numbers(1), ys(2:3), stat=stat(1))
    call cbx_upload(numbers(2), ys(2:3), stat=stat(2))
    call judge_numbers('q(2:3), after q => a%y', safe=[.true., .false.])
  end subroutine

  subroutine polymorphic_dummy(c)
    class(point), intent(in), target :: c(:)
    call cbx_put(numbers(1), c%y, stat=stat(1))
    call cbx_upload(numbers(2), c%y, stat=stat(2))
    call judge_numbers('c%y, where c is a polymorphic dummy', safe=[.true., .false.])
    select type (c)
    type is (charge)
      call cbx_put(numbers(1), c%y, stat=stat(1))
      call cbx_upload(numbers(2), c%y, stat=stat(2))
    end select
    call judge_numbers('  the same under "type is"', safe=[.true., .true.])
  end subroutine

  subroutine polymorphic_pointer()
    class(point), pointer :: c(:)
    logical :: right(2)
    c => charges(2:3)
    call cbx_put(numbers(1), c%y, stat=stat(1))
    right(1) = holds_numbers(1)
    if (c(1)%x /= -2) right(1) = .false.
    c => charges(2:3)
    call cbx_upload(numbers(2), c%y, stat=stat(2))
    ! gfortran passes the right values here, but leaves `c` itself pointing at the component.
    right(2) = holds_numbers(2)
    if (c(1)%x /= -2) right(2) = .false.
    call judge('c%y, where c is a polymorphic pointer or allocatable', right, [.true., .false.])
    c => charges(2:3)
    select type (c)
    type is (charge)
      call cbx_put(numbers(1), c%y, stat=stat(1))
      call cbx_upload(numbers(2), c%y, stat=stat(2))
    end select
    call judge_numbers('  the same under "type is"', safe=[.true., .true.])
  end subroutine

  ! gfortran finds a section by the length that the array had when the procedure began.
  subroutine strings(names)
    character(:), allocatable, intent(inout), target :: names(:)
    character(8), target :: text
    names = ['ab', 'cd', 'ef', 'gh']
    call cbx_put(words(1), names(2:3), stat=stat(1))
    call cbx_upload(words(2), names(2:3), stat=stat(2))
    call judge_words('names(2:3), where names is character(:)', safe=[.false., .false.])
    call assumed_length(names)

    text = 'abcdefgh'
    do n = 1, 2
      call cbx_put(words(n), ['..', 'ef'])
    end do
    call cbx_put(cbx_section(words(1), [1], [1]), text(3:4), stat=stat(1))
    call cbx_upload(cbx_section(words(2), [1], [1]), text(3:4), stat=stat(2))
    call judge_words('text(3:4), where text is a scalar', safe=[.false., .true.])
  end subroutine

  subroutine assumed_length(names)
    character(*), intent(in), target :: names(:)
    call cbx_put(words(1), names(2:3), stat=stat(1))
    call cbx_upload(words(2), names(2:3), stat=stat(2))
    call judge_words('  the same in a procedure that takes character(*) names(:)', &
                     safe=[.true., .true.])
  end subroutine

  subroutine target_dummy(x)
    integer, intent(in), target :: x(:)
    call judge_view('a view of x, where a%y was passed to a target x(:)', cbx_view(x), .false.)
  end subroutine

  ! A view of a temporary holds the right values, until the procedure returns.
  subroutine judge_view(form, view, safe)
    character(*), intent(in) :: form
    type(cbx_array), intent(in) :: view
    logical, intent(in) :: safe
    logical :: right
    right = c_associated(cbx_address(view), c_loc(points(1)%y))
    call cbx_copy(numbers(2), cbx_section(view, [2], [3]))
    if (right) right = holds_numbers(2)
    print row, form, '', merge('right', 'WRONG', right)
    if (safe .and. .not. right) safe_forms_hold = .false.
  end subroutine

  logical function holds_numbers(side)
    integer, intent(in) :: side
    integer :: found(2)
    call cbx_get(found, numbers(side))
    call cbx_put(numbers(side), [0, 0])
    holds_numbers = all(found == [2, 3])
  end function

  subroutine judge_numbers(form, safe)
    character(*), intent(in) :: form
    logical, intent(in) :: safe(2)
    call judge(form, [holds_numbers(1), holds_numbers(2)], safe)
  end subroutine

  subroutine judge_words(form, safe)
    character(*), intent(in) :: form
    logical, intent(in) :: safe(2)
    character(2) :: found(2)
    logical :: right(2)
    integer :: side
    do side = 1, 2
      call cbx_get(found, words(side))
      call cbx_put(words(side), ['..', '..'])
      right(side) = all(found == ['cd', 'ef'])
    end do
    call judge(form, right, safe)
  end subroutine

  subroutine judge(form, right, safe)
    character(*), intent(in) :: form
    logical, intent(in) :: right(2), safe(2)
    print row, form, merge('refused', merge('right  ', 'WRONG  ', right), stat /= CBX_OK)
    if (any(safe .and. .not. right)) safe_forms_hold = .false.
  end subroutine
end program

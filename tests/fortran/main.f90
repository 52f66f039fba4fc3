! test_fortran [ring | probe]: the ring's tests, none, or all the others. 77 if there is no GPU.
program main
  use bad_input
  use cbx
  use checks
  use copies
  use features
  use variables
  implicit none
  character(16) :: part
  integer :: devices

  call get_command_argument(1, part)
  call cbx_device_count(devices, stat, errmsg)
  if (stat /= CBX_OK) then
    print '(a)', trim(errmsg)
    stop merge(77, 1, stat == CBX_ERROR_NO_DEVICE)
  end if

  select case (part)
  case ('')
    call test_variables()
    call test_copies()
    call test_features()
    call test_bad_input()
  case ('ring')
    call test_ring()
  case ('probe')
    stop
  case default
    error stop 'there is no such part'
  end select
  print '(i0, a, i0, a)', checks_made, ' checks, ', failures, ' failed'
  if (failures > 0) stop 1
end program

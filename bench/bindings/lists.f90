! bench_fortran [rounds | --check]: uploads 4,096 components of 64 bytes. See beside_c.c.
module rows
  use, intrinsic :: iso_c_binding
  use cbx
  implicit none

  integer, parameter :: count = 4096, strided_every = 1024
  integer(c_int), parameter :: c_chunks = 0, c_plan = 1, c_mapping = 2

  type :: block
    real(c_double), allocatable :: u(:)
  end type

  type(block), target :: mesh(count)
  real(c_double), target :: spread_out(16, count / strided_every)
  type(cbx_array) :: host(count), pooled(count), separate(count), strided(count / strided_every)
  type(cbx_stream) :: stream
  type(cbx_plan) :: plan

  interface
    subroutine bench_begin(sources) bind(C)
      import
      type(c_ptr), intent(in) :: sources(*)
    end subroutine
    integer(c_int) function bench_add(name, run, peer, limit, dsts) bind(C)
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr), value :: run
      integer(c_int), value :: peer
      real(c_double), value :: limit
      type(c_ptr), value :: dsts
    end function
    subroutine bench_add_strided(name, run, without) bind(C)
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr), value :: run
      integer(c_int), value :: without
    end subroutine
    integer(c_int) function bench_run(argument) bind(C)
      import
      character(kind=c_char), intent(in) :: argument(*)
    end function
  end interface

contains

  subroutine kept() bind(C)
    call cbx_copy(pooled, host, stream)
    call cbx_stream_sync(stream)
  end subroutine

  subroutine kept_separate() bind(C)
    call cbx_copy(separate, host, stream)
    call cbx_stream_sync(stream)
  end subroutine

  ! It changes the usual list for the length of the call. A list of its own would be colder.
  subroutine kept_mixed() bind(C)
    type(cbx_array) :: usual(size(strided))
    usual = host(::strided_every)
    host(::strided_every) = strided
    call kept()
    host(::strided_every) = usual
  end subroutine

  subroutine built() bind(C)
    integer :: n
    call cbx_copy(pooled, [(cbx_view(mesh(n)%u), n=1, count)], stream)
    call cbx_stream_sync(stream)
  end subroutine

  subroutine planned() bind(C)
    call cbx_plan_launch(plan, stream)
    call cbx_stream_sync(stream)
  end subroutine

  subroutine mapped() bind(C)
    type(cbx_mapping) :: mapping
    integer :: n
    call cbx_map(mapping, [(cbx_variable(host(n), CBX_MAP_TOFROM), n=1, count)], stream=stream)
    call cbx_unmap(mapping, stream)
    call cbx_stream_sync(stream)
  end subroutine
end module

program bench_fortran
  use rows
  implicit none
  type(c_ptr), target, save :: sources(count), in_pool(count), apart(count)
  type(cbx_array) :: pool
  character(16) :: argument
  integer(c_int) :: last ! the row that was added last
  integer :: n

  call get_command_argument(1, argument)
  do n = 1, count
    allocate (mesh(n)%u(8))
    call random_number(mesh(n)%u)
    host(n) = cbx_view(mesh(n)%u)
    sources(n) = cbx_address(host(n))
  end do
  call bench_begin(sources)

  call cbx_stream_create(stream)
  call cbx_alloc(pool, 0.0_c_double, [1, 1], [16, count])
  do n = 1, count
    pooled(n) = cbx_section(pool, [1, n], [8, n])
    call cbx_alloc_like(separate(n), host(n))
    in_pool(n) = cbx_address(pooled(n))
    apart(n) = cbx_address(separate(n))
  end do
  do n = 1, size(spread_out, 2)
    spread_out(::2, n) = mesh(1 + (n - 1) * strided_every)%u
    strided(n) = cbx_view(spread_out(::2, n))
  end do
  call cbx_plan_create(plan, pooled, host, stream)

  call add('lists that are kept', kept, c_chunks, 3.0, c_loc(in_pool))
  call bench_add_strided('Fortran, kept, 4 of them strided'//c_null_char, c_funloc(kept_mixed), &
                         last)
  call add('kept, to 4,096 allocations', kept_separate, c_chunks, 3.0, c_loc(apart))
  call add('a list built in the call', built, c_chunks, 15.0, c_loc(in_pool))
  call add('a plan', planned, c_plan, 0.0, c_loc(in_pool))
  call add('map and unmap', mapped, c_mapping, 3.0, c_null_ptr)
  if (bench_run(trim(argument)//c_null_char) /= 0) stop 1

contains

  subroutine add(name, run, peer, limit, dsts)
    character(*), intent(in) :: name
    procedure(kept) :: run
    integer(c_int), intent(in) :: peer
    real, intent(in) :: limit
    type(c_ptr), intent(in) :: dsts
    last = bench_add('Fortran, '//name//c_null_char, c_funloc(run), peer, &
                     real(limit, c_double), dsts)
  end subroutine
end program

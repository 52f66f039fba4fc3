! bench_fortran [rounds]: uploads 4,096 components of 64 bytes, beside C. See beside_c.c.
module rows
  use, intrinsic :: iso_c_binding
  use cbx
  implicit none

  integer, parameter :: count = 4096
  integer(c_int), parameter :: c_chunks = 0, c_plan = 1, c_mapping = 2

  type :: block
    real(c_double), allocatable :: u(:)
  end type

  type(block), target :: mesh(count)
  real(c_double), target :: spread_out(16)
  type(cbx_array) :: host(count), mixed(count), pooled(count), separate(count)
  type(cbx_stream) :: stream
  type(cbx_plan) :: plan

  interface
    subroutine bench_begin(sources) bind(C)
      import
      type(c_ptr), intent(in) :: sources(*)
    end subroutine
    subroutine bench_add(name, run, peer, dsts) bind(C)
      import
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr), value :: run
      integer(c_int), value :: peer
      type(c_ptr), value :: dsts
    end subroutine
    subroutine bench_run(rounds) bind(C)
      import
      integer(c_int), value :: rounds
    end subroutine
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

  subroutine kept_mixed() bind(C)
    call cbx_copy(pooled, mixed, stream)
    call cbx_stream_sync(stream)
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
  integer(c_int) :: rounds
  integer :: n

  rounds = 201
  call get_command_argument(1, argument)
  if (argument /= '') read (argument, *) rounds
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
  spread_out(::2) = mesh(1)%u
  mixed = host
  mixed(1) = cbx_view(spread_out(::2))
  call cbx_plan_create(plan, pooled, host, stream)

  call add('lists that are kept', kept, c_chunks, c_loc(in_pool))
  call add('kept, to 4,096 allocations', kept_separate, c_chunks, c_loc(apart))
  call add('kept, with one strided item', kept_mixed, c_chunks, c_loc(in_pool))
  call add('a list built in the call', built, c_chunks, c_loc(in_pool))
  call add('a plan', planned, c_plan, c_loc(in_pool))
  call add('map and unmap', mapped, c_mapping, c_null_ptr)
  call bench_run(rounds)

contains

  subroutine add(name, run, peer, dsts)
    character(*), intent(in) :: name
    procedure(kept) :: run
    integer(c_int), intent(in) :: peer
    type(c_ptr), intent(in) :: dsts
    call bench_add('Fortran, '//name//c_null_char, c_funloc(run), peer, dsts)
  end subroutine
end program

! Deep-copies an array of a derived type that has allocatable components, in one call each way.
!
! A copy of the blocks themselves would carry host addresses. So each component gets a place in one
! device pool, and a table of plain structs tells kernels where those places are:
!
!   struct block { double* density; double* energy; int64_t cells; };
program deep_copy
  use, intrinsic :: iso_c_binding
  use cbx
  implicit none

  type :: block
    real(c_double), allocatable :: density(:), energy(:)
  end type

  type, bind(C) :: device_block
    type(c_ptr) :: density, energy
    integer(c_int64_t) :: cells
  end type

  integer, parameter :: count = 1000
  type(block), allocatable, target :: mesh(:)
  type(device_block), allocatable, target :: entries(:)
  type(cbx_array), allocatable :: on_host(:), on_device(:)
  type(cbx_array) :: pool, table
  integer :: n, cells, used

  allocate (mesh(count), entries(count), on_host(2 * count), on_device(2 * count))
  do n = 1, count
    allocate (mesh(n)%density(1 + mod(n, 13)), source=real(n, c_double))
    allocate (mesh(n)%energy, source=-mesh(n)%density)
  end do

  ! The lists are made once. They hold until a component is allocated anew.
  call cbx_alloc(pool, 0.0_c_double, [1], [2 * sum([(size(mesh(n)%density), n=1, count)])])
  used = 0
  do n = 1, count
    cells = size(mesh(n)%density)
    on_host(2 * n - 1) = cbx_view(mesh(n)%density)
    on_host(2 * n) = cbx_view(mesh(n)%energy)
    on_device(2 * n - 1) = cbx_section(pool, [used + 1], [used + cells])
    on_device(2 * n) = cbx_section(pool, [used + cells + 1], [used + 2 * cells])
    entries(n) = device_block(cbx_address(on_device(2 * n - 1)), &
                              cbx_address(on_device(2 * n)), cells)
    used = used + 2 * cells
  end do
  call cbx_alloc(table, mold=entries)
  call cbx_put(table, entries)

  call cbx_copy(on_device, on_host)
  call stand_in_for_a_kernel()
  call cbx_copy(on_host, on_device)

  do n = 1, count
    if (any(nint([mesh(n)%density, mesh(n)%energy]) /= n)) error stop 'the mesh is wrong'
  end do
  call cbx_free(table)
  call cbx_free(pool)

contains

  ! A solver would launch a kernel on cbx_address(table). This follows the device's table as that
  ! kernel would, and sets each block's energy to its density.
  subroutine stand_in_for_a_kernel()
    type(device_block) :: seen(count)
    integer :: i
    call cbx_get(seen, table)
    call cbx_copy([(cbx_chunk(seen(i)%energy, seen(i)%density, 8 * seen(i)%cells), i=1, count)])
  end subroutine
end program

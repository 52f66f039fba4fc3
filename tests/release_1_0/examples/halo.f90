! A halo exchange over MPI, with one process for each GPU and the field on the device.
!
!   mpirun -n 2 ./halo
!
! The field is two populations on a periodic grid, which each step moves one cell to the right and
! to the left: the streaming half of a lattice Boltzmann step. The grid is split along its first
! dimension, so no two elements of a face are next to each other in memory.
program halo
  use, intrinsic :: iso_c_binding, only: c_f_pointer
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use cbx
  use mpi_f08
  implicit none

  integer, parameter :: nx = 48, ny = 40, nz = 24, steps = 61
  integer, parameter :: rightward = 1, leftward = 2

  integer :: rank, ranks, first, last, step, now, n
  type(cbx_stream) :: stream
  type(cbx_array) :: field(2), outbox, inbox
  type(cbx_plan) :: pack_faces(2), unpack_faces(2), advance(2)
  real(real64), pointer, contiguous, asynchronous :: sent(:, :, :), received(:, :, :)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (ranks > nx) error stop 'there are more processes than planes'
  first = rank * nx / ranks + 1
  last = (rank + 1) * nx / ranks
  call select_device()
  call cbx_stream_create(stream)

  ! Each step reads one field and writes the other. Both have a ghost plane at either end.
  do n = 1, 2
    call cbx_alloc(field(n), 0.0_real64, [first - 1, 1, 1, 1], [last + 1, ny, nz, 2])
  end do
  call cbx_alloc(outbox, 0.0_real64, [1, 1, 1], [ny, nz, 2], space=CBX_SPACE_PINNED)
  call cbx_alloc(inbox, 0.0_real64, [1, 1, 1], [ny, nz, 2], space=CBX_SPACE_PINNED)
  call c_f_pointer(cbx_address(outbox), sent, cbx_shape(outbox))
  call c_f_pointer(cbx_address(inbox), received, cbx_shape(inbox))

  do n = 1, 2
    call cbx_plan_create(pack_faces(n), &
      dst=[cbx_view(sent(:, :, rightward)), cbx_view(sent(:, :, leftward))], &
      src=[planes(n, last, last, rightward), planes(n, first, first, leftward)])
    call cbx_plan_create(unpack_faces(n), &
      dst=[planes(n, first - 1, first - 1, rightward), planes(n, last + 1, last + 1, leftward)], &
      src=[cbx_view(received(:, :, rightward)), cbx_view(received(:, :, leftward))])
    ! In a solver this is a kernel on cbx_address(field(n)), launched in stream%handle.
    call cbx_plan_create(advance(n), &
      dst=[planes(3 - n, first, last, rightward), planes(3 - n, first, last, leftward)], &
      src=[planes(n, first - 1, last - 1, rightward), planes(n, first + 1, last + 1, leftward)])
  end do

  now = 1
  call cbx_upload(interior(now), exact(0), stream)
  do step = 1, steps
    call cbx_plan_launch(pack_faces(now), stream)
    call cbx_stream_sync(stream)  ! also ends the last step's reads of `received`
    call pass_on(rightward, +1)
    call pass_on(leftward, -1)
    call cbx_plan_launch(unpack_faces(now), stream)
    call cbx_plan_launch(advance(now), stream)
    now = 3 - now
  end do
  call check_and_print()

  do n = 1, 2
    call cbx_plan_destroy(pack_faces(n))
    call cbx_plan_destroy(unpack_faces(n))
    call cbx_plan_destroy(advance(n))
    call cbx_free(field(n))
  end do
  call cbx_free(outbox)
  call cbx_free(inbox)
  call cbx_stream_destroy(stream)
  call MPI_Finalize()

contains

  ! The processes of one machine take its GPUs in turn.
  subroutine select_device()
    type(MPI_Comm) :: machine
    integer :: local_rank, devices
    call MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, machine)
    call MPI_Comm_rank(machine, local_rank)
    call MPI_Comm_free(machine)
    call cbx_device_count(devices)
    call cbx_device_select(mod(local_rank, devices))
  end subroutine

  type(cbx_array) function planes(which, from, to, population)
    integer, intent(in) :: which, from, to, population
    planes = cbx_section(field(which), [from, 1, 1, population], [to, ny, nz, population])
  end function

  type(cbx_array) function interior(which)
    integer, intent(in) :: which
    interior = cbx_section(field(which), [first, 1, 1, 1], [last, ny, nz, 2])
  end function

  subroutine pass_on(population, direction)
    integer, intent(in) :: population, direction
    call MPI_Sendrecv(sent(:, :, population), ny * nz, MPI_DOUBLE_PRECISION, &
                      modulo(rank + direction, ranks), population, &
                      received(:, :, population), ny * nz, MPI_DOUBLE_PRECISION, &
                      modulo(rank - direction, ranks), population, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end subroutine

  ! This process's part of the field after some steps. Every cell starts with a number of its own.
  function exact(after) result(values)
    integer, intent(in) :: after
    real(real64) :: values(first:last, ny, nz, 2)
    integer :: i, j, k
    do concurrent(i=first:last, j=1:ny, k=1:nz)
      values(i, j, k, rightward) = modulo(i - after, nx) + nx * (j + ny * k)
      values(i, j, k, leftward) = modulo(i + after, nx) + nx * (j + ny * (k + nz))
    end do
  end function

  subroutine check_and_print()
    real(real64), allocatable :: values(:, :, :, :)
    integer(int64) :: mine, total
    allocate (values(first:last, ny, nz, 2))
    call cbx_download(values, interior(now), stream)
    if (any(nint(values) /= nint(exact(steps)))) error stop 'the field is wrong'
    mine = sum(nint(values, int64) * nint(exact(0), int64))
    call MPI_Reduce(mine, total, 1, MPI_INTEGER8, MPI_SUM, 0, MPI_COMM_WORLD)
    if (rank == 0) print '(a, i0, a, i0)', 'checksum after ', steps, ' steps: ', total
  end subroutine
end program

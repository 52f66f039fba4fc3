! cbx_put and cbx_get, and variables that an assumed-type argument cannot take.
module variables
  use, intrinsic :: iso_c_binding
  use cbx
  use checks
  implicit none
  private
  public :: test_variables

  type :: point
    integer :: x, y
  end type
  type, extends(point) :: charge
    integer :: z
  end type

  type :: counter
    integer :: count
  contains
    procedure :: next
  end type

contains

  subroutine test_variables()
    call awkward_sections()
    call finished_on_return(CBX_SPACE_PINNED)
    call finished_on_return(CBX_SPACE_MANAGED)
    call bound_procedures()
  end subroutine

  ! gfortran gives a bind(C) procedure wrong descriptors for these.
  subroutine awkward_sections()
    type(point), target :: points(4)
    type(charge) :: charges(2)
    type(cbx_array) :: device
    integer :: n

    points = [(point(-n, n), n=1, 4)]
    charges = [(charge(-n, 10 * n, 0), n=1, 2)]
    call cbx_alloc(device, 0, [1], [2])
    associate (ys => points%y)
      call cbx_put(device, ys(2:3))
      call check(holds(device, [2, 3]), 'a section of an associated component is put')
      call cbx_get(ys(4:1:-3), device)
    end associate
    call check(all(points%y == [3, 2, 3, 2]) .and. all(points%x == -counting(4)), 'and got')
    call swap(charges)
    call check(all(charges%y == [20, 10]) .and. all(charges%x == -counting(2)) .and. &
               all(charges%z == 0), "so is a polymorphic dummy's component")
    call cbx_free(device)
  contains
    subroutine swap(c)
      class(point), intent(inout) :: c(:)
      call cbx_put(device, c%y)
      call cbx_get(c%y, cbx_section(device, [2], [1], [-1]))
    end subroutine
  end subroutine

  ! By default the library would leave both these spaces to the stream.
  subroutine finished_on_return(space)
    integer, intent(in) :: space
    type(cbx_array) :: device, memory
    type(cbx_stream) :: stream
    integer, pointer :: values(:)

    call cbx_stream_create(stream)
    call cbx_alloc(memory, 0, [1], [5000], space)
    call cbx_alloc_like(device, memory)
    call c_f_pointer(cbx_address(memory), values, cbx_shape(memory))
    values = counting(5000)
    call cbx_put(device, values, stream)
    values = 0
    call cbx_get(values, device, stream)
    call check(all(values == counting(5000)), 'cbx_put and cbx_get are finished on return')
    call cbx_free(device)
    call cbx_free(memory)
    call cbx_stream_destroy(stream)
  end subroutine

  subroutine bound_procedures()
    type(counter), target :: counters(0:2)
    type(cbx_array) :: host, device
    counters = [counter(1), counter(2), counter(3)]
    host = cbx_wrap(c_loc(counters), storage_size(counters) / 8, lbound(counters), ubound(counters))
    call cbx_alloc_like(device, host)
    call cbx_copy(device, host)
    call cbx_copy(host, cbx_section(device, [2], [0], [-1]))
    call check(all(counters%next() == [4, 3, 2]), 'a type with bound procedures is copied')
    call cbx_free(device)
  end subroutine

  elemental integer function next(self)
    class(counter), intent(in) :: self
    next = self%count + 1
  end function
end module

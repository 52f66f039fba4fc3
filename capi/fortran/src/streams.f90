!> Streams and events.
module cbx__streams
  use, intrinsic :: iso_c_binding
  use cbx__constants
  use cbx__errors
  use cbx__library, only: lib
  implicit none
  private
  public :: cbx_stream_create, cbx_stream_destroy, cbx_stream_sync, cbx_stream_query
  public :: cbx_stream_wait_event, cbx_stream_device, cbx_warm_up
  public :: cbx_event_create, cbx_event_destroy, cbx_event_record, cbx_event_sync, cbx_event_query
  public :: handle_of, finish_query

  !> A cudaStream_t. The initial value, like an absent argument, is the legacy default stream.
  type, bind(C), public :: cbx_stream
    type(c_ptr) :: handle = c_null_ptr
  end type

  interface cbx_stream
    module procedure stream_from_integer
  end interface

  !> A cudaEvent_t.
  type, bind(C), public :: cbx_event
    type(c_ptr) :: handle = c_null_ptr
  end type

contains

  pure type(cbx_stream) function stream_from_integer(handle) result(stream)
    integer(c_intptr_t), intent(in) :: handle
    stream%handle = transfer(handle, c_null_ptr)
  end function

  pure type(c_ptr) function handle_of(stream)
    type(cbx_stream), intent(in), optional :: stream
    handle_of = c_null_ptr
    if (present(stream)) handle_of = stream%handle
  end function

  !> As finish, but "not ready" is an answer and no failure.
  subroutine finish_query(status, done, stat, errmsg)
    integer(c_int32_t), intent(in) :: status
    logical, intent(out) :: done
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    done = status == CBX_OK
    call finish(merge(to_c(CBX_OK), status, status == CBX_ERROR_NOT_READY), stat, errmsg)
  end subroutine

  subroutine cbx_stream_create(stream, stat, errmsg)
    type(cbx_stream), intent(out) :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%stream_create(stream%handle), stat, errmsg)
  end subroutine

  subroutine cbx_stream_destroy(stream, stat, errmsg)
    type(cbx_stream), intent(inout) :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    if (c_associated(stream%handle)) call finish(lib%stream_destroy(stream%handle), stat, errmsg)
    stream%handle = c_null_ptr
  end subroutine

  subroutine cbx_stream_sync(stream, stat, errmsg)
    type(cbx_stream), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%stream_sync(handle_of(stream)), stat, errmsg)
  end subroutine

  subroutine cbx_stream_query(stream, done, stat, errmsg)
    type(cbx_stream), intent(in) :: stream
    logical, intent(out) :: done
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    done = .false.
    if (unavailable(stat, errmsg)) return
    call finish_query(lib%stream_query(stream%handle), done, stat, errmsg)
  end subroutine

  subroutine cbx_stream_wait_event(stream, event, stat, errmsg)
    type(cbx_stream), intent(in) :: stream
    type(cbx_event), intent(in) :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%stream_wait_event(stream%handle, event%handle), stat, errmsg)
  end subroutine

  subroutine cbx_stream_device(stream, device, stat, errmsg)
    type(cbx_stream), intent(in) :: stream
    integer, intent(out) :: device
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: number
    if (unavailable(stat, errmsg)) return
    call finish(lib%stream_device(stream%handle, number), stat, errmsg)
    device = number
  end subroutine

  subroutine cbx_warm_up(stream, stat, errmsg)
    type(cbx_stream), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%warm_up(handle_of(stream)), stat, errmsg)
  end subroutine

  subroutine cbx_event_create(event, stat, errmsg)
    type(cbx_event), intent(out) :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%event_create(event%handle), stat, errmsg)
  end subroutine

  subroutine cbx_event_destroy(event, stat, errmsg)
    type(cbx_event), intent(inout) :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    if (c_associated(event%handle)) call finish(lib%event_destroy(event%handle), stat, errmsg)
    event%handle = c_null_ptr
  end subroutine

  subroutine cbx_event_record(event, stream, stat, errmsg)
    type(cbx_event), intent(in) :: event
    type(cbx_stream), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%event_record(event%handle, handle_of(stream)), stat, errmsg)
  end subroutine

  subroutine cbx_event_sync(event, stat, errmsg)
    type(cbx_event), intent(in) :: event
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%event_sync(event%handle), stat, errmsg)
  end subroutine

  subroutine cbx_event_query(event, done, stat, errmsg)
    type(cbx_event), intent(in) :: event
    logical, intent(out) :: done
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    done = .false.
    if (unavailable(stat, errmsg)) return
    call finish_query(lib%event_query(event%handle), done, stat, errmsg)
  end subroutine
end module

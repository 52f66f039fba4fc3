!> Copies of arrays, of lists of them and of raw chunks.
module cbx__copy
  use cbx__arrays
  use cbx__constants
  use cbx__errors
  use cbx__explain
  use cbx__library, only: lib
  use cbx__lists
  use cbx__streams
  use cbx__structs
  implicit none
  private
  public :: cbx_put, cbx_get, cbx_copy, cbx_upload, cbx_download, cbx_copy_explain

  !> Takes two cbx_arrays, two lists of them, or one list of cbx_chunks.
  interface cbx_copy
    module procedure copy_arrays, copy_chunks
  end interface

  interface
    !> cbx_copy(dst, cbx_view(src))
    subroutine cbx_upload(dst, src, stream, options, report, stat, errmsg) &
      bind(C, name='cbx_fortran_upload')
      import
      type(cbx_array), intent(in) :: dst
      type(*), dimension(..), intent(in), asynchronous, target :: src
      type(cbx_stream), intent(in), optional :: stream
      type(cbx_options), intent(in), optional :: options
      type(cbx_report), intent(out), optional :: report
      integer(default_int), intent(out), optional :: stat
      character(*, c_char), intent(inout), optional :: errmsg
    end subroutine

    !> cbx_copy(cbx_view(dst), src)
    subroutine cbx_download(dst, src, stream, options, report, stat, errmsg) &
      bind(C, name='cbx_fortran_download')
      import
      type(*), dimension(..), intent(inout), asynchronous, target :: dst
      type(cbx_array), intent(in) :: src
      type(cbx_stream), intent(in), optional :: stream
      type(cbx_options), intent(in), optional :: options
      type(cbx_report), intent(out), optional :: report
      integer(default_int), intent(out), optional :: stat
      character(*, c_char), intent(inout), optional :: errmsg
    end subroutine
  end interface

contains

  !> Copies a variable or an expression, and is finished with it on return.
  !>
  !> Here and in cbx_get the variable is a plain dummy argument, so the compiler may pass a
  !> temporary. gfortran gets some sections right only that way.
  subroutine cbx_put(dst, variable, stream, stat, errmsg)
    type(cbx_array), intent(in) :: dst
    type(*), dimension(..), intent(in) :: variable
    type(cbx_stream), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cbx_array) :: src
    integer(c_int32_t) :: space, device
    src = view_beside(variable, dst)
    if (.not. copied('cbx_put', dst, src, stream, cbx_options(order=CBX_ORDER_DURING_CALL), &
                     stat=stat, errmsg=errmsg)) return
    ! Every order leaves managed and device memory to the stream.
    if (lib%pointer_space(cbx_address(src), space, device) == CBX_OK) then
      if (space /= CBX_SPACE_MANAGED .and. space /= CBX_SPACE_DEVICE) return
    end if
    call cbx_stream_sync(stream, stat, errmsg)
  end subroutine

  !> Waits for the stream, and has filled the variable on return.
  subroutine cbx_get(variable, src, stream, stat, errmsg)
    type(*), dimension(..), intent(inout) :: variable
    type(cbx_array), intent(in) :: src
    type(cbx_stream), intent(in), optional :: stream
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    ! The library fills only pageable memory before it returns.
    if (copied('cbx_get', view_beside(variable, src), src, stream, stat=stat, errmsg=errmsg)) &
      call cbx_stream_sync(stream, stat, errmsg)
  end subroutine

  logical function copied(routine, dst, src, stream, options, report, stat, errmsg)
    character(*), intent(in) :: routine
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(inout), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(description) :: copy
    type(cbx_options) :: chosen
    integer(c_int32_t) :: status
    copied = .false.
    call describe(dst, src, copy, problem)
    if (refused(routine, problem, stat, errmsg)) return
    chosen = promising(copy%pairs, stream, options, report)
    if (copy%view_count == 0) then
      status = lib%copy_bytes_ex(copy%chunks, copy%count, chosen, handle_of(stream))
    else
      status = lib%copy_mixed(copy%chunks, copy%count, copy%views(:, 1), copy%views(:, 2), &
                              copy%view_count, chosen, handle_of(stream))
    end if
    call finish(status, stat, errmsg)
    copied = status == CBX_OK
  end function

  subroutine copy_arrays(dst, src, stream, options, report, stat, errmsg)
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(out), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (copied('cbx_copy', dst, src, stream, options, report, stat, errmsg)) return
  end subroutine

  subroutine copy_chunks(chunks, stream, options, report, stat, errmsg)
    type(cbx_chunk), intent(in), contiguous :: chunks(:)
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(out), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    if (unavailable(stat, errmsg)) return
    call finish(lib%copy_bytes_ex(chunks, size(chunks, kind=c_size_t), &
                                  options_for(options, report), handle_of(stream)), stat, errmsg)
  end subroutine

  !> Where descriptors.c goes on with cbx_upload and cbx_download.
  subroutine copy_from_c(dst, src, stream, options, report, stat, message, length) &
    bind(C, name='cbx_fortran_copy')
    type(cbx_array), intent(in) :: dst, src
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(out), optional :: report
    integer(default_int), intent(out), optional :: stat
    type(c_ptr), value :: message
    integer(c_size_t), value :: length
    character(length), pointer :: errmsg
    errmsg => null()
    if (c_associated(message)) call c_f_pointer(message, errmsg)
    call copy_arrays(dst, src, stream, options, report, stat, errmsg)
  end subroutine

  !> Says in words how cbx_copy would move the arrays, and copies nothing.
  subroutine cbx_copy_explain(dst, src, text, stream, options, stat, errmsg)
    type(cbx_array), intent(in), target :: dst(..), src(..)
    character(:), allocatable, intent(out) :: text
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(description) :: copy
    type(cbx_options) :: chosen
    type(explanation) :: it

    text = ''
    call describe(dst, src, copy, problem)
    if (refused('cbx_copy_explain', problem, stat, errmsg)) return
    chosen = promising(copy%pairs, stream, options)
    if (copy%view_count > 0) call make_all_views(copy)
    do while (must_ask(it, text, stat, errmsg))
      if (copy%view_count == 0) then
        it%status = lib%copy_explain(copy%chunks, copy%count, chosen, handle_of(stream), &
                                     it%buffer, it%capacity, it%length)
      else
        it%status = lib%copy_strided_explain(copy%views(:, 1), copy%views(:, 2), copy%count, &
                                             chosen, handle_of(stream), it%buffer, it%capacity, &
                                             it%length)
      end if
    end do
  end subroutine
end module

!> Copies of arrays, of lists of them and of raw chunks.
module cbx__copy
  use cbx__arrays
  use cbx__constants
  use cbx__errors
  use cbx__library, only: lib
  use cbx__lists
  use cbx__streams
  use cbx__structs
  implicit none
  private
  public :: cbx_copy, cbx_upload, cbx_download, cbx_copy_explain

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
      integer(c_int), intent(out), optional :: stat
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
      integer(c_int), intent(out), optional :: stat
      character(*, c_char), intent(inout), optional :: errmsg
    end subroutine
  end interface

contains

  subroutine copy_arrays(dst, src, stream, options, report, stat, errmsg)
    type(cbx_array), intent(in) :: dst(..), src(..)
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(out), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(description) :: copy
    call describe(dst, src, copy, problem)
    if (refused('cbx_copy', problem, stat, errmsg)) return
    if (allocated(copy%chunks)) then
      call copy_chunks(copy%chunks, stream, options, report, stat, errmsg)
    else
      call finish(lib%copy_strided(copy%dsts, copy%srcs, copy%count, options_for(options, report), &
                                   handle_of(stream)), stat, errmsg)
    end if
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
    integer(c_int), intent(out), optional :: stat
    type(c_ptr), value :: message
    integer(c_size_t), value :: length
    character(length), pointer :: errmsg
    errmsg => null()
    if (c_associated(message)) call c_f_pointer(message, errmsg)
    call copy_arrays(dst, src, stream, options, report, stat, errmsg)
  end subroutine

  !> Says in words how cbx_copy would move contiguous arrays, and copies nothing.
  subroutine cbx_copy_explain(dst, src, text, stream, options, stat, errmsg)
    type(cbx_array), intent(in) :: dst(..), src(..)
    character(:), allocatable, intent(out) :: text
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    character(:), allocatable :: buffer
    type(description) :: copy
    integer(c_size_t) :: length
    integer(c_int32_t) :: status

    text = ''
    call describe(dst, src, copy, problem)
    if (allocated(copy%dsts)) problem = 'only copies of contiguous arrays can be explained'
    if (refused('cbx_copy_explain', problem, stat, errmsg)) return
    length = 0
    do
      buffer = repeat(' ', length + 1)
      status = lib%copy_explain(copy%chunks, copy%count, options_for(options), handle_of(stream), &
                                buffer, len(buffer, c_size_t), length)
      if (status /= CBX_OK .or. length < len(buffer)) exit
    end do
    if (status == CBX_OK) text = buffer(:length)
    call finish(status, stat, errmsg)
  end subroutine
end module

!> Copies that are steered by indices, or by a list on the device.
module cbx__indirect
  use cbx__arrays
  use cbx__checks
  use cbx__errors
  use cbx__explain
  use cbx__library, only: lib
  use cbx__lists
  use cbx__streams
  use cbx__structs
  implicit none
  private
  public :: cbx_host_indices, cbx_device_indices, cbx_copy_indexed, cbx_copy_device_list
  public :: cbx_copy_indexed_explain
  public :: describe_tensors, describe_indices, describe_device_list

  !> Which blocks an indexed copy moves.
  type, public :: cbx_indices
    private
    integer(c_int64_t), allocatable :: dst(:), src(:) ! host indices, counted from 0
    type(c_indices) :: raw
    character(:), allocatable :: problem
  end type

  !> Block src(i) goes to block dst(i), counted from 1. A side that is absent is 1, 2, 3, ...
  interface cbx_host_indices
    module procedure host_32_32, host_32_64, host_64_32, host_64_64
  end interface

contains

  type(cbx_indices) function host_32_32(dst, src) result(indices)
    integer(c_int32_t), intent(in), optional :: dst(:), src(:)
    if (present(dst)) allocate (indices%dst, source=dst - 1_c_int64_t)
    if (present(src)) allocate (indices%src, source=src - 1_c_int64_t)
    call count_host_indices(indices)
  end function

  type(cbx_indices) function host_32_64(dst, src) result(indices)
    integer(c_int32_t), intent(in), optional :: dst(:)
    integer(c_int64_t), intent(in) :: src(:)
    if (present(dst)) allocate (indices%dst, source=dst - 1_c_int64_t)
    allocate (indices%src, source=src - 1)
    call count_host_indices(indices)
  end function

  type(cbx_indices) function host_64_32(dst, src) result(indices)
    integer(c_int64_t), intent(in) :: dst(:)
    integer(c_int32_t), intent(in), optional :: src(:)
    allocate (indices%dst, source=dst - 1)
    if (present(src)) allocate (indices%src, source=src - 1_c_int64_t)
    call count_host_indices(indices)
  end function

  type(cbx_indices) function host_64_64(dst, src) result(indices)
    integer(c_int64_t), intent(in) :: dst(:), src(:)
    allocate (indices%dst, source=dst - 1)
    allocate (indices%src, source=src - 1)
    call count_host_indices(indices)
  end function

  subroutine count_host_indices(indices)
    type(cbx_indices), intent(inout) :: indices
    integer(c_size_t) :: counts(2)
    counts = -1
    if (allocated(indices%dst)) counts(1) = size(indices%dst, kind=c_size_t)
    if (allocated(indices%src)) counts(2) = size(indices%src, kind=c_size_t)
    call set_count(indices, counts)
  end subroutine

  !> Indices that the GPU reads as they are, in stream order, so they count from 0. Each list has
  !> integers of 4 or 8 bytes, and is contiguous or one line of an array. `status`, one 4-byte
  !> integer in device or pinned memory, becomes 1 if an index is out of range.
  type(cbx_indices) function cbx_device_indices(dst, src, status) result(indices)
    type(cbx_array), intent(in), optional :: dst, src, status
    integer(c_size_t) :: counts(2)
    counts = -1
    if (present(dst)) then
      call take(dst, 'the dst index list', indices%raw%dst, indices%raw%dst_stride, counts(1))
      indices%raw%index_size = int(cbx_element_size(dst), c_int32_t)
    end if
    if (present(src)) then
      call take(src, 'the src index list', indices%raw%src, indices%raw%src_stride, counts(2))
      indices%raw%src_index_size = cbx_element_size(src)
    end if
    if (present(status)) then
      call check_word(status, 4, 'status', indices%problem)
      indices%raw%status = cbx_address(status)
    end if
    if (.not. allocated(indices%problem)) call set_count(indices, counts)
  contains
    subroutine take(list, name, address, stride, count)
      type(cbx_array), intent(in) :: list
      character(*), intent(in) :: name
      type(c_ptr), intent(out) :: address
      integer(c_ptrdiff_t), intent(inout) :: stride
      integer(c_size_t), intent(out) :: count
      type(c_view) :: view
      address = cbx_address(list)
      count = product(cbx_shape(list))
      call check_array(list, name, indices%problem)
      if (allocated(indices%problem)) return
      call fill_view(view, list)
      if (all(view%element_size /= [4, 8])) then
        indices%problem = name//' must hold integers of 4 or 8 bytes'
      else if (view%rank == 1) then
        stride = view%strides(1)
      else if (.not. is_dense(list)) then
        indices%problem = name//' is neither contiguous nor one line of an array'
      end if
    end subroutine
  end function

  !> A count is -1 for a side that is absent.
  subroutine set_count(indices, counts)
    type(cbx_indices), intent(inout) :: indices
    integer(c_size_t), intent(in) :: counts(2)
    indices%raw%count = maxval(counts)
    if (all(counts < 0)) then
      indices%problem = 'give indices for dst, for src or for both'
    else if (all(counts >= 0) .and. counts(1) /= counts(2)) then
      indices%problem = 'there are '//trim(text_of(counts(1)))//' indices for dst, and '// &
                        trim(text_of(counts(2)))//' for src'
    end if
  end subroutine

  subroutine check_word(array, bytes, name, problem)
    type(cbx_array), intent(in) :: array
    integer, intent(in) :: bytes
    character(*), intent(in) :: name
    character(:), allocatable, intent(inout) :: problem
    call check_array(array, name, problem)
    if (allocated(problem)) return
    if (cbx_element_size(array) /= bytes .or. bytes_of(array) /= bytes) &
      problem = name//' must be one integer of '//trim(text_of(bytes))//' bytes'
  end subroutine

  !> The caller's `indices` must be a target too.
  subroutine describe_indices(indices, raw, problem)
    type(cbx_indices), intent(in), target :: indices
    type(c_indices), intent(out) :: raw
    character(:), allocatable, intent(inout) :: problem
    if (allocated(indices%problem) .and. .not. allocated(problem)) problem = indices%problem
    raw = indices%raw
    raw%struct_size = c_sizeof(raw)
    if (allocated(problem) .or. raw%count == 0) return
    if (allocated(indices%dst)) raw%dst = c_loc(indices%dst)
    if (allocated(indices%src)) raw%src = c_loc(indices%src)
  end subroutine

  subroutine check_tensor(tensor, name, problem)
    type(cbx_array), intent(in) :: tensor
    character(*), intent(in) :: name
    character(:), allocatable, intent(inout) :: problem
    call check_array(tensor, name, problem)
    if (allocated(problem)) return
    if (size(cbx_shape(tensor)) == 0) problem = name//' is a scalar, and has no blocks'
  end subroutine

  !> Turns the view of a tensor's first block into that of the tensor. For the library, the first
  !> dimension numbers the blocks.
  subroutine add_block_axis(view, tensor)
    type(c_view), intent(inout) :: view
    type(cbx_array), intent(in) :: tensor
    associate (extents => cbx_shape(tensor))
      view%shape(:view%rank + 1) = [extents(size(extents)), view%shape(:view%rank)]
    end associate
    view%strides(:view%rank + 1) = [block_stride(tensor), view%strides(:view%rank)]
    view%rank = view%rank + 1
  end subroutine

  !> `tensors` gets the views of dst and src as two columns.
  subroutine describe_tensors(dst, src, pairs, tensors, problem)
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(pair_list), intent(out) :: pairs
    type(c_view), allocatable, intent(out) :: tensors(:, :)
    character(:), allocatable, intent(inout) :: problem
    type(cbx_array), pointer :: to, from
    integer :: n

    call list_pairs(dst, src, pairs, problem)
    if (allocated(problem)) return
    allocate (tensors(pairs%count, 2))
    call locate(pairs)
    do n = 1, size(tensors, 1)
      call pair_at(pairs, n, to, from)
      call check_tensor(to, 'dst', problem)
      call check_tensor(from, 'src', problem)
      if (.not. allocated(problem)) then
        call check_pair(first_block(to), first_block(from), problem)
        if (allocated(problem)) problem = 'in each block, '//problem
      end if
      if (allocated(problem)) then
        call name_item(n, size(tensors, 1), problem)
        return
      end if
      call fill_views(tensors(n, 1), tensors(n, 2), first_block(to), first_block(from))
      call add_block_axis(tensors(n, 1), to)
      call add_block_axis(tensors(n, 2), from)
    end do
  end subroutine

  !> Copies blocks in each pair of arrays. A block is one position along the last dimension.
  subroutine cbx_copy_indexed(dst, src, indices, stream, options, report, stat, errmsg)
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(cbx_indices), intent(in), target :: indices
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(out), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_view), allocatable :: tensors(:, :)
    type(pair_list) :: pairs
    type(c_indices) :: raw
    call describe_tensors(dst, src, pairs, tensors, problem)
    call describe_indices(indices, raw, problem)
    if (refused('cbx_copy_indexed', problem, stat, errmsg)) return
    call finish(lib%copy_indexed_views(tensors(:, 1), tensors(:, 2), pairs%count, raw, &
                                       promising(pairs, stream, options, report), &
                                       handle_of(stream)), stat, errmsg)
  end subroutine

  !> Says in words how cbx_copy_indexed would move the blocks, and copies nothing.
  subroutine cbx_copy_indexed_explain(dst, src, indices, text, stream, options, stat, errmsg)
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(cbx_indices), intent(in), target :: indices
    character(:), allocatable, intent(out) :: text
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_view), allocatable :: tensors(:, :)
    type(pair_list) :: pairs
    type(c_indices) :: raw
    type(explanation) :: it
    text = ''
    call describe_tensors(dst, src, pairs, tensors, problem)
    call describe_indices(indices, raw, problem)
    if (refused('cbx_copy_indexed_explain', problem, stat, errmsg)) return
    do while (must_ask(it, text, stat, errmsg))
      it%status = lib%copy_indexed_views_explain( &
                  tensors(:, 1), tensors(:, 2), pairs%count, raw, &
                  promising(pairs, stream, options), handle_of(stream), it%buffer, it%capacity, &
                  it%length)
    end do
  end subroutine

  subroutine describe_device_list(chunks, count, count_address, capacity, problem)
    type(cbx_array), intent(in) :: chunks
    type(cbx_array), intent(in), optional :: count
    type(c_ptr), intent(out) :: count_address
    integer(c_size_t), intent(out) :: capacity
    character(:), allocatable, intent(inout) :: problem
    type(cbx_chunk) :: one
    count_address = c_null_ptr
    capacity = bytes_of(chunks) / c_sizeof(one)
    call check_contiguous(chunks, 'chunks', problem)
    if (.not. allocated(problem) .and. cbx_element_size(chunks) /= c_sizeof(one)) &
      problem = 'the elements of chunks must be of type cbx_chunk'
    if (.not. present(count)) return
    call check_word(count, 8, 'count', problem)
    count_address = cbx_address(count)
  end subroutine

  !> Copies a list of cbx_chunks that the GPU reads in stream order: the first `count`, or all.
  subroutine cbx_copy_device_list(chunks, count, stream, options, report, stat, errmsg)
    type(cbx_array), intent(in) :: chunks
    type(cbx_array), intent(in), optional :: count
    type(cbx_stream), intent(in), optional :: stream
    type(cbx_options), intent(in), optional :: options
    type(cbx_report), intent(out), optional, target :: report
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: problem
    type(c_ptr) :: count_address
    integer(c_size_t) :: capacity
    call describe_device_list(chunks, count, count_address, capacity, problem)
    if (refused('cbx_copy_device_list', problem, stat, errmsg)) return
    call finish(lib%copy_device_list(cbx_address(chunks), count_address, capacity, &
                                     options_for(options, report), handle_of(stream)), stat, errmsg)
  end subroutine
end module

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

contains

  !> Block src(i) goes to block dst(i), counted from 1. A side that is absent is 1, 2, 3, ...
  type(cbx_indices) function cbx_host_indices(dst, src) result(indices)
    integer, intent(in), optional :: dst(:), src(:)
    integer(c_size_t) :: counts(2)
    counts = -1
    if (present(dst)) then
      allocate (indices%dst, source=dst - 1_c_int64_t)
      counts(1) = size(dst)
    end if
    if (present(src)) then
      allocate (indices%src, source=src - 1_c_int64_t)
      counts(2) = size(src)
    end if
    call set_count(indices, counts)
  end function

  !> Indices that the GPU reads as they are, in stream order, so they count from 0. `status`, one
  !> 4-byte integer in device or pinned memory, becomes 1 if an index is out of range.
  type(cbx_indices) function cbx_device_indices(dst, src, status) result(indices)
    type(cbx_array), intent(in), optional :: dst, src, status
    integer(c_size_t) :: counts(2), sizes(2)
    counts = -1
    sizes = -1
    if (present(dst)) call take(dst, 'the dst index list', indices%raw%dst, counts(1), sizes(1))
    if (present(src)) call take(src, 'the src index list', indices%raw%src, counts(2), sizes(2))
    if (present(status)) then
      call check_word(status, 4, 'status', indices%problem)
      indices%raw%status = cbx_address(status)
    end if
    if (allocated(indices%problem)) return
    indices%raw%index_size = int(maxval(sizes), c_int32_t)
    if (all(sizes >= 0) .and. sizes(1) /= sizes(2)) indices%problem = 'the indices differ in kind'
    call set_count(indices, counts)
  contains
    subroutine take(list, name, address, count, index_size)
      type(cbx_array), intent(in) :: list
      character(*), intent(in) :: name
      type(c_ptr), intent(out) :: address
      integer(c_size_t), intent(out) :: count, index_size
      call check_contiguous(list, name, indices%problem)
      address = cbx_address(list)
      count = product(cbx_shape(list))
      index_size = cbx_element_size(list)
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
    if (size(cbx_shape(tensor)) == 0) then
      problem = name//' is a scalar, and has no blocks'
    else if (block_stride(tensor) < 0) then
      problem = name//' runs backwards in its last dimension'
    else
      call check_contiguous(first_block(tensor), 'a block of '//name, problem)
    end if
  end subroutine

  integer(c_size_t) function block_count(tensor)
    type(cbx_array), intent(in) :: tensor
    associate (extents => cbx_shape(tensor))
      block_count = extents(size(extents))
    end associate
  end function

  subroutine describe_tensors(dst, src, pairs, tensors, problem)
    type(cbx_array), intent(in), target :: dst(..), src(..)
    type(pair_list), intent(out) :: pairs
    type(c_tensor_pair), allocatable, intent(out) :: tensors(:)
    character(:), allocatable, intent(inout) :: problem
    type(cbx_array), pointer :: to, from
    integer :: n

    call list_pairs(dst, src, pairs, problem)
    if (allocated(problem)) return
    allocate (tensors(pairs%count))
    call locate(pairs)
    do n = 1, size(tensors)
      call pair_at(pairs, n, to, from)
      call check_tensor(to, 'dst', problem)
      call check_tensor(from, 'src', problem)
      if (.not. allocated(problem)) then
        call check_pair(first_block(to), first_block(from), problem)
        if (allocated(problem)) problem = 'in each block, '//problem
      end if
      if (allocated(problem)) then
        call name_item(n, size(tensors), problem)
        return
      end if
      tensors(n) = c_tensor_pair(cbx_address(to), cbx_address(from), bytes_of(first_block(to)), &
                                 block_stride(to), block_stride(from), block_count(to), &
                                 block_count(from))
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
    type(c_tensor_pair), allocatable :: tensors(:)
    type(pair_list) :: pairs
    type(c_indices) :: raw
    call describe_tensors(dst, src, pairs, tensors, problem)
    call describe_indices(indices, raw, problem)
    if (refused('cbx_copy_indexed', problem, stat, errmsg)) return
    call finish(lib%copy_indexed(tensors, size(tensors, kind=c_size_t), raw, &
                                 promising(pairs, stream, options, report), handle_of(stream)), &
                stat, errmsg)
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
    type(c_tensor_pair), allocatable :: tensors(:)
    type(pair_list) :: pairs
    type(c_indices) :: raw
    type(explanation) :: it
    text = ''
    call describe_tensors(dst, src, pairs, tensors, problem)
    call describe_indices(indices, raw, problem)
    if (refused('cbx_copy_indexed_explain', problem, stat, errmsg)) return
    do while (must_ask(it, text, stat, errmsg))
      it%status = lib%copy_indexed_explain(tensors, size(tensors, kind=c_size_t), raw, &
                                           promising(pairs, stream, options), handle_of(stream), &
                                           it%buffer, it%capacity, it%length)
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

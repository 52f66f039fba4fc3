module bad_input
  use, intrinsic :: iso_c_binding, only: c_loc
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use cbx
  use checks
  implicit none
  private
  public :: test_bad_input

contains

  subroutine test_bad_input()
    type(cbx_array) :: device, unset, part
    type(cbx_report) :: report
    type(cbx_stream) :: legacy
    character(:), allocatable :: text
    character(8) :: short
    integer, target :: host(6)

    host = 0
    call put(device, counting(6))
    errmsg = 'untouched'
    stat = -1
    call cbx_upload(device, counting(6), stat=stat, errmsg=errmsg)
    call check(stat == CBX_OK .and. errmsg == 'untouched', 'success leaves errmsg alone')
    call cbx_upload(device, host(:5), stat=stat, errmsg=short)
    call check(short == 'cbx_copy', 'a message is cut to fit')

    call refuse(device, cbx_view(host(:5)), 'dst has shape [6], and src [5]')
    call refuse(cbx_wrap(cbx_address(device), 4, [1, 1], [2, 3]), &
                cbx_wrap(c_loc(host), 4, [1, 1], [3, 2]), 'dst has shape [2,3], and src [3,2]')
    call refuse(cbx_wrap(cbx_address(device), 4, [1, 1], [2, 2]), cbx_view(host), &
                'dst has shape [2,2], and src [6]')
    call refuse(unset, device, 'dst has not been allocated')
    call refuse(cbx_section(unset, [1], [1]), device, 'dst has not been allocated')
    call refuse(cbx_section(device, [0], [5]), device, 'outside the bounds')
    call refuse(device, cbx_section(device, [7], [2], [-1]), 'src is a section outside')
    call refuse(cbx_section(device, [1], [6], [0]), device, 'a step of 0 in dimension 1')
    call refuse(cbx_section(device, [1, 1], [6, 1]), device, 'for each dimension')
    call refuse(cbx_wrap(cbx_address(device), -40, [1], [6]), device, 'an element size of -40')
    call refuse(cbx_wrap(cbx_address(device), 4, counting(16), counting(16)), device, 'than 15')
    call cbx_upload(device, real(host), stat=stat, errmsg=errmsg)
    call check_refusal('differ in type')
    call cbx_upload(device, real(host, real64), stat=stat, errmsg=errmsg)
    call check_refusal('elements of 4 bytes, and src of 8')
    call assumed_size(host)
    call cbx_upload(cbx_section(device, [2], [1]), host(3:1), stat=stat)
    call check(stat == 0, 'an empty section is not an assumed-size array')
    call cbx_copy([device, device], [cbx_view(host)], stat=stat, errmsg=errmsg)
    call check_refusal('dst lists 2 arrays, and src 1')
    call cbx_copy([device, unset], [cbx_view(host), device], stat=stat, errmsg=errmsg)
    call check_refusal('item 2: dst has not')
    call cbx_copy_explain(cbx_view(host(::2)), device, text, stat=stat, errmsg=errmsg)
    call check_refusal('cbx_copy_explain: dst has shape [3], and src [6]')
    call cbx_put(device, host(:5), stat=stat, errmsg=errmsg)
    call check_refusal('cbx_put: dst has shape [6], and src [5]')
    call cbx_get(host(:5), device, stat=stat, errmsg=errmsg)
    call check_refusal('cbx_get: dst has shape [5], and src [6]')
    call cbx_put(cbx_section(device, [2], [1]), host(3:1), stat=stat)
    call check(stat == 0, 'an empty section can be put')

    call cbx_upload(device, host, options=cbx_options(order=99), stat=stat, errmsg=errmsg)
    call check_refusal('order')
    call cbx_upload(cbx_wrap(cbx_address(device), 4, [1], [2**22]), counting(2**22), &
                    report=report, stat=stat, errmsg=errmsg)
    call check_refusal('past its device allocation')
    call check(report%failed_chunk == 0, 'the report is written on failure')

    call cbx_alloc(device, host, stat=stat, errmsg=errmsg)
    call check_refusal('already allocated')
    call cbx_alloc(unset, 0, [1_int64, 1_int64], [2_int64**40, 2_int64**40], stat=stat, &
                   errmsg=errmsg)
    call check_refusal('larger than the address space')
    call cbx_alloc(unset, 0, [1_int64], [2_int64**55], stat=stat)
    call check(stat == CBX_ERROR_OUT_OF_MEMORY, 'running out of memory is reported')
    call cbx_alloc(unset, host, CBX_SPACE_PINNED, legacy, stat, errmsg)
    call check_refusal('only device memory')
    part = cbx_section(device, [1], [6])
    call cbx_free(part, stat=stat, errmsg=errmsg)
    call check_refusal('a view or a section')
    call cbx_free(device, legacy, stat, errmsg)
    call check_refusal('allocated in one')

    call check(holds(device, counting(6)), 'no refused call has changed anything')
    call cbx_free(device)
    call cbx_free(device, stat=stat, errmsg=errmsg)
    call check_refusal('has been freed')
    call memory_that_has_gone()
  contains
    subroutine assumed_size(array)
      integer, intent(in) :: array(*)
      call cbx_upload(device, array, stat=stat, errmsg=errmsg)
      call check_refusal('assumed-size')
      call cbx_put(device, array, stat=stat, errmsg=errmsg)
      call check_refusal('assumed-size')
    end subroutine
  end subroutine

  subroutine memory_that_has_gone()
    type(cbx_array) :: device, stale, local
    type(cbx_plan) :: plan
    type(cbx_mapping) :: up, down
    procedure(use_local), pointer :: not_inlined

    call put(device, counting(6))
    stale = device
    call cbx_free(device)
    call put(device, counting(6))
    call refuse(cbx_section(stale, [1], [6]), device, 'dst is in memory that has been freed')
    call cbx_free(stale, stat=stat, errmsg=errmsg)
    call check_refusal('has been freed')

    not_inlined => use_local
    if (command_argument_count() > 9) not_inlined => null()
    call not_inlined(device, local, plan, up, down)
    call refuse(device, local, 'src is a local variable or a temporary of a procedure that has')
    call cbx_plan_launch(plan, stat=stat, errmsg=errmsg)
    call check_refusal('the plan uses a local variable')
    call cbx_unmap(down, stat=stat, errmsg=errmsg)
    call check_refusal('the mapping uses a local variable')
    call cbx_mapping_update(up, CBX_MAP_TO, stat=stat, errmsg=errmsg)
    call check_refusal('the mapping uses a local variable')
    call cbx_unmap(up, stat=stat)
    call check(stat == CBX_OK, 'a variable that only went up may go before its mapping')
    call cbx_mapping_discard(down)
    call cbx_plan_destroy(plan)
    call cbx_free(device)
  end subroutine

  recursive subroutine use_local(device, view, plan, up, down)
    type(cbx_array), intent(in) :: device
    type(cbx_array), intent(out) :: view
    type(cbx_plan), intent(inout) :: plan
    type(cbx_mapping), intent(inout) :: up, down
    integer, target :: local(8192)
    view = cbx_view(local(:6))
    call cbx_plan_create(plan, view, device)
    call cbx_plan_launch(plan)
    call check(all(local(:6) == counting(6)), 'a plan may use a local variable while that lives')
    call cbx_map(up, [cbx_variable(view, CBX_MAP_TO)])
    call cbx_map(down, [cbx_variable(view, CBX_MAP_FROM)])
  end subroutine

  subroutine refuse(dst, src, words)
    type(cbx_array), intent(in) :: dst, src
    character(*), intent(in) :: words
    call cbx_copy(dst, src, stat=stat, errmsg=errmsg)
    call check_refusal(words)
  end subroutine
end module

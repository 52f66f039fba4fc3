module features
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int16, int32, int64
  use cbx
  use checks
  implicit none
  private
  public :: test_features, test_ring

contains

  subroutine test_features()
    call plans()
    call indexed()
    call index_columns()
    call fixed_indices()
    call device_lists()
    call mapping()
    call spaces()
    call settings()
  end subroutine

  subroutine plans()
    integer, target :: host(6)
    type(cbx_array) :: device
    type(cbx_plan) :: whole, strided
    type(cbx_report) :: report
    character(:), allocatable :: text

    call cbx_alloc(device, host)
    call cbx_plan_create(whole, device, cbx_view(host))
    call cbx_plan_create(strided, cbx_section(device, [1], [3]), cbx_view(host(6:1:-2)))
    host = counting(6)
    call cbx_plan_launch(whole, report=report)
    call check(holds(device, host) .and. report%routes /= 0, 'a plan moves the data of its launch')
    host = -host
    call cbx_plan_explain(strided, text)
    call check(holds(device, -host) .and. len(text) > 0, 'explaining a plan copies nothing')
    call cbx_plan_launch(strided)
    call check(holds(device, [-6, -4, -2, 4, 5, 6]), 'a plan may be strided')
    call cbx_plan_create(whole, device, cbx_view(host), stat=stat, errmsg=errmsg)
    call check_refusal('exists already')
    call cbx_plan_destroy(whole)
    call cbx_plan_destroy(strided)
    call cbx_plan_launch(whole, stat=stat, errmsg=errmsg)
    call check_refusal('has not been created')
    call cbx_free(device)
  end subroutine

  subroutine indexed()
    integer, target :: keys(2, 5), values(2, 5)
    type(cbx_array) :: pools(2), offsets, flag
    type(cbx_plan) :: plan
    integer :: back(2, 3), n
    character(:), allocatable :: text

    keys = reshape(counting(10), shape(keys))
    values = -keys
    back = 0
    do n = 1, 2
      call cbx_alloc(pools(n), back)
      call cbx_upload(pools(n), back)
    end do
    call cbx_copy_indexed(pools, [cbx_view(keys), cbx_view(values)], &
                          cbx_host_indices(dst=[3, 1], src=[1, 5]))
    call cbx_download(back, pools(2))
    call check(all([back] == -[9, 10, 0, 0, 1, 2]), 'host indices count from 1')

    call cbx_plan_create_indexed(plan, pools(1), cbx_view(keys(:, ::2)))
    call cbx_plan_launch(plan, indices=cbx_host_indices(src=[2, 3]))
    call cbx_plan_explain(plan, text, indices=cbx_host_indices(src=[1, 1, 1]))
    call check(len(text) > 0, 'an indexed plan is explained')
    call cbx_plan_explain(plan, text, stat=stat)
    call check(stat == CBX_ERROR_INVALID_ARGUMENT .and. text == '', 'but not without indices')
    call cbx_copy_indexed_explain(pools(1), cbx_view(keys), cbx_host_indices(src=[1, 1]), text)
    call check(len(text) > 0, 'an indexed copy is explained')
    call cbx_download(back, pools(1))
    call check(all([back] == [5, 6, 9, 10, 1, 2]), 'an indexed plan steps over blocks')
    call cbx_plan_launch(plan, indices=cbx_host_indices(src=[0]), stat=stat)
    call check(stat == CBX_ERROR_INVALID_ARGUMENT, 'block 0 is out of range')
    call cbx_plan_launch(plan, indices=cbx_host_indices([1], [1, 2]), stat=stat, errmsg=errmsg)
    call check_refusal('1 indices for dst, and 2 for src')
    call cbx_plan_destroy(plan)

    call put(offsets, [2, 0, 7])
    call put(flag, [0])
    call cbx_copy_indexed(pools(2), pools(1), cbx_device_indices(src=offsets, status=flag))
    call cbx_download(back, pools(2))
    call check(all([back] == [1, 2, 5, 6, -1, -2]), 'device indices count from 0')
    call check(holds(flag, [1]), 'and one that is out of range is flagged')

    call cbx_copy_indexed(pools(1), cbx_view(keys(2:1:-1, 5:1:-1)), cbx_host_indices(src=[1, 2, 5]))
    call cbx_download(back, pools(1))
    call check(all([back] == [10, 9, 8, 7, 2, 1]), 'blocks may be strided, and run backwards')
    call cbx_copy_indexed(pools(1), cbx_view(keys(:1, :)), cbx_host_indices([1]), stat=stat, &
                          errmsg=errmsg)
    call check_refusal('in each block, dst has shape [2], and src [1]')
    call cbx_free(offsets)
    call cbx_free(flag)
    call cbx_free(pools(1))
    call cbx_free(pools(2))
  end subroutine

  subroutine index_columns()
    integer, target :: host(5)
    integer(int32) :: narrow(2, 3)
    integer(int64) :: wide(2, 3)
    type(cbx_array) :: from, to, narrow_there, wide_there

    host = 10 * counting(5)
    call put(from, host)
    narrow = reshape([4, 1, 1, 2, 2, 0], shape(narrow))
    wide = reshape([1, 3, 2, 4, 3, 1], shape(wide))
    call cbx_alloc(to, host)
    call moves(cbx_host_indices(narrow(1, :), wide(2, :)), [40, 10, 0, 30, 0], 'narrow and wide')
    call moves(cbx_host_indices(wide(2, :), narrow(1, :)), [20, 0, 40, 10, 0], 'wide and narrow')
    call moves(cbx_host_indices(wide(1, :), wide(2, :)), [30, 40, 10, 0, 0], 'both wide')
    call moves(cbx_host_indices(src=wide(2, :)), [30, 40, 10, 0, 0], 'a wide src alone')
    call moves(cbx_host_indices(wide(2, :)), [30, 0, 10, 20, 0], 'a wide dst alone')

    call cbx_alloc(narrow_there, narrow)
    call cbx_alloc(wide_there, wide)
    call cbx_put(narrow_there, narrow)
    call cbx_put(wide_there, wide)
    associate (first => cbx_section(narrow_there, [1, 1], [1, 3]), &
               last => cbx_section(wide_there, [2, 3], [2, 1], step=[1, -1]))
      call moves(cbx_device_indices(first, last), [0, 50, 40, 0, 20], 'lines on the device')
      call moves(cbx_device_indices(last, first), [0, 50, 0, 30, 20], 'the other way round')
      call moves(cbx_device_indices(src=first), [50, 20, 30, 0, 0], 'a narrow src alone')
    end associate
    call cbx_copy_indexed(to, from, cbx_device_indices(cbx_section(wide_there, [1, 1], [2, 3], &
                                                                   step=[1, 2])), &
                          stat=stat, errmsg=errmsg)
    call check_refusal('the dst index list is neither contiguous nor one line of an array')
    call cbx_copy_indexed(to, from, cbx_device_indices(src=cbx_view([1_int16])), stat=stat, &
                          errmsg=errmsg)
    call check_refusal('the src index list must hold integers of 4 or 8 bytes')
    call cbx_free(from)
    call cbx_free(to)
    call cbx_free(narrow_there)
    call cbx_free(wide_there)
  contains
    subroutine moves(indices, expected, claim)
      type(cbx_indices), intent(in) :: indices
      integer, intent(in) :: expected(:)
      character(*), intent(in) :: claim
      call cbx_put(to, 0 * host)
      call cbx_copy_indexed(to, from, indices)
      call check(holds(to, expected), 'indices: '//claim)
    end subroutine
  end subroutine

  subroutine fixed_indices()
    integer, parameter :: cells = 1000
    integer, target :: ghosts(3)
    integer, allocatable :: border(:)
    type(cbx_array) :: field, halo, offsets
    type(cbx_plan) :: plan
    character(:), allocatable :: text

    call put(field, counting(cells))
    call cbx_alloc(halo, 0, [1], [cells / 2], space=CBX_SPACE_PINNED)
    border = mod(7 * counting(cells / 2), cells) + 1
    call cbx_plan_create_indexed(plan, halo, field, cbx_host_indices(src=border))
    call cbx_plan_launch(plan)
    call check(holds(halo, border), 'a plan gathers by its fixed indices')
    call cbx_put(field, -counting(cells))
    call cbx_plan_explain(plan, text)
    call check(len(text) > 0, 'it is explained')
    call check(holds(halo, border), 'which copies nothing')
    call cbx_plan_launch(plan)
    call check(holds(halo, -border), 'each launch moves the data of its time')
    call cbx_plan_launch(plan, indices=cbx_host_indices(src=[1]), stat=stat, errmsg=errmsg)
    call check_refusal('indices are fixed')
    call cbx_plan_destroy(plan)

    call cbx_plan_create_indexed(plan, field, cbx_view(ghosts), cbx_host_indices(dst=[9, 2, 5]))
    ghosts = [90, 20, 50]
    call cbx_plan_launch(plan)
    call check(holds(cbx_section(field, [1], [9]), [-1, 20, -3, -4, 50, -6, -7, -8, 90]), &
               'and scatters from pageable memory')
    call cbx_plan_destroy(plan)

    call put(offsets, [0, 0])
    call cbx_plan_create_indexed(plan, halo, field, cbx_device_indices(src=offsets))
    call cbx_put(offsets, [8, 1])
    call cbx_plan_launch(plan)
    call check(holds(cbx_section(halo, [1], [2]), [90, 20]), 'device indices are read at launch')
    call cbx_plan_destroy(plan)

    call cbx_plan_create_indexed(plan, halo, field, cbx_host_indices(src=[1, cells + 1]), &
                                 stat=stat, errmsg=errmsg)
    call check_refusal('out of range')
    call cbx_plan_create_indexed(plan, halo, field, cbx_host_indices([1], [1, 2]), stat=stat, &
                                 errmsg=errmsg)
    call check_refusal('1 indices for dst, and 2 for src')
    call cbx_free(field)
    call cbx_free(halo)
    call cbx_free(offsets)
  end subroutine

  subroutine device_lists()
    type(cbx_array) :: data, list, count
    type(cbx_chunk) :: chunks(2)
    type(cbx_plan) :: plan
    call put(data, counting(4))
    chunks = [cbx_chunk(element(1), element(4), 4), cbx_chunk(element(2), element(3), 4)]
    call cbx_alloc(list, chunks)
    call cbx_upload(list, chunks)
    call cbx_alloc(count, 0_int64)
    call cbx_upload(count, 1_int64)
    call cbx_copy_device_list(list, count)
    call check(holds(data, [4, 2, 3, 4]), 'a device list stops at its count')
    call cbx_plan_create_device_list(plan, list)
    call cbx_plan_launch(plan)
    call check(holds(data, [4, 3, 3, 4]), 'and without one is copied whole')
    call cbx_copy_device_list(data, stat=stat, errmsg=errmsg)
    call check_refusal('must be of type cbx_chunk')
    call cbx_plan_destroy(plan)
    call cbx_free(data)
    call cbx_free(list)
    call cbx_free(count)
  contains
    type(c_ptr) function element(n)
      integer, intent(in) :: n
      element = cbx_address(cbx_section(data, [n], [n]))
    end function
  end subroutine

  subroutine mapping()
    integer, target :: input(3), output(3), scalar
    integer(int64) :: entries(3)
    type(cbx_mapping) :: map
    type(cbx_report) :: report
    type(c_ptr) :: table

    input = [1, 2, 3]
    output = 0
    scalar = 42
    call cbx_map(map, [cbx_variable(cbx_view(input), CBX_MAP_TO), &
                       cbx_variable(cbx_view(output), CBX_MAP_FROM, alignment=256), &
                       cbx_variable(cbx_view(scalar), CBX_MAP_VALUE)], table, &
                 options=cbx_options(route=CBX_ROUTE_COALESCE), report=report)
    call check(report%transfers == 1, 'variables move together')
    call cbx_download(entries, cbx_wrap(table, 8, [1], [3]))
    call check(entries(2) == transfer(cbx_address(cbx_mapped(map, 2)), 0_int64), 'table: address')
    call check(mod(entries(2), 256_int64) == 0 .and. entries(3) == 42, 'table: alignment, value')
    call check(holds(cbx_mapped(map, 1), [1, 2, 3]), 'a variable is uploaded')
    call check(size(cbx_shape(cbx_mapped(map, 3))) == 0, 'a scalar stays one')
    input = [4, 5, 6]
    call cbx_mapping_update(map, CBX_MAP_TO, [1])
    call cbx_copy(cbx_mapped(map, 2), cbx_mapped(map, 1))
    call cbx_mapping_update(map, CBX_MAP_TO, [4], stat=stat, errmsg=errmsg)
    call check_refusal('from 1 to 3')
    call cbx_unmap(map)
    call check(all(output == [4, 5, 6]), 'an update goes up, and unmapping comes down')
    call cbx_download(output, cbx_mapped(map, 1), stat=stat, errmsg=errmsg)
    call check_refusal('has been freed')
    call cbx_unmap(map, stat=stat, errmsg=errmsg)
    call check_refusal('has ended')

    call cbx_map(map, [cbx_variable(cbx_view(input), CBX_MAP_TOFROM, CBX_POINTER_DEFERRED)])
    call cbx_upload(cbx_mapped(map, 1), [7, 8, 9])
    call cbx_mapping_update(map, CBX_MAP_FROM)
    call cbx_upload(cbx_mapped(map, 1), [0, 0, 0])
    call cbx_mapping_discard(map)
    call cbx_stream_sync()
    call check(all(input == [7, 8, 9]), 'an update comes down, and discarding does not')
    call cbx_map(map, [cbx_variable(cbx_view(output), CBX_MAP_TO), &
                       cbx_variable(cbx_view(input(::2)), CBX_MAP_TO)], stat=stat, errmsg=errmsg)
    call check_refusal('item 2: the variable is not contiguous')
    call cbx_map(map, [cbx_variable(cbx_view(input), 65536 + CBX_MAP_TO)], stat=stat, errmsg=errmsg)
    call check_refusal('kind')

    call cbx_map(map, [cbx_variable(cbx_view(scalar), CBX_MAP_TO), &
                       cbx_variable(cbx_wrap(c_loc(input), 4, [0, -5], [0, -3]), CBX_MAP_TO)])
    call check(all(cbx_lbound(cbx_mapped(map, 2)) == [0, -5]) .and. &
               all(cbx_ubound(cbx_mapped(map, 2)) == [0, -3]), 'a device copy keeps its bounds')
    call cbx_put(cbx_mapped(map, 1), 1.0, stat=stat, errmsg=errmsg)
    call check_refusal('differ in type')
    call cbx_unmap(map)
  end subroutine

  subroutine spaces()
    integer, allocatable, target :: host(:)
    type(cbx_array) :: device
    type(cbx_capabilities) :: capabilities
    integer :: space, number, access, on_host

    call cbx_device_count(number)
    call cbx_device_select(number - 1)
    call cbx_alloc(device, 0.0, [1], [4])
    call cbx_device_select(-1)
    call cbx_pointer_space(device, space, access)
    call check(space == CBX_SPACE_DEVICE .and. access == number - 1, 'allocates where selected')
    call cbx_can_use(number - 1, device, access)
    call check(access == CBX_ACCESS_NATIVE, 'a device can use its memory')
    call cbx_free(device)

    call cbx_device_current(number)
    call cbx_device_capabilities(number, capabilities)
    call check(capabilities%name(1) /= ' ' .and. all(capabilities%name /= c_null_char), 'a name')
    on_host = merge(CBX_ACCESS_NATIVE, CBX_ACCESS_NONE, capabilities%backend == CBX_BACKEND_HOST)
    call cbx_can_use_space(CBX_EXECUTOR_HOST, CBX_SPACE_DEVICE, 0, access)
    call check(access == on_host, 'only the host back end lets the host use device memory')

    allocate (host(4096), source=0)
    call cbx_host_register(cbx_view(host))
    call cbx_pointer_space(cbx_view(host(9:)), space)
    call check(space == CBX_SPACE_PINNED, 'registering pins')
    call cbx_host_unregister(cbx_view(host))
    call cbx_pointer_space(cbx_view(host), space)
    call check(space == CBX_SPACE_PAGEABLE, 'and can be undone')
  end subroutine

  subroutine settings()
    character(40), parameter :: padded = 'CBX_THREADS'
    character(:), allocatable :: value, help, name
    integer :: origin, n
    logical :: listed

    call cbx_setting_set(padded, '3  ')
    call cbx_setting_get(padded, value, origin, help)
    call check(value == '3' .and. origin == CBX_ORIGIN_CALL .and. len(help) > 9, 'sets a setting')
    call cbx_setting_set(padded)
    call cbx_setting_get(padded, value, origin)
    call check(origin /= CBX_ORIGIN_CALL, 'and takes it back')
    call cbx_setting_set('CBX_THREADS', 'many', stat, errmsg)
    call check_refusal('many')
    listed = .false.
    do n = 1, 1000
      call cbx_setting_name(n, name)
      if (name == '') exit
      listed = listed .or. name == 'CBX_LIBRARY'
    end do
    call check(listed .and. n < 1000, 'the settings are listed')
    call cbx_version(n)
    call check(n / 10000 == 1, 'the version is 1.x')
  end subroutine

  subroutine test_ring()
    type(cbx_ring) :: ring
    type(cbx_ring_result) :: result
    type(cbx_ring_info) :: info
    type(cbx_array) :: from, to, shorts
    integer, target :: payload(100), reply(100)
    integer(int16) :: filled(5)
    integer(int64) :: ticket
    integer :: n
    logical :: arrived

    call put(from, counting(300))
    call put(to, 0 * counting(300))
    call cbx_alloc(shorts, filled)
    call cbx_ring_create(ring, cbx_ring_options(capacity=4))
    call cbx_ring_poll(ring, result, arrived)
    call check(.not. arrived, 'a new ring has no result')
    call cbx_ring_wait(ring, result, timeout_us=100, stat=stat)
    call check(stat == CBX_ERROR_TIMEOUT, 'and waiting for one times out')

    payload = counting(100)
    reply = 0
    call cbx_ring_push_copy(ring, to, from, CBX_RING_NO_RESULT, threads=64)
    call cbx_ring_push_fill(ring, shorts, cbx_view(-300_int16), CBX_RING_NO_RESULT)
    call cbx_ring_push_echo(ring, cbx_view(payload), ticket=ticket)
    call cbx_ring_wait(ring, result, cbx_view(reply), 10000000)
    call check(ticket == 2 .and. result%ticket == 2 .and. result%outcome == CBX_RING_DONE, 'ticket')
    call check(result%size == 400 .and. all(reply == payload), 'a payload is echoed')
    call cbx_ring_drain(ring, 10000000)
    call cbx_ring_pause(ring)
    call cbx_download(filled, shorts)
    call check(holds(to, counting(300)) .and. all(filled == -300), 'the ring copies and fills')

    do n = 1, 5
      call cbx_ring_push_fill(ring, to, cbx_view(n), CBX_RING_NO_RESULT, timeout_us=0, &
                              stat=stat, errmsg=errmsg)
    end do
    call check_refusal('the ring is full', CBX_ERROR_NOT_READY)
    call cbx_ring_resume(ring)
    call cbx_ring_push_copy(ring, cbx_view(reply), cbx_section(from, [1], [100]), stat=stat, &
                            errmsg=errmsg)
    call check_refusal('dst is pageable')
    call cbx_ring_push_echo(ring, from, stat=stat, errmsg=errmsg)
    call check_refusal('the payload is on the device')
    call cbx_ring_push_fill(ring, to, cbx_view(1.0), stat=stat, errmsg=errmsg)
    call check_refusal('differ in type')
    call cbx_ring_stop(ring, 10000000)
    call cbx_ring_get_info(ring, info)
    call check(info%state == CBX_RING_STOPPED .and. info%completed == 7, 'stopping drains')
    call check(holds(to, 0 * counting(300) + 4), 'the last command that fitted has run')
    call cbx_ring_destroy(ring)
    call cbx_ring_drain(ring, stat=stat, errmsg=errmsg)
    call check_refusal('ring')
    call cbx_free(from)
    call cbx_free(to)
    call cbx_free(shorts)
  end subroutine
end module

module copies
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int8, int64, real64
  use cbx
  use checks
  implicit none
  private
  public :: test_copies

  ! 24 bytes, which is no multiple of the size of `wave`.
  type :: particle
    integer :: id
    complex(real64) :: wave
  end type

contains

  subroutine test_copies()
    call lists()
    call mixed_lists()
    call long_mixed_lists()
    call promises()
    call flat_buffers()
    call any_type()
    call highest_rank()
    call sections_stay_in_place()
    call components_stay_in_place()
    call random_sections()
    call wrapped_memory()
    call streams_and_events()
    call threads()
  end subroutine

  subroutine lists()
    integer, parameter :: count = 200
    integer, target :: host(7, count), back(7, count)
    type(cbx_array) :: device, parts(count)
    type(cbx_report) :: report
    type(cbx_counters) :: before, after
    character(:), allocatable :: text
    integer :: n

    host = reshape(counting(size(host)), shape(host))
    call cbx_alloc(device, 0, [1, 1], [8, count])
    parts = [(cbx_section(device, [1, n], [7, n]), n=1, count)]
    call cbx_counters_get(before)
    call cbx_copy(parts, [(cbx_view(host(:, n)), n=1, count)], report=report, &
                  options=cbx_options(route=CBX_ROUTE_COALESCE, fresh=cbx_address(device), &
                                      fresh_size=4 * 8 * count))
    call cbx_counters_get(after)
    call check(report%runs == 1 .and. report%coalesced_chunks == count, 'a list forms one run')
    call check(report%routes == ibset(0, CBX_ROUTE_COALESCE), 'the route is as asked')
    call check(after%calls == before%calls + 1, 'a list is one call')

    back = 0
    call cbx_copy_explain([(cbx_view(back(:, n)), n=1, count)], parts, text)
    call check(index(text, '200') > 0 .and. index(text, c_null_char) == 0, 'explains: '//text)
    call check(all(back == 0), 'explaining copies nothing')
    call cbx_copy([(cbx_view(back(:, n)), n=1, count)], parts)
    call check(all(back == host), 'a list comes back')
    call cbx_copy([(cbx_view(back(:, n)), n=1, 3)], parts(9:1:-4))
    call check(all(back(:, :3) == host(:, 9:1:-4)), 'a list may itself be a section')
    back = host
    call cbx_copy([cbx_chunk(c_loc(back), cbx_address(parts(3)), 8)])
    call check(all(back(1:3, 1) == [15, 16, 3]), 'raw chunks are copied')
    call cbx_copy(parts(:0), parts(:0))
    call cbx_free(device)
  end subroutine

  subroutine mixed_lists()
    integer, target :: host(4, 3)
    type(cbx_array) :: device
    type(cbx_counters) :: before, after
    character(:), allocatable :: text
    call put(device, counting(12))
    host = 0
    associate (dsts => [cbx_view(host(:, 1)), cbx_view(host(::2, 2)), cbx_view(host(:0, 3)), &
                        cbx_view(host(3:, 3))], &
               srcs => [cbx_section(device, [9], [12]), cbx_section(device, [1], [2]), &
                        cbx_section(device, [1], [0]), cbx_section(device, [5], [6])])
      call cbx_copy_explain(dsts, srcs, text)
      call check(len(text) > 0 .and. all(host == 0), 'explaining strided arrays copies nothing')
      call cbx_counters_get(before)
      call cbx_copy(dsts, srcs)
      call cbx_counters_get(after)
    end associate
    call check(all([host] == [9, 10, 11, 12, 1, 0, 2, 0, 0, 0, 5, 6]), 'a list may mix layouts')
    call check(after%calls == before%calls + 1, 'and is still one call')
    call cbx_free(device)
  end subroutine

  subroutine long_mixed_lists()
    integer, parameter :: count = 100
    integer, target :: host(3, count)
    integer :: back(2, count), expected(2, count), n, step
    type(cbx_array) :: device, dsts(count), srcs(count), kept
    type(cbx_report) :: report
    type(cbx_plan) :: plan

    host = reshape(counting(size(host)), shape(host))
    back = 0
    call cbx_alloc(device, back)
    call cbx_put(device, back)
    do n = 1, count
      step = merge(2, 1, mod(n, 30) == 0)
      dsts(n) = cbx_section(device, [1, n], [2, n])
      srcs(n) = cbx_view(host(:1 + step:step, n))
      expected(:, n) = host(:1 + step:step, n)
    end do
    do n = 60, 61
      kept = dsts(n)
      dsts(n) = cbx_wrap(c_null_ptr, storage_size(n) / 8, [1], [2])
      call cbx_copy(dsts, srcs, report=report, stat=stat, errmsg=errmsg)
      call check_refusal('dst is null')
      call check(report%failed_chunk == n - 1, 'the library names the item, strided or not')
      dsts(n) = kept
    end do
    call cbx_get(back, device)
    call check(all(back == 0), 'a refused list with strided items moves nothing')
    call cbx_copy(dsts, srcs)
    call cbx_get(back, device)
    call check(all(back == expected), 'a long list may have a few strided items')
    call cbx_plan_create(plan, dsts, srcs)
    host = -host
    call cbx_plan_launch(plan)
    call cbx_get(back, device)
    call check(all(back == -expected), 'and so may a plan')
    call cbx_plan_destroy(plan)
    call cbx_free(device)
  end subroutine

  subroutine promises()
    integer, target :: host(2)
    type(cbx_array) :: own(2), pinned(2), far(2), views(2), wrapped(2)
    type(cbx_stream) :: stream
    integer :: devices, n

    call cbx_device_count(devices)
    call cbx_stream_create(stream)
    do n = 1, 2
      call put(own(n), [n])
      call put(pinned(n), [n], CBX_SPACE_PINNED)
      call cbx_device_select(devices - 1)
      call put(far(n), [-n])
      call cbx_device_select(-1)
      views(n) = cbx_view(host(n:n))
      wrapped(n) = cbx_wrap(cbx_address(own(n)), storage_size(0) / 8, [1], [1])
    end do
    call check(promised(own, views, CBX_SPACE_DEVICE, 0), "cbx's own device memory is promised")
    call check(promised(pinned, own, CBX_SPACE_PINNED, CBX_SPACE_DEVICE), 'and its pinned memory')
    call check(promised([own(1), wrapped(2)], views, 0, 0), 'a wrapped address never is')
    call check(promised([own(1), pinned(2)], views, 0, 0), 'nor a side that mixes spaces')
    call check(promised(own, wrapped, CBX_SPACE_DEVICE, 0, stream), 'a stream settles the device')
    call check(promised(own, wrapped, 0, 0), 'a default stream may follow a wrapped address')
    if (devices > 1) then
      call check(promised(far, views, 0, 0, stream), "nor is another device's memory promised")
      call check(promised([own(1), far(2)], views, 0, 0, stream), "nor two devices' memory")
    end if
    call cbx_copy(own, far, stream, cbx_options(flags=CBX_FLAG_CHECK))
    call cbx_copy(views, own, stream, cbx_options(flags=CBX_FLAG_CHECK))
    call check(all(host == [-1, -2]), 'the library finds the promises true')
    do n = 1, 2
      call cbx_free(own(n))
      call cbx_free(pinned(n))
      call cbx_free(far(n))
    end do
    call cbx_stream_destroy(stream)
  end subroutine

  logical function promised(dst, src, dst_space, src_space, stream)
    use cbx__lists, only: describe, description, promising
    type(cbx_array), intent(in), target :: dst(:), src(:)
    integer, intent(in) :: dst_space, src_space
    type(cbx_stream), intent(in), optional :: stream
    character(:), allocatable :: problem
    type(description) :: copy
    type(cbx_options) :: chosen
    call describe(dst, src, copy, problem)
    chosen = promising(copy%pairs, stream)
    promised = chosen%dst_space == dst_space .and. chosen%src_space == src_space
    if (allocated(problem)) promised = .false.
  end function

  subroutine flat_buffers()
    integer, target :: field(3, 4, 5), back(3, 4, 5), buffer(50)
    type(cbx_array) :: device
    field = reshape(counting(size(field)), shape(field))
    buffer = 0
    call cbx_alloc(device, field)
    call cbx_put(device, field)
    call cbx_get(buffer(3:22), cbx_section(device, [2, 1, 5], [2, 4, 1], [1, 1, -1]))
    call check(all(buffer == [0, 0, field(2, :, 5:1:-1), 0 * counting(28)]), 'a face is packed')
    call cbx_put(cbx_section(device, [1, 1, 1], [1, 4, 5]), buffer(3:22))
    field(1, :, :) = field(2, :, 5:1:-1)
    call cbx_get(back, device)
    call check(all(back == field), 'and unpacked')
    call cbx_copy(cbx_view(buffer(47:25:-2)), cbx_section(device, [1, 1, 2], [3, 4, 2]))
    call check(all(buffer(47:25:-2) == [field(:, :, 2)]), 'the flat side may have a stride')
    call cbx_free(device)
  end subroutine

  subroutine any_type()
    type(cbx_array) :: device
    type(particle) :: particles(5), particles_back(3)
    character(5) :: words(3), words_back(3)
    character(:), allocatable :: sentence
    logical :: flag
    integer(int8) :: nothing(0, 3)
    integer :: n

    particles = [(particle(n, cmplx(n, -n, real64)), n=1, 5)]
    call cbx_alloc(device, particles_back)
    call cbx_upload(device, particles(5:1:-2))
    call cbx_download(particles_back, device)
    call check(all(particles_back%id == [5, 3, 1]), 'derived types are copied')
    call check(all(nint(aimag(particles_back%wave)) == [-5, -3, -1]), 'with all components')
    call cbx_free(device)

    words = ['alpha', 'gamma', 'delta']
    words_back = '-----'
    call cbx_alloc(device, 'ab', [1], [3])
    call cbx_upload(device, words(:) (2:3))
    call cbx_download(words_back(:) (4:5), device)
    call check(all(words_back == ['---lp', '---am', '---el']), 'substrings are copied')
    sentence = '..'
    call cbx_download(sentence, cbx_section(device, [2], [2]))
    call check(sentence == 'am', 'a string of deferred length is filled')
    call cbx_free(device)

    flag = .false.
    call cbx_alloc(device, flag)
    call cbx_upload(device, .true.)
    call cbx_download(flag, device)
    call check(flag .and. size(cbx_shape(device)) == 0, 'scalars are copied')
    call cbx_free(device)

    call cbx_alloc(device, nothing)
    call cbx_upload(device, nothing, stat=stat)
    call check(stat == CBX_OK .and. all(cbx_shape(device) == [0, 3]), 'empty arrays are fine')
    call cbx_free(device)
  end subroutine

  subroutine highest_rank()
    integer, allocatable, dimension(:, :, :, :, :, :, :, :, :, :, :, :, :, :, :) :: host, back
    type(cbx_array) :: device
    allocate (host(2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2))
    allocate (back, mold=host)
    host = reshape(counting(size(host)), shape(host))
    call cbx_alloc(device, host)
    call cbx_upload(device, host)
    call cbx_download(back, cbx_section(device, ubound(host), lbound(host), -lbound(host)))
    call check(all(back == size(host) + 1 - host), 'rank 15 is reversed in every dimension')
    call cbx_free(device)
  end subroutine

  ! A temporary would be copied back, and freed, before the stream filled it.
  subroutine sections_stay_in_place()
    integer, target :: source(4, 5, 6), host(4, 5, 6), expected(4, 5, 6)
    type(cbx_array) :: device
    type(cbx_stream) :: stream
    type(cbx_options), parameter :: later = cbx_options(order=CBX_ORDER_STREAM)

    call check(c_associated(cbx_address(cbx_view(host(2, :, :))), c_loc(host(2, 1, 1))), &
               "a view has the section's own address")
    source = reshape(counting(size(source)), shape(source))
    host = 0
    call cbx_stream_create(stream)
    call cbx_alloc(device, source(1, :, :))
    call cbx_upload(device, source(1, :, :), stream, later)
    call cbx_download(host(3, 5:1:-1, :), device, stream, later)
    call cbx_stream_sync(stream)
    expected = 0
    expected(3, 5:1:-1, :) = source(1, :, :)
    call check(all(host == expected), 'a section is filled in stream order, and nothing else')
    call cbx_free(device)
    call cbx_stream_destroy(stream)
  end subroutine

  subroutine components_stay_in_place()
    type(particle), target :: particles(6)
    complex(real64), pointer :: waves(:)
    type(cbx_array) :: device
    integer :: n

    particles = [(particle(n, 0), n=1, 6)]
    call cbx_alloc(device, particles%wave)
    call cbx_upload(device, [(cmplx(10 * n, 0, real64), n=1, 6)])
    call cbx_download(particles%wave, device, options=cbx_options(order=CBX_ORDER_STREAM))
    call cbx_stream_sync()
    call check(all(nint(real(particles%wave)) == 10 * counting(6)), 'components are filled')
    waves => particles(6:1:-1)%wave
    call cbx_copy(cbx_view(waves), device, options=cbx_options(order=CBX_ORDER_STREAM))
    call cbx_stream_sync()
    call check(all(nint(real(particles%wave)) == 70 - 10 * counting(6)), 'through a pointer too')
    call check(all(particles%id == counting(6)), 'and their neighbours are left alone')
    call cbx_free(device)
  end subroutine

  ! The compiler's own sections are the model.
  subroutine random_sections()
    integer, parameter :: lower(3) = [-3, 0, 5], upper(3) = [4, 4, 10]
    integer :: model(-3:4, 0:4, 5:10), back(-3:4, 0:4, 5:10), a(3), b(3), by(3), round, n
    integer(int64) :: state
    integer, allocatable :: part(:, :, :)
    type(cbx_array) :: device, section
    logical :: agreed

    state = 2024
    agreed = .true.
    model = 0
    call cbx_alloc(device, 0, lower, upper)
    call check(all(cbx_lbound(device) == lower .and. cbx_ubound(device) == upper), 'bounds hold')
    call cbx_upload(device, model)
    do round = 1, 100
      do n = 1, 3
        a(n) = lower(n) + below(upper(n) - lower(n) + 1)
        b(n) = lower(n) + below(upper(n) - lower(n) + 1)
        by(n) = sign(1 + below(3), b(n) - a(n))
        if (below(20) == 0) by(n) = -by(n)
      end do
      section = cbx_section(device, a, b, by)
      part = model(a(1):b(1):by(1), a(2):b(2):by(2), a(3):b(3):by(3))
      part = reshape(1000 * round + counting(size(part)), shape(part))
      model(a(1):b(1):by(1), a(2):b(2):by(2), a(3):b(3):by(3)) = part
      call cbx_upload(section, part)
      call cbx_download(back, device)
      agreed = agreed .and. all(back == model) .and. all(cbx_shape(section) == shape(part))
    end do
    call check(agreed .and. count(model /= 0) > size(model) / 2, "sections are Fortran's")
    call cbx_free(device)
  contains
    integer function below(limit)
      integer, intent(in) :: limit
      state = mod(state * 48271, 2147483647_int64)
      below = int(mod(state, int(limit, int64)))
    end function
  end subroutine

  subroutine wrapped_memory()
    type(cbx_array) :: device, wrapped
    call put(device, counting(12))
    wrapped = cbx_wrap(cbx_address(device), storage_size(0) / 8, [0, -1], [3, 1])
    call check(holds(cbx_section(wrapped, [2, -1], [2, 1]), [3, 7, 11]), 'wraps with bounds')
    call check(holds(cbx_section(cbx_section(device, [12], [1], [-1]), [2], [7], [3]), [11, 8]), &
               'a section of a section counts from 1')
    call check(holds(cbx_section(device, [9], [13], [3]), [9, 12]), 'upper need not be reached')
    wrapped = cbx_wrap(cbx_address(device), 4, [2_int64**40], [2_int64**40 + 11])
    call check(holds(cbx_section(wrapped, [2_int64**40 + 10], [2_int64**40 + 11]), [11, 12]), &
               'bounds have 64 bits')
    call cbx_free(device)
  end subroutine

  subroutine streams_and_events()
    type(cbx_stream) :: one, other, by_pointer, by_integer
    type(cbx_event) :: event
    type(cbx_array) :: device, pinned
    integer, pointer :: landed(:)
    integer :: number
    logical :: done

    call cbx_stream_create(one)
    call cbx_stream_create(other)
    by_pointer = cbx_stream(one%handle)
    by_integer = cbx_stream(transfer(one%handle, 0_c_intptr_t))
    call check(c_associated(by_integer%handle, one%handle), 'a stream passes as an integer')
    call cbx_warm_up(one)
    call cbx_event_create(event)
    call cbx_alloc(pinned, 0, [1], [50], CBX_SPACE_PINNED)
    call c_f_pointer(cbx_address(pinned), landed, cbx_shape(pinned))
    landed = 0
    call cbx_alloc(device, landed, stream=by_pointer)
    call cbx_upload(device, counting(50), by_integer)
    call cbx_event_record(event, one)
    call cbx_stream_wait_event(other, event)
    call cbx_copy(pinned, device, other)
    call cbx_free(device, other)
    call cbx_event_record(event, other)
    call cbx_event_query(event, done, stat)
    call check(stat == CBX_OK, 'a query that says no has not failed')
    call cbx_event_sync(event)
    call check(all(landed == counting(50)), 'an event orders two streams')
    call cbx_event_query(event, done)
    call check(done, 'the event is reached')
    call cbx_stream_query(one, done)
    call cbx_stream_device(one, number)
    call check(done .and. number == 0, 'the stream is idle, on device 0')
    call cbx_free(pinned)
    call cbx_event_destroy(event)
    call cbx_stream_destroy(one)
    call cbx_stream_destroy(other)
    call cbx_trim()
  end subroutine

  subroutine threads()
    logical :: right(64)
    integer :: n
    !$omp parallel do num_threads(4)
    do n = 1, size(right)
      right(n) = own_copy_and_error(n)
    end do
    call check(all(right), 'threads keep their own data and messages')
  end subroutine

  logical function own_copy_and_error(n)
    integer, intent(in) :: n
    type(cbx_array) :: device
    character(80) :: message, expected
    integer :: status
    call put(device, counting(n))
    call cbx_upload(device, counting(100), stat=status, errmsg=message)
    write (expected, '(a, i0, a)') 'cbx_copy: dst has shape [', n, '], and src [100]'
    own_copy_and_error = holds(device, counting(n))
    if (message /= expected) own_copy_and_error = .false.
    call cbx_free(device)
  end function
end module

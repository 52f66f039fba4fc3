!> The functions of the loaded library: lib%alloc is cbx_alloc.
module cbx__library
  use cbx__signatures
  implicit none
  private

  type :: functions
    procedure(cbx__no_argument), pointer, nopass :: version, trim
    procedure(cbx__by_handle), pointer, nopass :: free, host_unregister, stream_query, stream_sync
    procedure(cbx__by_handle), pointer, nopass :: stream_destroy, event_query, event_sync
    procedure(cbx__by_handle), pointer, nopass :: event_destroy, warm_up, plan_destroy, ring_destroy
    procedure(cbx__by_handle), pointer, nopass :: ring_resume
    procedure(cbx__by_two_handles), pointer, nopass :: event_record, stream_wait_event, free_async
    procedure(cbx__by_two_handles), pointer, nopass :: mapping_discard
    procedure(cbx__new_handle), pointer, nopass :: stream_create, event_create
    procedure(cbx__by_number), pointer, nopass :: device_select
    procedure(cbx__get_number), pointer, nopass :: device_count, device_current
    procedure(cbx__with_timeout), pointer, nopass :: ring_drain, ring_pause, ring_stop
    procedure(cbx__get_text), pointer, nopass :: last_error
    procedure(cbx__copy_bytes_ex), pointer, nopass :: copy_bytes_ex
    procedure(cbx__copy_explain), pointer, nopass :: copy_explain
    procedure(cbx__copy_mixed), pointer, nopass :: copy_mixed
    procedure(cbx__copy_strided_explain), pointer, nopass :: copy_strided_explain
    procedure(cbx__copy_indexed_views), pointer, nopass :: copy_indexed_views
    procedure(cbx__copy_indexed_views_explain), pointer, nopass :: copy_indexed_views_explain
    procedure(cbx__copy_device_list), pointer, nopass :: copy_device_list
    procedure(cbx__plan_create), pointer, nopass :: plan_create
    procedure(cbx__plan_create_strided), pointer, nopass :: plan_create_strided
    procedure(cbx__plan_create_indexed_views), pointer, nopass :: plan_create_indexed_views
    procedure(cbx__plan_create_device_list), pointer, nopass :: plan_create_device_list
    procedure(cbx__plan_launch), pointer, nopass :: plan_launch
    procedure(cbx__plan_launch_indexed), pointer, nopass :: plan_launch_indexed
    procedure(cbx__plan_explain), pointer, nopass :: plan_explain
    procedure(cbx__alloc), pointer, nopass :: alloc
    procedure(cbx__alloc_async), pointer, nopass :: alloc_async
    procedure(cbx__host_register), pointer, nopass :: host_register
    procedure(cbx__stream_device), pointer, nopass :: stream_device
    procedure(cbx__pointer_space), pointer, nopass :: pointer_space
    procedure(cbx__can_use), pointer, nopass :: can_use
    procedure(cbx__can_use_space), pointer, nopass :: can_use_space
    procedure(cbx__device_capabilities), pointer, nopass :: device_capabilities
    procedure(cbx__setting_set), pointer, nopass :: setting_set
    procedure(cbx__setting_get), pointer, nopass :: setting_get
    procedure(cbx__setting_name), pointer, nopass :: setting_name
    procedure(cbx__counters_get), pointer, nopass :: counters_get
    procedure(cbx__map), pointer, nopass :: map
    procedure(cbx__mapping_update), pointer, nopass :: mapping_update
    procedure(cbx__unmap), pointer, nopass :: unmap
    procedure(cbx__ring_create), pointer, nopass :: ring_create
    procedure(cbx__ring_push), pointer, nopass :: ring_push
    procedure(cbx__ring_poll), pointer, nopass :: ring_poll
    procedure(cbx__ring_wait), pointer, nopass :: ring_wait
    procedure(cbx__ring_get_info), pointer, nopass :: ring_get_info
  end type

  type(functions), public, protected :: lib

contains

  !> Called once, by loader.c.
  subroutine bind_functions() bind(C, name='cbx_fortran_bind')
    call c_f_procpointer(symbol('version'), lib%version)
    call c_f_procpointer(symbol('trim'), lib%trim)
    call c_f_procpointer(symbol('free'), lib%free)
    call c_f_procpointer(symbol('host_unregister'), lib%host_unregister)
    call c_f_procpointer(symbol('stream_query'), lib%stream_query)
    call c_f_procpointer(symbol('stream_sync'), lib%stream_sync)
    call c_f_procpointer(symbol('stream_destroy'), lib%stream_destroy)
    call c_f_procpointer(symbol('event_query'), lib%event_query)
    call c_f_procpointer(symbol('event_sync'), lib%event_sync)
    call c_f_procpointer(symbol('event_destroy'), lib%event_destroy)
    call c_f_procpointer(symbol('warm_up'), lib%warm_up)
    call c_f_procpointer(symbol('plan_destroy'), lib%plan_destroy)
    call c_f_procpointer(symbol('ring_destroy'), lib%ring_destroy)
    call c_f_procpointer(symbol('ring_resume'), lib%ring_resume)
    call c_f_procpointer(symbol('event_record'), lib%event_record)
    call c_f_procpointer(symbol('stream_wait_event'), lib%stream_wait_event)
    call c_f_procpointer(symbol('free_async'), lib%free_async)
    call c_f_procpointer(symbol('mapping_discard'), lib%mapping_discard)
    call c_f_procpointer(symbol('stream_create'), lib%stream_create)
    call c_f_procpointer(symbol('event_create'), lib%event_create)
    call c_f_procpointer(symbol('device_select'), lib%device_select)
    call c_f_procpointer(symbol('device_count'), lib%device_count)
    call c_f_procpointer(symbol('device_current'), lib%device_current)
    call c_f_procpointer(symbol('ring_drain'), lib%ring_drain)
    call c_f_procpointer(symbol('ring_pause'), lib%ring_pause)
    call c_f_procpointer(symbol('ring_stop'), lib%ring_stop)
    call c_f_procpointer(symbol('last_error'), lib%last_error)
    call c_f_procpointer(symbol('copy_bytes_ex'), lib%copy_bytes_ex)
    call c_f_procpointer(symbol('copy_explain'), lib%copy_explain)
    call c_f_procpointer(symbol('copy_mixed'), lib%copy_mixed)
    call c_f_procpointer(symbol('copy_strided_explain'), lib%copy_strided_explain)
    call c_f_procpointer(symbol('copy_indexed_views'), lib%copy_indexed_views)
    call c_f_procpointer(symbol('copy_indexed_views_explain'), lib%copy_indexed_views_explain)
    call c_f_procpointer(symbol('copy_device_list'), lib%copy_device_list)
    call c_f_procpointer(symbol('plan_create'), lib%plan_create)
    call c_f_procpointer(symbol('plan_create_strided'), lib%plan_create_strided)
    call c_f_procpointer(symbol('plan_create_indexed_views'), lib%plan_create_indexed_views)
    call c_f_procpointer(symbol('plan_create_device_list'), lib%plan_create_device_list)
    call c_f_procpointer(symbol('plan_launch'), lib%plan_launch)
    call c_f_procpointer(symbol('plan_launch_indexed'), lib%plan_launch_indexed)
    call c_f_procpointer(symbol('plan_explain'), lib%plan_explain)
    call c_f_procpointer(symbol('alloc'), lib%alloc)
    call c_f_procpointer(symbol('alloc_async'), lib%alloc_async)
    call c_f_procpointer(symbol('host_register'), lib%host_register)
    call c_f_procpointer(symbol('stream_device'), lib%stream_device)
    call c_f_procpointer(symbol('pointer_space'), lib%pointer_space)
    call c_f_procpointer(symbol('can_use'), lib%can_use)
    call c_f_procpointer(symbol('can_use_space'), lib%can_use_space)
    call c_f_procpointer(symbol('device_capabilities'), lib%device_capabilities)
    call c_f_procpointer(symbol('setting_set'), lib%setting_set)
    call c_f_procpointer(symbol('setting_get'), lib%setting_get)
    call c_f_procpointer(symbol('setting_name'), lib%setting_name)
    call c_f_procpointer(symbol('counters_get'), lib%counters_get)
    call c_f_procpointer(symbol('map'), lib%map)
    call c_f_procpointer(symbol('mapping_update'), lib%mapping_update)
    call c_f_procpointer(symbol('unmap'), lib%unmap)
    call c_f_procpointer(symbol('ring_create'), lib%ring_create)
    call c_f_procpointer(symbol('ring_push'), lib%ring_push)
    call c_f_procpointer(symbol('ring_poll'), lib%ring_poll)
    call c_f_procpointer(symbol('ring_wait'), lib%ring_wait)
    call c_f_procpointer(symbol('ring_get_info'), lib%ring_get_info)
  end subroutine

  type(c_funptr) function symbol(name)
    character(*), intent(in) :: name
    interface
      type(c_funptr) function find(name) bind(C, name='cbx_fortran_symbol')
        import
        character(kind=c_char), intent(in) :: name(*)
      end function
    end interface
    symbol = find('cbx_'//name//c_null_char)
  end function
end module

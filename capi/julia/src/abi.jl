# The constants, structs and signatures of cbx.h.
module ABI

const MAX_RANK = 15
const NEXT_VIEW = typemax(Csize_t)

# Each group is named after the prefix that its constants have in C.
const ERROR = (invalid_argument = 1, out_of_memory = 2, unsupported = 3, no_device = 4, driver = 5,
               partial = 6, not_ready = 7, timeout = 8, internal = 9)
const ORDER = (auto = 0, stream = 1, during_call = 2, any = 3)
const SPACE = (unknown = 0, pageable = 1, pinned = 2, device = 3, managed = 4)
const ROUTE = (auto = 0, async = 1, batch = 2, coalesce = 3, kernel = 4)
const FLAG = (check = 1, no_kernel = 2)
const BACKEND = (cuda = 1, host = 2)
const ORIGIN = (default = 0, environment = 1, call = 2)
const EXECUTOR = (host = -1,)
const ACCESS = (none = 0, remote = 1, native = 2)
const MAP = (to = 1, from = 2, tofrom = 3, alloc = 4, value = 5)
const POINTER = (host = 0, device = 1, deferred = 2)
const RING = (forever = -1, short = 24, echo = 1, copy = 2, fill = 3, independent = 1,
              no_result = 2, first_user_outcome = 256)
const RING_OUTCOME = (done = 0, unknown_opcode = 1, bad_payload = 2, result_too_long = 3,
                      cancelled = 4)
const RING_STATE = (running = 0, parked = 1, paused = 2, stopped = 3, failed = 4)

const Handle = Ptr{Cvoid}

struct Chunk
    dst::Handle
    src::Handle
    size::Csize_t
end

struct Report
    struct_size::UInt32
    routes::UInt32
    transfers::UInt64
    batch_calls::UInt64
    kernel_launches::UInt64
    runs::UInt64
    coalesced_chunks::UInt64
    staged_bytes::UInt64
    failed_chunk::UInt64
end

struct Options
    struct_size::UInt32
    order::UInt32
    dst_space::UInt32
    src_space::UInt32
    route::UInt32
    flags::UInt32
    fresh::Handle
    fresh_size::Csize_t
    report::Handle
end

struct View
    data::Handle
    element_size::Csize_t
    rank::Csize_t
    shape::NTuple{MAX_RANK,Csize_t}
    strides::NTuple{MAX_RANK,Cptrdiff_t}
end

struct TensorPair
    dst::Handle
    src::Handle
    block_size::Csize_t
    dst_stride::Csize_t
    src_stride::Csize_t
    dst_blocks::Csize_t
    src_blocks::Csize_t
end

struct Indices
    struct_size::UInt32
    index_size::UInt32
    dst::Handle
    src::Handle
    count::Csize_t
    status::Handle
    events::Handle
    event_count::Csize_t
    dst_stride::Cptrdiff_t
    src_stride::Cptrdiff_t
    src_index_size::Csize_t
end

struct Capabilities
    struct_size::UInt32
    backend::UInt32
    driver_version::UInt32
    routes::UInt32
    compute_capability::UInt32
    multiprocessors::UInt32
    numa_node::Int32
    reserved::UInt32
    memory_bytes::UInt64
    name::NTuple{128,UInt8}
    why_no_batch::NTuple{256,UInt8}
    why_no_kernel::NTuple{256,UInt8}
end

struct Setting
    struct_size::UInt32
    origin::UInt32
    per_device::UInt32
    reserved::UInt32
    name::Cstring
    default_value::Cstring
    help::Cstring
    value::NTuple{256,UInt8}
end

struct Counters
    struct_size::UInt32
    reserved::UInt32
    calls::UInt64
    failed_calls::UInt64
    chunks::UInt64
    bytes::UInt64
    transfers::UInt64
    batch_calls::UInt64
    kernel_launches::UInt64
    runs::UInt64
    coalesced_chunks::UInt64
    staged_bytes::UInt64
    staging_waits::UInt64
    staging_bytes::UInt64
    graph_bytes::UInt64
    scratch_bytes::UInt64
end

struct Variable
    ptr::Handle
    size::Csize_t
    alignment::UInt32
    kind::UInt16
    mode::UInt16
end

struct RingOptions
    struct_size::UInt32
    capacity::UInt32
    max_size::UInt32
    buffer_size::UInt32
    threads::UInt32
    reserved::UInt32
    idle_us::Int64
    launch::Handle
    user_data::Handle
end

struct RingFill
    dst::Handle
    pattern::UInt64
    size::Csize_t
end

struct RingCommand
    payload::Handle
    size::Csize_t
    opcode::UInt32
    flags::UInt32
    threads::UInt32
    result_capacity::UInt32
end

struct RingResult
    ticket::UInt64
    size::Csize_t
    opcode::UInt32
    outcome::UInt32
end

struct RingInfo
    struct_size::UInt32
    state::UInt32
    capacity::UInt32
    max_size::UInt32
    buffer_size::UInt32
    threads::UInt32
    idle_us::Int64
    pushed::UInt64
    completed::UInt64
    results_owed::UInt64
    silent_failures::UInt64
    launches::UInt64
end

const Status = Int32

# Name, result and arguments.
const FUNCTIONS = Any[
    (:version, UInt32, []),
    (:last_error, Cstring, []),
    (:copy_bytes_ex, Status, [Ptr{Chunk}, Csize_t, Ref{Options}, Handle]),
    (:copy_explain, Status,
     [Ptr{Chunk}, Csize_t, Ref{Options}, Handle, Ptr{UInt8}, Csize_t, Ref{Csize_t}]),
    (:copy_mixed, Status,
     [Ptr{Chunk}, Csize_t, Ptr{View}, Ptr{View}, Csize_t, Ref{Options}, Handle]),
    (:copy_strided_explain, Status,
     [Ptr{View}, Ptr{View}, Csize_t, Ref{Options}, Handle, Ptr{UInt8}, Csize_t, Ref{Csize_t}]),
    (:copy_indexed_views, Status,
     [Ptr{View}, Ptr{View}, Csize_t, Ref{Indices}, Ref{Options}, Handle]),
    (:copy_indexed_views_explain, Status,
     [Ptr{View}, Ptr{View}, Csize_t, Ref{Indices}, Ref{Options}, Handle,
      Ptr{UInt8}, Csize_t, Ref{Csize_t}]),
    (:copy_device_list, Status, [Handle, Handle, Csize_t, Ref{Options}, Handle]),
    (:plan_create, Status, [Ptr{Chunk}, Csize_t, Ref{Options}, Handle, Ref{Handle}]),
    (:plan_create_strided, Status,
     [Ptr{View}, Ptr{View}, Csize_t, Ref{Options}, Handle, Ref{Handle}]),
    (:plan_create_indexed_views, Status,
     [Ptr{View}, Ptr{View}, Csize_t, Ptr{Indices}, Ref{Options}, Handle, Ref{Handle}]),
    (:plan_create_device_list, Status,
     [Handle, Handle, Csize_t, Ref{Options}, Handle, Ref{Handle}]),
    (:plan_launch, Status, [Handle, Handle, Handle]),
    (:plan_launch_indexed, Status, [Handle, Ref{Indices}, Handle, Handle]),
    (:plan_explain, Status, [Handle, Ptr{Indices}, Handle, Ptr{UInt8}, Csize_t, Ref{Csize_t}]),
    (:plan_destroy, Status, [Handle]),
    (:alloc, Status, [Csize_t, UInt32, Ref{Handle}]),
    (:free, Status, [Handle]),
    (:alloc_async, Status, [Csize_t, Handle, Ref{Handle}]),
    (:free_async, Status, [Handle, Handle]),
    (:stream_create, Status, [Ref{Handle}]),
    (:stream_query, Status, [Handle]),
    (:stream_sync, Status, [Handle]),
    (:stream_destroy, Status, [Handle]),
    (:stream_device, Status, [Handle, Ref{Int32}]),
    (:stream_wait_event, Status, [Handle, Handle]),
    (:event_create, Status, [Ref{Handle}]),
    (:event_record, Status, [Handle, Handle]),
    (:event_query, Status, [Handle]),
    (:event_destroy, Status, [Handle]),
    (:warm_up, Status, [Handle]),
    (:trim, Status, []),
    (:device_count, Status, [Ref{Int32}]),
    (:device_select, Status, [Int32]),
    (:device_current, Status, [Ref{Int32}]),
    (:device_capabilities, Status, [Int32, Ref{Capabilities}]),
    (:setting_set, Status, [Cstring, Cstring]),
    (:setting_get, Status, [Cstring, Ref{Setting}]),
    (:setting_name, Cstring, [Csize_t]),
    (:counters_get, Status, [Ref{Counters}]),
    (:pointer_space, Status, [Handle, Ref{UInt32}, Ref{Int32}]),
    (:can_use, Status, [Int32, Handle, Ref{UInt32}]),
    (:can_use_space, Status, [Int32, UInt32, Int32, Ref{UInt32}]),
    (:map, Status,
     [Ptr{Variable}, Csize_t, Ref{Options}, Handle, Ptr{Handle}, Ptr{Handle}, Ref{Handle}]),
    (:mapping_update, Status, [Handle, UInt32, Ptr{Csize_t}, Csize_t, Ref{Options}, Handle]),
    (:unmap, Status, [Handle, Ref{Options}, Handle]),
    (:mapping_discard, Status, [Handle, Handle]),
    (:ring_create, Status, [Ref{RingOptions}, Ref{Handle}]),
    (:ring_destroy, Status, [Handle]),
    (:ring_push, Status, [Handle, Ref{RingCommand}, Csize_t, Int64, Ref{UInt64}]),
    (:ring_poll, Status, [Handle, Ref{RingResult}, Handle, Csize_t]),
    (:ring_drain, Status, [Handle, Int64]),
    (:ring_pause, Status, [Handle, Int64]),
    (:ring_resume, Status, [Handle]),
    (:ring_stop, Status, [Handle, Int64]),
    (:ring_get_info, Status, [Handle, Ref{RingInfo}]),
]

end

using .ABI: Handle

function code_of(group::NamedTuple, name::Symbol, what::String)
    haskey(group, name) && return group[name]
    throw(ArgumentError("$what is :$name; choose from :$(join(keys(group), ", :"))"))
end

# A later library may know more than this package does.
function name_of(@nospecialize(group::NamedTuple), code::Integer)
    for name in keys(group)
        getfield(group, name) == code && return name
    end
    return :unknown
end

route_names(bits) = Symbol[name for (name, code) in pairs(ABI.ROUTE) if bits >> code & 1 == 1]

function text_of(letters::NTuple{N,UInt8}) where {N}
    held = Ref(letters)
    return GC.@preserve held unsafe_string(Ptr{UInt8}(pointer_from_objref(held)))
end

# A struct for the library to fill: zeros, after its size.
function output(::Type{T}) where {T}
    held = Ref{T}()
    GC.@preserve held begin
        words = Ptr{UInt32}(pointer_from_objref(held))
        for n in 1:sizeof(T)÷4
            unsafe_store!(words, n == 1 ? sizeof(T) : 0, n)
        end
    end
    return held
end

function numbers_of(@nospecialize(raw), skipped::Int)
    names = fieldnames(typeof(raw))[skipped+1:end]
    return NamedTuple{names}(Tuple(Int[getfield(raw, name) for name in names]))
end

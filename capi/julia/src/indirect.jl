# Copies that are steered by indices, or by a list on the device.

"""
    CBX.Indices(; dst, src)

Which blocks an indexed copy moves: block `src[i]` goes to block `dst[i]`, counted from 1. A side
that is left out is 1, 2, 3, ...
"""
struct Indices
    dst::Any
    src::Any
    status::Any

    function Indices(dst, src, status)
        dst === src === nothing && refuse(0, "give indices for dst, for src or for both")
        if dst !== nothing && src !== nothing
            length(dst) == length(src) ||
                mismatch(0, length(dst), " indices for dst, and ", length(src), " for src")
        end
        return new(dst, src, status)
    end
end

function Indices(; dst = nothing, src = nothing)
    from_zero(list) = list === nothing ? nothing : Int64[index - 1 for index in list]
    return Indices(from_zero(dst), from_zero(src), nothing)
end

"""
    CBX.device_indices(; dst, src, status) -> CBX.Indices

Indices of `Int32` or `Int64` that the GPU reads as they are, in stream order, so they count from 0.
Each list is contiguous, or one line of an array. `status`, one `UInt32` in device or pinned memory,
becomes 1 if an index is out of range.
"""
function device_indices(; dst = nothing, src = nothing, status = nothing)
    for list in (dst, src)
        list === nothing && continue
        check_array(list, "a list of indices")
        is_dense(list) || index_stride(list) != 0 ||
            refuse(0, "a list of indices is neither contiguous nor one line of an array")
        eltype(list) in (Int32, Int64) || refuse(0, "indices must be of Int32 or Int64")
    end
    check_word(status, 4, "status")
    return Indices(dst, src, status)
end

function check_word(word, bytes::Int, name::String)
    word === nothing && return
    check_dense(word, name)
    eltype(word) <: Integer && element_size(word) == bytes && length(word) == 1 ||
        refuse(0, "$name must be one integer of $bytes bytes")
    return
end

arrays_of(indices::Indices) = Any[indices.dst, indices.src, indices.status]

# For the library, 0 means that there are no gaps.
function index_stride(list)
    list !== nothing && long_dimensions(size(list)) == 1 || return 0
    return byte_strides(list)[findfirst(!=(1), size(list))]
end

function raw_indices(it::Indices)
    list = it.dst === nothing ? it.src : it.dst
    return ABI.Indices(sizeof(ABI.Indices), element_size(list), handle_at(it.dst),
                       handle_at(it.src), length(list), handle_at(it.status), C_NULL, 0,
                       index_stride(it.dst), index_stride(it.src),
                       it.src === nothing ? 0 : element_size(it.src))
end

# For a pointer that may be null.
raw_indices_or_null(it::Union{Indices,Nothing}) = it === nothing ? C_NULL : [raw_indices(it)]

block_shape(tensor) = Base.front(size(tensor))

function check_tensors(dst, src, item::Int)
    check_types(dst, src, item)
    ndims(dst) > 0 || refuse(item, "dst is a scalar, and has no blocks")
    ndims(src) > 0 || refuse(item, "src is a scalar, and has no blocks")
    conform(block_shape(dst), block_shape(src)) ||
        mismatch(item, "dst has blocks of size ", block_shape(dst), ", and src of ",
                 block_shape(src))
    return
end

struct Tensors <: Job
    lists::Lists
    indices::Union{Indices,Nothing}
end

tensors_of(dst, src, indices) = Tensors(checked_lists(check_tensors, dst, src), indices)

function stream_of(job::Tensors, stream)
    used = @invoke stream_of(job::Job, stream)
    return job.indices === nothing ? used : stream_among(used, arrays_of(job.indices))
end

arrays_of(job::Tensors) =
    Any[job.lists.dsts; job.lists.srcs; job.indices === nothing ? Any[] : arrays_of(job.indices)]

function store_pair!(::Tensors, to::Ptr{ABI.View}, from::Ptr{ABI.View}, dst, src)
    store_tensor!(to, dst, block_shape(src))
    store_tensor!(from, src, block_shape(dst))
end

# For the library, the first dimension numbers the blocks.
function store_tensor!(view::Ptr{ABI.View}, tensor, other::Dims)
    steps = byte_strides(tensor)
    extents, strides = folded(block_shape(tensor), Base.front(steps), other)
    store_view!(view, handle_at(tensor), element_size(tensor), (last(size(tensor)), extents...),
                (last(steps), strides...), 1)
end

function run_job(job::Tensors, options::ABI.Options, stream::Handle)
    return with_views(job) do dsts, srcs, count
        cbx_copy_indexed_views(dsts, srcs, count, raw_indices(job.indices), options, stream)
    end
end

function ask_about(job::Tensors, options::ABI.Options, stream::Handle, answer...)
    return with_views(job) do dsts, srcs, count
        cbx_copy_indexed_views_explain(dsts, srcs, count, raw_indices(job.indices), options, stream,
                                       answer...)
    end
end

explain(dst, src, indices::Indices; stream = nothing, options...) =
    explain_job(tensors_of(dst, src, indices), stream, Options(; options...))

"""
    CBX.copy_indexed!(dst, src, indices::CBX.Indices; stream, options...) -> CBX.Report

Copies blocks between two arrays, or in each pair from two lists. A block is one position along the
last dimension. Otherwise as `CBX.copy!`.
"""
copy_indexed!(dst, src, indices::Indices; stream = nothing, options...) =
    submit(tensors_of(dst, src, indices), stream, Options(; options...))

"""
    CBX.Chunk(dst::Ptr, src::Ptr, bytes)

An element of a list for `CBX.unsafe_copy_device_list!`.
"""
const Chunk = ABI.Chunk

struct DeviceList <: Job
    chunks::Any
    count::Any

    function DeviceList(chunks, count)
        check_dense(chunks, "chunks")
        eltype(chunks) == Chunk || refuse(0, "the elements of chunks must be of type CBX.Chunk")
        check_word(count, 8, "count")
        return new(chunks, count)
    end
end

sides(::DeviceList) = (Side(), Side())
arrays_of(job::DeviceList) = Any[job.chunks, job.count]
stream_of(job::DeviceList, stream) = stream_among(stream, arrays_of(job))

function run_job(job::DeviceList, options::ABI.Options, stream::Handle)
    return cbx_copy_device_list(handle_at(job.chunks), handle_at(job.count), length(job.chunks),
                                options, stream)
end

"""
    CBX.unsafe_copy_device_list!(chunks; count, stream, options...) -> CBX.Report

Copies a list of `CBX.Chunk`s that the GPU reads in stream order: all, or as many as the one
`UInt64` in `count` says. The chunks' pointers are not checked, and their memory is not rooted.
"""
unsafe_copy_device_list!(chunks; count = nothing, stream = nothing, options...) =
    submit(DeviceList(chunks, count), stream, Options(; options...))

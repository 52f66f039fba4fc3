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
            eltype(dst) == eltype(src) || refuse(0, "the indices differ in type")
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
`status`, one `UInt32` in device or pinned memory, becomes 1 if an index is out of range.
"""
function device_indices(; dst = nothing, src = nothing, status = nothing)
    for list in (dst, src)
        list === nothing && continue
        check_dense(list, "a list of indices")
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

function raw_indices(it::Indices)
    list = it.dst === nothing ? it.src : it.dst
    return ABI.Indices(sizeof(ABI.Indices), element_size(list), handle_at(it.dst),
                       handle_at(it.src), length(list), handle_at(it.status),
                       handle_at(nothing), 0, 0, 0, 0)
end

block_shape(tensor) = Base.front(size(tensor))
block_size(tensor) = element_size(tensor) * prod(block_shape(tensor))
block_stride(tensor) = last(size(tensor)) <= 1 ? block_size(tensor) : last(byte_strides(tensor))

function check_tensors(dst, src, item::Int)
    check_types(dst, src, item)
    for (name, tensor) in ("dst" => dst, "src" => src)
        ndims(tensor) > 0 || refuse(item, "$name is a scalar, and has no blocks")
        block_stride(tensor) >= 0 || refuse(item, "$name runs backwards in its last dimension")
        is_dense(block_shape(tensor), byte_strides(tensor), element_size(tensor)) ||
            refuse(item, "a block of $name is not contiguous")
    end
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

function tensor_pairs((; dsts, srcs)::Lists)
    return ABI.TensorPair[ABI.TensorPair(handle_at(dst), handle_at(src), block_size(dst),
                                         block_stride(dst), block_stride(src), last(size(dst)),
                                         last(size(src))) for (dst, src) in zip(dsts, srcs)]
end

function run_job(job::Tensors, options::ABI.Options, stream::Handle)
    pairs = tensor_pairs(job.lists)::Vector{ABI.TensorPair}
    return cbx_copy_indexed(pairs, length(pairs), raw_indices(job.indices), options, stream)
end

function ask_about(job::Tensors, options::ABI.Options, stream::Handle, answer...)
    pairs = tensor_pairs(job.lists)::Vector{ABI.TensorPair}
    return cbx_copy_indexed_explain(pairs, length(pairs), raw_indices(job.indices), options, stream,
                                    answer...)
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

# Lists of arrays: checking them, and describing them to the library.

# What the arrays on one side of a list have in common. Empty arrays do not count.
mutable struct Side
    items::Int
    bytes::Int
    ordinary::Int   # how many are in memory that the package takes to be pageable
    space::Int      # known only if all are in one space that the package allocated, on one device
    device::Int
    dense::Bool
    foreign::Any    # a storage that another package orders in its own streams, or nothing
end

Side() = Side(0, 0, 0, ABI.SPACE.unknown, NO_DEVICE, true, nothing)

@inline function note!(side::Side, array)
    owner, bytes = storage(array), bytes_of(array)
    is_foreign(owner) && (side.foreign = owner)
    bytes == 0 && return
    space, device = owner isa OwnArray ? (owner.block.space, owner.block.device) :
                    (ABI.SPACE.unknown, NO_DEVICE)
    agrees = side.items == 0 || side.space == space && side.device == device
    side.space, side.device = agrees ? space : ABI.SPACE.unknown, device
    side.items += 1
    side.bytes += bytes
    side.ordinary += is_pageable(owner)
    side.dense = side.dense && is_dense(array)
    return
end

# A promise spares the library a question to the driver for each allocation, and its bounds check
# with it; `check_array` has made that. The library's quickest way with one chunk takes no options.
function promise(side::Side, stream::Handle)
    side.items > 1 || return ABI.SPACE.unknown
    side.space == ABI.SPACE.pinned && return side.space
    is_own = side.space == ABI.SPACE.device &&
             side.device == result_of(cbx_stream_device, Int32, stream)
    return is_own ? side.space : ABI.SPACE.unknown
end

is_list(given) =
    given isa Union{Tuple,NamedTuple} || given isa AbstractArray && !isbitstype(eltype(given))

# New vectors, since the caller may change its own while the copy is in flight.
function as_vectors(dst, src)
    is_list(dst) || is_list(src) || return [dst], [src]
    is_list(dst) && is_list(src) || refuse(0, "give two arrays of plain data, or two lists of them")
    length(dst) == length(src) ||
        mismatch(0, "dst lists ", length(dst), " arrays, and src ", length(src))
    dst isa AbstractArray && src isa AbstractArray && !conform(size(dst), size(src)) &&
        mismatch(0, "dst is a list of size ", size(dst), ", and src ", size(src))
    return vec(collect(dst)), vec(collect(src))
end

function as_vectors(dst::NamedTuple, src::NamedTuple)
    issetequal(keys(dst), keys(src)) ||
        refuse(0, "dst has the names ", keys(dst), ", and src ", keys(src))
    return collect(dst), collect(src[keys(dst)])
end

# Each kind of copy says which arrays it touches, and how it is run, planned and explained.
abstract type Job end

struct Lists{D,S}
    dsts::Vector{D}
    srcs::Vector{S}
    to::Side
    from::Side
end

# One call for each item, so that a list of mixed types pays for one dispatch.
@inline function take_item!(check_item::F, to::Side, from::Side, dst, src, item::Int) where {F}
    check_item(dst, src, item)
    note!(to, dst)
    note!(from, src)
end

function checked_lists(check_item::F, dst, src) where {F}
    lists = Lists(as_vectors(dst, src)..., Side(), Side())
    take_items!(check_item, lists, is_list(dst))
    return lists
end

function take_items!(check_item::F, (; dsts, srcs, to, from)::Lists, numbered::Bool) where {F}
    for n in eachindex(dsts, srcs)
        take_item!(check_item, to, from, dsts[n], srcs[n], numbered ? n : 0)
    end
end

struct Pairs <: Job
    lists::Lists
end

pairs_of(dst, src) = Pairs(checked_lists(check_pair, dst, src))

sides(job::Job) = (job.lists.to, job.lists.from)
arrays_of(job::Job) = Any[job.lists.dsts; job.lists.srcs]
stream_of(job::Job, stream) = foldl((used, side) -> stream_for(side.foreign, used), sides(job);
                                    init = stream)

# Calls `f(chunks, C_NULL, count)` if every array is contiguous, else `f(dsts, srcs, count)` with
# views. The memory is not the collector's, which would hand out untouched pages at each call.
function with_description(f::F, job::Pairs) where {F}
    count, dense = length(job.lists.dsts)::Int, all(side -> side.dense, sides(job))
    memory = Libc.malloc(1 + count * (dense ? sizeof(ABI.Chunk) : 2 * sizeof(ABI.View)))
    memory == C_NULL && throw(OutOfMemoryError())
    try
        second = dense ? C_NULL : memory + count * sizeof(ABI.View)
        dense ? store_chunks!(Ptr{ABI.Chunk}(memory), job.lists) :
        store_views!(Ptr{ABI.View}(memory), Ptr{ABI.View}(second), job.lists)
        return f(memory, second, count)
    finally
        Libc.free(memory)
    end
end

function store_chunks!(chunks::Ptr{ABI.Chunk}, (; dsts, srcs)::Lists)
    for n in eachindex(dsts, srcs)
        unsafe_store!(chunks, chunk_of(dsts[n], srcs[n])::ABI.Chunk, n)
    end
end

function store_views!(to::Ptr{ABI.View}, from::Ptr{ABI.View}, (; dsts, srcs)::Lists)
    for n in eachindex(dsts, srcs)
        skipped = (n - 1) * sizeof(ABI.View)
        store_pair!(to + skipped, from + skipped, dsts[n], srcs[n])
    end
end

# A contiguous pair goes as one large element, which leaves the rest of each view untouched.
@inline function store_pair!(to::Ptr{ABI.View}, from::Ptr{ABI.View}, dst, src)
    if is_dense(dst) && is_dense(src)
        store_view!(to, handle_at(dst), bytes_of(dst), (), ())
        store_view!(from, handle_at(src), bytes_of(src), (), ())
    else
        store_view!(to, dst, size(src))
        store_view!(from, src, size(dst))
    end
end

# A flat array takes the size of the other, in column-major order.
function store_view!(view::Ptr{ABI.View}, array, other::Dims)
    extents, strides = size(array), byte_strides(array)
    if long_dimensions(extents) == 1 && long_dimensions(other) > 1
        step = strides[findfirst(!=(1), extents)]
        store_view!(view, handle_at(array), element_size(array), other,
                    Base.size_to_strides(step, other...))
    else
        store_view!(view, handle_at(array), element_size(array), extents, strides)
    end
end

# Leaves out dimensions of extent 1.
@inline function store_view!(view::Ptr{ABI.View}, data::Handle, element_size::Int, extents::Dims,
                             strides::Dims)
    field(index) = Ptr{Int}(view) + fieldoffset(ABI.View, index)
    rank = 0
    for (extent, stride) in zip(extents, strides)
        extent == 1 && continue
        rank += 1
        unsafe_store!(field(4), extent, rank)
        unsafe_store!(field(5), stride, rank)
    end
    unsafe_store!(Ptr{Tuple{Handle,Int,Int}}(view), (data, element_size, rank))
    return
end

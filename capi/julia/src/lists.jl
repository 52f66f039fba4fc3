# Lists of arrays: checking them, and describing them to the library.

# What the arrays on one side of a list have in common. Empty arrays do not count.
mutable struct Side
    items::Int
    bytes::Int
    ordinary::Int   # how many are in memory that the package takes to be pageable
    space::Int      # known only if all are in one space that the package allocated, on one device
    device::Int
    strided::Int    # how many are not contiguous
    foreign::Any    # a storage that another package orders in its own streams, or nothing
end

Side() = Side(0, 0, 0, ABI.SPACE.unknown, NO_DEVICE, 0, nothing)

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
    side.strided += !is_dense(array)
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

# Calls `f(dst, src, position)` for each pair. A list of mixed types pays for a dispatch only where
# the types change, so that one view among Arrays does not slow them.
function for_pairs(f::F, (; dsts, srcs)::Lists) where {F}
    n = 1
    while n <= length(dsts)
        n = for_like_pairs(f, dsts, srcs, n, dsts[n], srcs[n])::Int
    end
end

# Returns the position of the first pair that has other types.
function for_like_pairs(f::F, dsts::Vector, srcs::Vector, first::Int, ::D, ::S) where {F,D,S}
    for n in first:length(dsts)
        dst, src = dsts[n], srcs[n]
        n == first || dst isa D && src isa S || return n
        @inline f(dst::D, src::S, n)
    end
    return length(dsts) + 1
end

function checked_lists(check_item::F, dst, src) where {F}
    to, from, numbered = Side(), Side(), is_list(dst)::Bool
    lists = Lists(as_vectors(dst, src)..., to, from)
    for_pairs(lists) do one_dst, one_src, n
        @inline check_item(one_dst, one_src, numbered ? n : 0)
        note!(to, one_dst)
        note!(from, one_src)
    end
    return lists
end

struct Pairs <: Job
    lists::Lists
end

pairs_of(dst, src) = Pairs(checked_lists(check_pair, dst, src))

sides(job::Job) = (job.lists.to, job.lists.from)
arrays_of(job::Job) = Any[job.lists.dsts; job.lists.srcs]
stream_of(job::Job, stream) = foldl((used, side) -> stream_for(side.foreign, used), sides(job);
                                    init = stream)

# The memory is not the collector's, which would hand out untouched pages at each call.
function with_memory(f::F, bytes::Int) where {F}
    memory = Libc.malloc(1 + bytes)
    memory == C_NULL && throw(OutOfMemoryError())
    try
        return f(memory)
    finally
        Libc.free(memory)
    end
end

has_strided_items(job::Pairs) = any(side -> side.strided > 0, sides(job))

# Calls `f(chunks, count, dsts, srcs, view_count)` with the lists that cbx_copy_mixed takes.
function with_chunks(f::F, job::Pairs) where {F}
    count = length(job.lists.dsts)::Int
    most_views = min(count, sum(side -> side.strided, sides(job)))
    return with_memory(count * sizeof(ABI.Chunk) + 2 * most_views * sizeof(ABI.View)) do memory
        chunks = Ptr{ABI.Chunk}(memory)
        to = Ptr{ABI.View}(chunks + count * sizeof(ABI.Chunk))
        from = to + most_views * sizeof(ABI.View)
        taken = Ref(0)
        for_pairs(job.lists) do dst, src, n
            if is_chunk(dst, src)
                unsafe_store!(chunks, chunk_of(dst, src), n)
            else
                unsafe_store!(chunks, ABI.Chunk(C_NULL, C_NULL, ABI.NEXT_VIEW), n)
                taken[] += 1
                store_pair!(job, nth(to, taken[]), nth(from, taken[]), dst, src)
            end
        end
        f(chunks, count, to, from, taken[])
    end
end

# Calls `f(dsts, srcs, count)` with views of every pair.
function with_views(f::F, job::Job) where {F}
    count = length(job.lists.dsts)::Int
    return with_memory(2 * count * sizeof(ABI.View)) do memory
        to = Ptr{ABI.View}(memory)
        from = to + count * sizeof(ABI.View)
        for_pairs((dst, src, n) -> store_pair!(job, nth(to, n), nth(from, n), dst, src), job.lists)
        f(to, from, count)
    end
end

nth(views::Ptr{ABI.View}, n::Int) = views + (n - 1) * sizeof(ABI.View)

@inline is_chunk(dst, src) = is_dense(dst) && is_dense(src) || bytes_of(src) == 0

# A contiguous pair goes as one large element, which leaves the rest of each view untouched.
function store_pair!(::Pairs, to::Ptr{ABI.View}, from::Ptr{ABI.View}, dst, src)
    if is_chunk(dst, src)
        store_view!(to, handle_at(dst), bytes_of(dst), (), ())
        store_view!(from, handle_at(src), bytes_of(src), (), ())
    else
        store_view!(to, dst, size(src))
        store_view!(from, src, size(dst))
    end
end

function store_view!(view::Ptr{ABI.View}, array, other::Dims)
    extents, strides = folded(size(array), byte_strides(array), other)
    store_view!(view, handle_at(array), element_size(array), extents, strides)
end

# A flat array takes the size of the other, in column-major order.
@inline function folded(extents::Dims, strides::Dims, other::Dims)
    long_dimensions(extents) == 1 && long_dimensions(other) > 1 || return extents, strides
    return other, Base.size_to_strides(strides[findfirst(!=(1), extents)], other...)
end

# Leaves out dimensions of extent 1, except among the first `kept`.
@inline function store_view!(view::Ptr{ABI.View}, data::Handle, element_size::Int, extents::Dims,
                             strides::Dims, kept::Int = 0)
    field(index) = Ptr{Int}(view) + fieldoffset(ABI.View, index)
    rank = 0
    for (extent, stride) in zip(extents, strides)
        extent == 1 && rank >= kept && continue
        rank += 1
        unsafe_store!(field(4), extent, rank)
        unsafe_store!(field(5), stride, rank)
    end
    unsafe_store!(Ptr{Tuple{Handle,Int,Int}}(view), (data, element_size, rank))
    return
end

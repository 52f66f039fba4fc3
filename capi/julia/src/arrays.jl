# cbx's own arrays.

# Not a DenseArray: Base would hand the pointer of one to memcpy and BLAS.
"""
    DeviceArray{T}(undef, dims...)
    DeviceArray(array)
    unsafe_wrap(DeviceArray{T}, address, dims)

An array in the memory of the task's device. It can be viewed, reshaped, copied and passed to
`ccall` as a `Ptr`, but not indexed: `Array(a)` downloads it.
"""
struct DeviceArray{T,N} <: AbstractArray{T,N}
    block::Block
    dims::Dims{N}
end

struct HostArray{Space,T,N} <: DenseArray{T,N}
    block::Block
    dims::Dims{N}
end

"""
    PinnedArray{T}(undef, dims...)
    PinnedArray(array)

An array in page-locked host memory, which the GPU reaches directly. `CBX.copy!` touches it in
stream order, so synchronize before reading a destination or changing a source.
"""
const PinnedArray{T,N} = HostArray{:pinned,T,N}

"As `PinnedArray`, in managed memory, which migrates between host and device."
const ManagedArray{T,N} = HostArray{:managed,T,N}

const OwnArray{T,N} = Union{DeviceArray{T,N},HostArray{<:Any,T,N}}

function bytes_for(::Type{T}, dims::Dims) where {T}
    isbitstype(T) || throw(ArgumentError("the element type $T is not plain data"))
    all(>=(0), dims) || throw(ArgumentError("invalid array dimensions $dims"))
    return foldl(Base.checked_mul, dims; init = Base.elsize(Array{T}))
end

for (name, space) in (:DeviceArray => :device, :PinnedArray => :pinned, :ManagedArray => :managed)
    @eval begin
        function $name{T,N}(::UndefInitializer, dims::NTuple{N,Integer}) where {T,N}
            extents = Dims{N}(dims)
            return $name{T,N}(allocate(ABI.SPACE.$space, bytes_for(T, extents)), extents)
        end
        $name{T}(::UndefInitializer, dims::NTuple{N,Integer}) where {T,N} = $name{T,N}(undef, dims)
        $name{T}(::UndefInitializer, dims::Integer...) where {T} = $name{T}(undef, dims)
        $name{T,N}(::UndefInitializer, dims::Vararg{Integer,N}) where {T,N} = $name{T}(undef, dims)
        $name(from::AbstractArray{T}) where {T} = filled_from($name{T}(undef, size(from)), from)
    end
end

function Base.unsafe_wrap(::Type{DeviceArray{T}}, at::Union{Ptr,Integer}, dims::Dims{N}) where {T,N}
    bytes_for(T, dims)
    return DeviceArray{T,N}(Block(Handle(UInt(at))), dims)
end

Base.size(array::OwnArray) = array.dims
Base.strides(array::OwnArray) = Base.size_to_strides(1, size(array)...)
Base.elsize(::Type{<:OwnArray{T}}) where {T} = Base.elsize(Array{T})
Base.sizeof(array::OwnArray) = Base.elsize(array) * length(array)
Base.dataids(array::OwnArray) = (UInt(array.block.pointer),)
Base.IndexStyle(::Type{<:OwnArray}) = IndexLinear()

function Base.unsafe_convert(::Type{Ptr{T}}, array::OwnArray{T}) where {T}
    array.block.valid || throw(ArgumentError("the array's memory has been unmapped or freed"))
    return Ptr{T}(array.block.pointer)
end

Base.similar(::DeviceArray, ::Type{T}, dims::Dims) where {T} = DeviceArray{T}(undef, dims)

# The default would copy the address, without the finalizer's owner.
function Base.deepcopy_internal(array::OwnArray, seen::IdDict)
    return get!(() -> filled_from(typeof(array)(undef, size(array)), array), seen, array)
end

not_indexable() = throw(ArgumentError("a DeviceArray cannot be indexed by the CPU; " *
                                      "use Array(a), or copyto! with a view"))
Base.getindex(::DeviceArray, ::Int) = not_indexable()
Base.setindex!(::DeviceArray, value, ::Int) = not_indexable()

function Base.getindex(array::HostArray, index::Int)
    @boundscheck checkbounds(array, index)
    return GC.@preserve array unsafe_load(pointer(array), index)
end

function Base.setindex!(array::HostArray, value, index::Int)
    @boundscheck checkbounds(array, index)
    GC.@preserve array unsafe_store!(pointer(array), value, index)
    return array
end

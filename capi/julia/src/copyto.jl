# Base's own ways to copy and show, for device arrays. Each has finished when it returns.

const Reshaped{T,N} = Base.ReshapedArray{T,N,<:DeviceArray}
const OnDevice{T,N} =
    Union{DeviceArray{T,N},Reshaped{T,N},SubArray{T,N,<:Union{DeviceArray,Reshaped}}}

function copy_and_wait!(dst, src)
    stream = stream_among(nothing, Any[dst, src])
    # Unlike cbx, copyto! allows the two to overlap.
    overlap = storage(dst) === storage(src) && Base.mightalias(dst, src)
    copy!(dst, overlap ? DeviceArray(src) : src; stream)
    synchronize(stream)
    return dst
end

function filled_from(dst, src)
    usable = is_strided(src) || src isa OnDevice
    return copy_and_wait!(dst, usable ? src : Array(src))
end

function copy_range!(dst, dst_first::Integer, src, src_first::Integer, count::Integer)
    count >= 0 || refuse(0, "cannot copy $count elements")
    part(array, first) = view(vec(array), range(Int(first); length = Int(count)))
    copy_and_wait!(part(dst, dst_first), part(src, src_first))
    return dst
end

function copy_all!(dst, src)
    conform(size(dst), size(src)) && return copy_and_wait!(dst, src)
    # A dense side can take the other's shape, where a strided one has no vector form.
    if dst isa DenseArray && length(dst) >= length(src)
        copy_and_wait!(reshape(view(vec(dst), 1:length(src)), size(src)), src)
        return dst
    elseif src isa DenseArray && length(dst) == length(src)
        return copy_and_wait!(dst, reshape(src, size(dst)))
    end
    return copy_range!(dst, 1, src, 1, length(src))
end

for (Dst, Src) in ((OnDevice, StridedArray), (StridedArray, OnDevice), (OnDevice, OnDevice))
    @eval begin
        Base.copyto!(dst::$Dst, src::$Src) = copy_all!(dst, src)
        Base.copyto!(dst::$Dst, to::Integer, src::$Src, from::Integer, count::Integer) =
            copy_range!(dst, to, src, from, count)
    end
end

# Such as a transpose, a range or a lazy view.
Base.copyto!(dst::OnDevice, src::AbstractArray) =
    size(dst) == size(src) ? filled_from(dst, src) : copy_all!(dst, Array(src))

# One element, which stands at every index.
struct Repeated{T,N} <: AbstractArray{T,N}
    parent::DeviceArray{T,0}
    dims::Dims{N}
end

Base.size(array::Repeated) = array.dims
Base.parent(array::Repeated) = array.parent
address(array::Repeated) = address(parent(array))
byte_strides(array::Repeated) = map(_ -> 0, size(array))

Base.fill!(array::OnDevice{T}, value) where {T} =
    copy_and_wait!(array, Repeated(DeviceArray(fill(convert(T, value))), size(array)))

Base.Array{T,N}(array::OnDevice{T,N}) where {T,N} = copyto!(Array{T,N}(undef, size(array)), array)
Base.copy(array::OnDevice) = DeviceArray(array)

# These wrappers would read their parent element by element, so they are put around its download.
const Wrapper{T,N} = Union{Transpose{T,<:OnDevice},Adjoint{T,<:OnDevice},
                           PermutedDimsArray{T,N,<:Any,<:Any,<:OnDevice},
                           Base.ReinterpretArray{T,N,<:Any,<:OnDevice}}

on_host(array::Transpose) = transpose(Array(parent(array)))
on_host(array::Adjoint) = adjoint(Array(parent(array)))
on_host(array::PermutedDimsArray{T,N,order}) where {T,N,order} =
    PermutedDimsArray(Array(parent(array)), order)
on_host(array::Base.ReinterpretArray{T}) where {T} =
    reshape(reinterpret(T, vec(Array(parent(array)))), size(array))

Base.Array(array::Wrapper) = Array(on_host(array))
Base.Matrix(array::Wrapper) = Matrix(on_host(array))

const Downloadable = Union{OnDevice,Wrapper}

Base.collect(array::Downloadable) = Array(array)
Base.show(io::IO, array::OnDevice) = show(io, Array(array))

function Base.show(io::IO, ::MIME"text/plain", array::Downloadable)
    summary(io, array)
    isempty(array) && return
    println(io, ":")
    Base.print_array(IOContext(io, :typeinfo => eltype(array)), Array(array))
end

# Stands in for CUDA.jl, with only the names that the extension uses. Passing against it shows that
# the extension loads and dispatches as meant, and nothing about CUDA.jl.
module CUDA

mutable struct CuStream
    handle::Ptr{UInt8}
    capturing::Bool
end

const current = Ref(CuStream(C_NULL, false))

stream() = current[]
is_capturing(it::CuStream) = it.capturing

function stream!(f::Function, it::CuStream)
    before, current[] = current[], it
    try
        return f()
    finally
        current[] = before
    end
end

primitive type CuPtr{T} 64 end

mutable struct CuArray{T,N} <: DenseArray{T,N}
    address::UInt
    dims::Dims{N}
    last_stream::Any
end

Base.size(array::CuArray) = array.dims
Base.elsize(::Type{<:CuArray{T}}) where {T} = sizeof(T)

function Base.pointer(array::CuArray{T}) where {T}
    array.last_stream = stream()
    return reinterpret(CuPtr{T}, array.address)
end

end

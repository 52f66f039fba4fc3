# Stands in for CUDA.jl, on top of the driver. It has the behaviour that the extension depends on:
#
#   - A task has its own device and streams. Its context is bound to the thread only just before
#     the package's own driver calls, and stays bound.
#   - A CuArray gives no Ptr. Taking its CuPtr hands it to the task's stream, after waiting for the
#     stream that had it before.
#   - The task's stream cannot be set during a capture.
#
# Passing against it shows that the extension handles that model, and no more.
include("driver.jl")

functional() = true

struct CuDevice
    number::Cint
end

struct CuContext
    handle::Ptr{Cvoid}
end

function context(device::CuDevice)
    made, retain = Ref(C_NULL), driver("cuDevicePrimaryCtxRetain", 7000)
    succeeded(@ccall $retain(made::Ref{Ptr{Cvoid}}, device.number::Cint)::Cint)
    return CuContext(made[])
end

function activate(it::CuContext)
    set_current = driver("cuCtxSetCurrent", 4000)
    succeeded(@ccall $set_current(it.handle::Ptr{Cvoid})::Cint)
end

mutable struct CuStream
    const handle::Ptr{UInt8}
    capturing::Bool
end

function CuStream()
    activate(context())
    made, create = Ref(C_NULL), driver("cuStreamCreate", 2000)
    succeeded(@ccall $create(made::Ref{Ptr{Cvoid}}, 0::Cuint)::Cint)
    return CuStream(made[], false)
end

is_capturing(it::CuStream) = it.capturing

function synchronize(it::CuStream)
    wait_for = driver("cuStreamSynchronize", 2000)
    succeeded(@ccall $wait_for(it.handle::Ptr{Cvoid})::Cint)
end

mutable struct State
    device::CuDevice
    const streams::Dict{CuDevice,CuStream}
end

const default_device = Ref{Union{Nothing,CuDevice}}(nothing)

task_local_state() = get(task_local_storage(), :CUDA, nothing)
state() = get!(() -> State(something(default_device[], CuDevice(0)), Dict()), task_local_storage(),
               :CUDA)

context() = context(state().device)
stream() = get!(CuStream, state().streams, state().device)

function device!(number::Integer)
    state().device = default_device[] = CuDevice(number)
    activate(context())
end

function stream!(f::Function, it::CuStream)
    before = stream()
    is_capturing(before) && throw(ArgumentError("the stream cannot change during a capture"))
    state().streams[state().device] = it
    try
        return f()
    finally
        state().streams[state().device] = before
    end
end

primitive type CuPtr{T} 64 end

mutable struct CuArray{T,N} <: DenseArray{T,N}
    address::UInt
    dims::Dims{N}
    last_stream::CuStream
end

Base.size(array::CuArray) = array.dims
Base.elsize(::Type{<:CuArray{T}}) where {T} = sizeof(T)
Base.unsafe_convert(::Type{Ptr{T}}, ::CuArray{T}) where {T} =
    throw(ArgumentError("a CuArray has no address on the CPU"))

function Base.pointer(array::CuArray{T}) where {T}
    array.last_stream === stream() || synchronize(array.last_stream)
    array.last_stream = stream()
    return reinterpret(CuPtr{T}, array.address)
end

# The methods for CUDA.jl. `Backend` is the package that defines CuArray.

const CuArray, CuDevice, CuStream = Backend.CuArray, Backend.CuDevice, Backend.CuStream

CBX.handle(stream::CuStream) = Ptr{Cvoid}(stream.handle)
CBX.is_capturing(stream::CuStream) = Backend.is_capturing(stream)

# Taking a CuArray's pointer tells CUDA.jl that the task's stream uses the array, and waits for the
# stream that used it before. So the copy's stream must be the task's at that moment. During a
# capture CUDA.jl refuses to set a stream, even the one that it has.
CBX.on_stream(f, stream::CuStream) = stream == Backend.stream() ? f() : Backend.stream!(f, stream)
CBX.address(array::CuArray) = reinterpret(UInt, pointer(array))
CBX.is_foreign(::CuArray) = true

function CBX.stream_for(::CuArray, stream)
    stream === nothing && return Backend.stream()
    stream isa CuStream && return stream
    throw(ArgumentError("a CuArray needs a CuStream, since CUDA.jl cannot order its work with " *
                        "a $(typeof(stream))"))
end

# CUDA.jl binds a task's context to the thread only before its own calls, and leaves it there. The
# library would take that context, which may be another task's. A task that has not used CUDA.jl is
# given no state here, or CBX.device! could no longer move it.
function CBX.bind_context(selected::Union{Int32,Nothing})
    Backend.functional() || return
    context = if Backend.task_local_state() !== nothing
        Backend.context()
    elseif selected !== nothing
        Backend.context(CuDevice(selected))
    else
        Backend.context(something(Backend.default_device[], CuDevice(0)))
    end
    Backend.activate(context)
    return
end

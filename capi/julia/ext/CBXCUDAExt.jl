module CBXCUDAExt

import CBX
import CUDA
using CUDA: CuArray, CuStream

CBX.handle(stream::CuStream) = Ptr{Cvoid}(stream.handle)
CBX.is_capturing(stream::CuStream) = CUDA.is_capturing(stream)

# Taking a CuArray's pointer tells CUDA.jl that the task's stream uses the array, and waits for the
# stream that used it before. So the copy's stream must be the task's at that moment.
CBX.on_stream(f, stream::CuStream) = CUDA.stream!(f, stream)
CBX.address(array::CuArray) = reinterpret(UInt, pointer(array))
CBX.is_pageable(::CuArray) = false

function CBX.stream_for(::CuArray, stream)
    stream === nothing && return CUDA.stream()
    stream isa CuStream && return stream
    throw(ArgumentError("a CuArray needs a CuStream, since CUDA.jl cannot order its work with " *
                        "a $(typeof(stream))"))
end

end

"""
Many small copies between host and GPU, at close to the speed of one large copy.

    device = [DeviceArray{Float32}(undef, 16) for _ in 1:1000]
    CBX.copy!(device, [rand(Float32, 16) for _ in 1:1000])

The contracts are those of `cbx.h`. Names that have a docstring are public; the others may change.
"""
module CBX

import Libdl
using LinearAlgebra: Adjoint, Transpose

export DeviceArray, PinnedArray, ManagedArray

include("abi.jl")
include("library.jl")
include("settings.jl")
include("streams.jl")
include("pending.jl")
include("memory.jl")
include("arrays.jl")
include("layout.jl")
include("spaces.jl")
include("lists.jl")
include("copy.jl")
include("indirect.jl")
include("plans.jl")
include("copyto.jl")
include("mapping.jl")
include("ring.jl")

# At exit Julia finalizes every object, also those that a stream still uses.
const exiting = Ref(false)
__init__() = atexit(() -> exiting[] = true)
when_collected(release, object) = finalizer(it -> exiting[] || release(it), object)

end

module CUDACore

include("../../behaviour.jl")

end

# Version 5 of CUDA.jl is one package.
module CUDA

include("../../../mock/behaviour.jl")

end

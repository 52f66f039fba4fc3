# From version 6, CUDA.jl passes on the names of CUDACore.
module CUDA

using CUDACore: CuArray

end

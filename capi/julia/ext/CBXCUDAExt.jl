# For CUDA.jl 5. From version 6 its arrays are those of CUDACore, which has its own extension.
module CBXCUDAExt

import CBX
import CUDA as Backend

parentmodule(Backend.CuArray) === Backend && include("methods.jl")

end

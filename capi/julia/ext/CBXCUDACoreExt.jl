module CBXCUDACoreExt

import CBX
import CUDACore as Backend

include("methods.jl")

end

# CUDA.jl 5 gets the same methods as version 6, from another extension.
using CBX, Test
include("driver.jl")
import CUDA

@test CBX.stream_for(CUDA.CuArray{Int,0}(0, (), CUDA.stream()), nothing) === CUDA.stream()
CUDA.device!(1)
CUDA.activate(CUDA.context(CUDA.CuDevice(0)))
@test CBX.device() == 1

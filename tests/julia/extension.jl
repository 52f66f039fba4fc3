# The extension for CUDA.jl 6, against a mock of it.
using CBX, Test
include("driver.jl")
import CUDACore
using CUDACore: CuArray, CuStream

const memory = DeviceArray([1 3 5; 2 4 6])
const array = CuArray{Int,2}(UInt(pointer(memory)), (2, 3), CUDACore.stream())

@testset "with CUDACore alone" begin
    own, other = CUDACore.stream(), CuStream()
    row, turned = [0, 0, 0], zeros(Int, 3, 2)
    plan = CBX.Plan(row, view(array, 2, :))
    CBX.launch!(plan; stream = other)
    @test row == [2, 4, 6] && array.last_stream === other && CUDACore.stream() === own
    CBX.copy!(row, view(array, 1, :))
    @test row == [1, 3, 5] && array.last_stream === own
    CBX.copy!(turned, transpose(array))
    @test turned == [1 2; 3 4; 5 6]
    @test_throws "needs a CuStream" CBX.launch!(plan; stream = CBX.Stream())
    @test_throws "needs a CuStream" CBX.copy!(turned, array'; stream = CBX.Stream())

    CBX.synchronize(own)
    own.capturing = true
    CBX.copy!(view(array, 1, :), row)
    @test isempty(CBX.pending.work)
    own.capturing = false
    CBX.synchronize(own)
end

# These tasks share one thread, and each leaves its context there.
@testset "each task keeps its device" begin
    last = CBX.device_count() - 1
    where_made() = CBX.space(DeviceArray([1])).device
    @test fetch(@async (CUDACore.device!(last); where_made())) == last
    @test where_made() == 0
    @test fetch(@async where_made()) == last
    @test fetch(@async (where_made(); CBX.device!(0); where_made())) == 0
end

import CUDA

@testset "with CUDA.jl on top of it" begin
    @test Base.get_extension(CBX, :CBXCUDAExt) !== nothing
    @test which(CBX.address, (CuArray,)).module === Base.get_extension(CBX, :CBXCUDACoreExt)
end

using CBX, Test
import CUDA

@testset "the extension, against a mock of CUDA.jl" begin
    memory = DeviceArray([1 3 5; 2 4 6])
    streams = [CBX.Stream(), CBX.Stream()]
    own, other = (CUDA.CuStream(it.handle, false) for it in streams)
    CUDA.current[] = own
    array = CUDA.CuArray{Int,2}(UInt(pointer(memory)), (2, 3), nothing)
    GC.@preserve memory streams begin
        row = [0, 0, 0]
        plan = CBX.Plan(row, view(array, 2, :))
        CBX.copy!(row, view(array, 1, :))
        @test row == [1, 3, 5] && array.last_stream === own
        CBX.launch!(plan; stream = other)
        @test row == [2, 4, 6] && array.last_stream === other && CUDA.stream() === own
        @test_throws "needs a CuStream" CBX.launch!(plan; stream = streams[1])

        CBX.synchronize(other)
        other.capturing = true
        CBX.copy!(view(array, 1, :), row; stream = other)
        @test isempty(CBX.pending.work)
        other.capturing = false
        CBX.synchronize(other)
    end
end

using CBX
using Test

@testset "CBX" begin
    include("copies.jl")
    include("features.jl")
    include("ring.jl")
end

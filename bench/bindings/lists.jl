# lists.jl <libbench_beside_c.so> [rounds]: uploads 4,096 arrays of 64 bytes, beside C. See
# beside_c.c.
using CBX
import Libdl

const harness = Libdl.dlopen(ARGS[1])
const C_CHUNKS, C_PLAN = 0, 1

const host = [rand(Float32, 16) for _ in 1:4096]
addresses(arrays) = Ptr{Cvoid}[pointer(it) for it in arrays]
ccall(Libdl.dlsym(harness, :bench_begin), Cvoid, (Ptr{Ptr{Cvoid}},), addresses(host))

const device = [DeviceArray{Float32}(undef, 16) for _ in host]
const pool = DeviceArray{Float32}(undef, 32, length(host))
const parts = [view(pool, 1:16, n) for n in eachindex(host)]
const mixed = [view(n == 1 ? repeat(it; inner = 2) : it, n == 1 ? (1:2:31) : (1:1:16))
               for (n, it) in enumerate(host)]
const stream = CBX.Stream()
const plan = CBX.Plan(device, host)

readme() = (CBX.copy!(device, host); CBX.synchronize())
own_stream() = (CBX.copy!(device, host; stream); CBX.synchronize(stream))
views() = (CBX.copy!(parts, host; stream); CBX.synchronize(stream))
one_strided() = (CBX.copy!(device, mixed; stream); CBX.synchronize(stream))
planned() = (CBX.launch!(plan; stream); CBX.synchronize(stream))

const apart, in_pool = addresses(device), addresses(parts)

function add(name::String, run::Ptr{Cvoid}, peer::Int, dsts::Vector{Ptr{Cvoid}})
    ccall(Libdl.dlsym(harness, :bench_add), Cvoid, (Cstring, Ptr{Cvoid}, Cint, Ptr{Ptr{Cvoid}}),
          "Julia, $name", run, peer, dsts)
end

add("4,096 DeviceArrays", @cfunction(readme, Cvoid, ()), C_CHUNKS, apart)
add("the same in a CBX.Stream", @cfunction(own_stream, Cvoid, ()), C_CHUNKS, apart)
add("views of one DeviceArray", @cfunction(views, Cvoid, ()), C_CHUNKS, in_pool)
add("views of Arrays, one of them strided", @cfunction(one_strided, Cvoid, ()), C_CHUNKS, apart)
add("a plan", @cfunction(planned, Cvoid, ()), C_PLAN, apart)
ccall(Libdl.dlsym(harness, :bench_run), Cvoid, (Cint,), parse(Int, get(ARGS, 2, "201")))

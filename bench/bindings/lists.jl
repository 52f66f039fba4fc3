# lists.jl <libbench_beside_c.so> [rounds | --check]: uploads 4,096 arrays of 64 bytes. See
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
const mixed = AbstractVector{Float32}[n % 1024 == 1 ? view(repeat(it; inner = 2), 1:2:31) : it
                                      for (n, it) in enumerate(host)]
const stream = CBX.Stream()
const plan = CBX.Plan(device, host)

readme() = (CBX.copy!(device, host); CBX.synchronize())
own_stream() = (CBX.copy!(device, host; stream); CBX.synchronize(stream))
views() = (CBX.copy!(parts, host; stream); CBX.synchronize(stream))
some_strided() = (CBX.copy!(device, mixed; stream); CBX.synchronize(stream))
planned() = (CBX.launch!(plan; stream); CBX.synchronize(stream))

const apart, in_pool = addresses(device), addresses(parts)

function add(name::String, run::Ptr{Cvoid}, peer::Int, limit::Real, dsts::Vector{Ptr{Cvoid}})
    return ccall(Libdl.dlsym(harness, :bench_add), Cint,
                 (Cstring, Ptr{Cvoid}, Cint, Cdouble, Ptr{Ptr{Cvoid}}), "Julia, $name", run, peer,
                 limit, dsts)
end

add("4,096 DeviceArrays", @cfunction(readme, Cvoid, ()), C_CHUNKS, 4, apart)
without = add("the same in a CBX.Stream", @cfunction(own_stream, Cvoid, ()), C_CHUNKS, 4, apart)
ccall(Libdl.dlsym(harness, :bench_add_strided), Cvoid, (Cstring, Ptr{Cvoid}, Cint),
      "Julia, the same, 4 of them strided", @cfunction(some_strided, Cvoid, ()), without)
add("views of one DeviceArray", @cfunction(views, Cvoid, ()), C_CHUNKS, 4, in_pool)
add("a plan", @cfunction(planned, Cvoid, ()), C_PLAN, 2.5, apart)
exit(ccall(Libdl.dlsym(harness, :bench_run), Cint, (Cstring,), get(ARGS, 2, "")))

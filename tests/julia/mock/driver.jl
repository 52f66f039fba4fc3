succeeded(result) = result == 0 || error("the driver returned $result")

function driver(name, version)
    found, legacy_stream = Ref(C_NULL), 1
    succeeded(@ccall "libcuda.so.1".cuGetProcAddress_v2(
        name::Cstring, found::Ref{Ptr{Cvoid}}, version::Cint, legacy_stream::UInt64,
        C_NULL::Ptr{Cvoid})::Cint)
    return found[]
end
